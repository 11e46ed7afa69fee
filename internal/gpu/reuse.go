package gpu

import (
	"errors"
	"math/bits"
	"slices"
	"sync"

	"transferbench/pkg/transfer"
)

const (
	// mostSpares bounds the idle streams, and the idle small allocations, of one device.
	mostSpares = 64
	// Small allocations are rounded up to a power of two in this range.
	leastScratchBytes, mostScratchBytes = 4 << 10, 1 << 20
)

// Reusing wraps a runtime so that closed streams and freed small allocations serve the next test.
// Its Close releases them and leaves the runtime open.
func Reusing(runtime Runtime) Runtime {
	r := &reusingRuntime{Runtime: runtime}
	_, gpus := runtime.Describe()
	for index := range gpus {
		r.devices = append(r.devices, &reusingDevice{Device: runtime.Device(index)})
	}
	return r
}

type reusingRuntime struct {
	Runtime
	devices []*reusingDevice
}

func (r *reusingRuntime) Device(index int) Device { return r.devices[index] }

func (r *reusingRuntime) Close() error {
	var failures []error
	for _, d := range r.devices {
		for _, stream := range d.streams.idle {
			failures = append(failures, stream.Stream.Close())
		}
		for _, scratch := range d.scratch.idle {
			failures = append(failures, scratch.Memory.Free())
		}
		d.streams.idle, d.scratch.idle = nil, nil
	}
	return errors.Join(failures...)
}

type reusingDevice struct {
	Device
	streams spares[*spareStream]
	scratch spares[*spareMemory]
}

func (d *reusingDevice) NewStream(cuMask []uint32) (Stream, error) {
	if spare, ok := d.streams.take(func(s *spareStream) bool { return slices.Equal(s.cuMask, cuMask) }); ok {
		return spare, nil
	}
	stream, err := d.Device.NewStream(cuMask)
	if err != nil {
		return nil, err
	}
	return &spareStream{stream, cuMask, &d.streams}, nil
}

func (d *reusingDevice) Alloc(kind transfer.MemoryKind, bytes int64) (Memory, error) {
	if kind != transfer.GPUDefault || bytes > mostScratchBytes {
		return d.Device.Alloc(kind, bytes)
	}
	bytes = 1 << bits.Len64(uint64(max(bytes, leastScratchBytes)-1))
	if spare, ok := d.scratch.take(func(m *spareMemory) bool { return m.bytes == bytes }); ok {
		return spare, nil
	}
	memory, err := d.Device.Alloc(kind, bytes)
	if err != nil {
		return nil, err
	}
	return &spareMemory{memory, bytes, &d.scratch}, nil
}

type spareStream struct {
	Stream
	cuMask []uint32
	home   *spares[*spareStream]
}

func (s *spareStream) Close() error { return s.home.keep(s, s.Stream.Close) }

type spareMemory struct {
	Memory
	bytes int64
	home  *spares[*spareMemory]
}

func (m *spareMemory) Free() error { return m.home.keep(m, m.Memory.Free) }

type spares[T any] struct {
	mu   sync.Mutex
	idle []T
}

func (s *spares[T]) take(fits func(T) bool) (spare T, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.idle, fits)
	if i < 0 {
		return spare, false
	}
	spare = s.idle[i]
	s.idle = slices.Delete(s.idle, i, i+1)
	return spare, true
}

func (s *spares[T]) keep(spare T, release func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == mostSpares {
		return release()
	}
	s.idle = append(s.idle, spare)
	return nil
}
