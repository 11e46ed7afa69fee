package pod

import (
	"context"
	"syscall"
	"time"

	"transferbench/internal/gpu"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Ticket is what another rank needs to map a buffer. It is plain data, and a secret of the job.
type Ticket struct {
	Bytes  int64
	Fabric [64]byte
	// Socket, if set, is where the descriptor is handed to whoever shows the Key.
	Socket string
	Key    [16]byte
}

// Lender exports the buffers of one rank for one test. The zero value is ready.
type Lender struct {
	counter *counter
}

// Lend allocates GPU memory that the holder of the ticket can map.
func (l *Lender) Lend(ctx context.Context, device gpu.Device, kind transfer.MemoryKind, bytes int64, by topology.Sharing) (gpu.Memory, Ticket, error) {
	if by == topology.ByFabric {
		memory, handle, err := device.Export(kind, bytes, gpu.FabricHandle)
		return memory, Ticket{Bytes: handle.Bytes, Fabric: handle.Fabric}, err
	}
	if l.counter == nil {
		var err error
		if l.counter, err = openCounter(ctx); err != nil {
			return nil, Ticket{}, err
		}
	}
	memory, handle, err := device.Export(kind, bytes, gpu.FileHandle)
	if err != nil {
		return nil, Ticket{}, err
	}
	return memory, Ticket{Bytes: handle.Bytes, Socket: l.counter.address, Key: l.counter.deposit(handle.FD)}, nil
}

// Close stops handing out descriptors. It comes before the lent memory is freed.
func (l *Lender) Close() error {
	if l.counter == nil {
		return nil
	}
	defer func() { l.counter = nil }()
	return l.counter.close()
}

// Borrow maps a lent buffer for a device.
func Borrow(ctx context.Context, device gpu.Device, ticket Ticket, timeout time.Duration) (gpu.Memory, error) {
	if ticket.Socket == "" {
		return device.Import(gpu.Handle{Kind: gpu.FabricHandle, Bytes: ticket.Bytes, Fabric: ticket.Fabric})
	}
	fd, err := collect(ctx, ticket, timeout)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	return device.Import(gpu.Handle{Kind: gpu.FileHandle, Bytes: ticket.Bytes, FD: fd})
}
