package pod

import (
	"context"
	"syscall"
	"time"

	"transferbench/internal/gpu"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Device is what sharing needs of a GPU. A program with GPU bindings of its own implements it with them.
type Device interface {
	// Export allocates memory that another process can import. The handle is valid until the memory is freed.
	Export(kind transfer.MemoryKind, bytes int64, by HandleKind) (Memory, Handle, error)
	// Import maps another process's memory. The caller still owns the handle's descriptor.
	Import(handle Handle) (Memory, error)
}

type (
	// Memory is an allocation, with the methods Address() uintptr and Free() error.
	Memory = gpu.Memory
	// Handle names exported memory of some Bytes: as its Kind says, by Fabric in a pod or by FD in this process.
	Handle = gpu.Handle
	// HandleKind is a way to lend memory.
	HandleKind = gpu.HandleKind
)

// The kinds of handle, with the values that both HIP and CUDA give them.
const (
	FileHandle   = gpu.FileHandle
	FabricHandle = gpu.FabricHandle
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
func (l *Lender) Lend(ctx context.Context, device Device, kind transfer.MemoryKind, bytes int64, by topology.Sharing) (Memory, Ticket, error) {
	if by == topology.ByFabric {
		memory, handle, err := device.Export(kind, bytes, FabricHandle)
		return memory, Ticket{Bytes: handle.Bytes, Fabric: handle.Fabric}, err
	}
	if l.counter == nil {
		var err error
		if l.counter, err = openCounter(ctx); err != nil {
			return nil, Ticket{}, err
		}
	}
	memory, handle, err := device.Export(kind, bytes, FileHandle)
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
func Borrow(ctx context.Context, device Device, ticket Ticket, timeout time.Duration) (Memory, error) {
	if ticket.Socket == "" {
		return device.Import(Handle{Kind: FabricHandle, Bytes: ticket.Bytes, Fabric: ticket.Fabric})
	}
	fd, err := collect(ctx, ticket, timeout)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	return device.Import(Handle{Kind: FileHandle, Bytes: ticket.Bytes, FD: fd})
}
