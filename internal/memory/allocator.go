// Package memory provides a rank's buffers: it allocates them, keeps them for the next test, fills them and checks them.
package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"syscall"

	"transferbench/internal/gpu"
	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/internal/words"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

const (
	// Buffers that a test does not want may take this share of the memory that they are in, and be this many.
	idleShare       = 16
	mostIdleBuffers = 256
)

// Request describes a buffer. Equal requests can be served by the same one.
type Request struct {
	Kind transfer.MemoryKind
	// Index is the GPU of GPU memory, and the position of the NUMA node of host memory.
	Index int
	Bytes int64
}

// place is one GPU's memory or one node's.
type place struct {
	onGPU bool
	index int
}

func (r Request) place() place { return place{r.Kind.OnGPU(), r.Index} }

// Buffer is memory that was allocated for a request.
type Buffer struct {
	Request
	gpu.Memory
	// Doubt is set if the place of its pages could not be verified.
	Doubt  string
	placed bool
}

// Placed reports whether the buffer has its pages, and they have been looked at if they are the host's.
func (b *Buffer) Placed() bool { return b.placed || b.Kind.OnGPU() }

// Allocator hands out buffers, and keeps those that come back for as long as there is room.
type Allocator struct {
	host *topology.Host
	gpus gpu.Runtime
	root fs.FS
	// idle has the oldest first.
	idle []*Buffer
	// reserved has the idle buffers that the coming test wants.
	reserved map[Request][]*Buffer
}

// NewAllocator returns an allocator for a host whose file system is root. The runtime may be nil.
func NewAllocator(host *topology.Host, gpus gpu.Runtime, root fs.FS) *Allocator {
	return &Allocator{host: host, gpus: gpus, root: root, reserved: map[Request][]*Buffer{}}
}

// Demand is how much more host memory a test needs, and how much there is.
type Demand struct{ Needed, Available int64 }

// Reserve readies the allocator for a test. It frees what would be in the way, and refuses more than a GPU has.
// Host memory is shared with other ranks, so that is left to the caller to judge.
func (a *Allocator) Reserve(requests []Request) (Demand, error) {
	a.unreserve()
	wanted := map[Request]int{}
	for _, request := range requests {
		wanted[request]++
	}
	a.idle = slices.DeleteFunc(a.idle, func(b *Buffer) bool {
		if wanted[b.Request] == 0 {
			return false
		}
		wanted[b.Request]--
		a.reserved[b.Request] = append(a.reserved[b.Request], b)
		return true
	})
	if err := a.trim(); err != nil {
		return Demand{}, err
	}

	var demand Demand
	gpuNeeds := make([]int64, len(a.host.GPUs))
	for request, count := range wanted {
		need := &demand.Needed
		if request.Kind.OnGPU() {
			need = &gpuNeeds[request.Index]
		}
		*need = saturatingSum(*need, request.Bytes, count)
	}
	if err := a.fitGPUs(gpuNeeds); err != nil || demand.Needed == 0 {
		return demand, err
	}
	var err error
	demand.Available, err = a.room(demand.Needed, func() (int64, error) { return host.Available(a.root) })
	return demand, err
}

func saturatingSum(sum, bytes int64, count int) int64 {
	const most = 1 << 62
	if count > 0 && bytes > (most-sum)/int64(count) {
		return most
	}
	return sum + bytes*int64(count)
}

// fitGPUs asks all GPUs at once, because the first question to each starts it, which is slow.
func (a *Allocator) fitGPUs(needs []int64) error {
	free, failures := make([]int64, len(needs)), make([]error, len(needs))
	var asking sync.WaitGroup
	for index, need := range needs {
		if need > 0 {
			asking.Go(func() {
				failures[index] = guard.Recover(func() (err error) {
					free[index], err = a.gpus.Device(index).FreeBytes()
					return err
				})
			})
		}
	}
	asking.Wait()
	for index, need := range needs {
		if failures[index] == nil && need > free[index] {
			free[index], failures[index] = a.room(need, a.gpus.Device(index).FreeBytes)
		}
		if failures[index] == nil && need > free[index] {
			failures[index] = fmt.Errorf("the test needs %s more, and %s of its %s are free",
				words.Amount(need), words.Amount(free[index]), words.Amount(a.host.GPUs[index].MemoryBytes))
		}
		if failures[index] != nil {
			return &GPUError{index, failures[index]}
		}
	}
	return nil
}

// GPUError is a failure to make room on one GPU.
type GPUError struct {
	Index int
	Err   error
}

func (e *GPUError) Error() string { return fmt.Sprintf("memory of GPU %d: %v", e.Index, e.Err) }
func (e *GPUError) Unwrap() error { return e.Err }

// room measures free memory, and again without the idle buffers if it is not enough.
func (a *Allocator) room(need int64, measure func() (int64, error)) (int64, error) {
	free, err := measure()
	if err != nil || need <= free || len(a.idle) == 0 {
		return free, err
	}
	if err := a.freeIdle(); err != nil {
		return 0, err
	}
	return measure()
}

// trim frees the oldest idle buffers until the rest are within bounds.
func (a *Allocator) trim() error {
	var kept []*Buffer
	var failures []error
	held := map[place]int64{}
	for _, b := range slices.Backward(a.idle) {
		if bytes := held[b.place()] + b.Bytes; len(kept) < mostIdleBuffers && bytes <= a.capacity(b.place())/idleShare {
			held[b.place()], kept = bytes, append(kept, b)
		} else {
			failures = append(failures, b.Free())
		}
	}
	slices.Reverse(kept)
	a.idle = kept
	return errors.Join(failures...)
}

func (a *Allocator) capacity(p place) int64 {
	if p.onGPU {
		return a.host.GPUs[p.index].MemoryBytes
	}
	return a.host.Nodes[p.index].MemoryBytes
}

// Take returns a buffer of undefined content.
func (a *Allocator) Take(ctx context.Context, request Request) (*Buffer, error) {
	if ready := a.reserved[request]; len(ready) > 0 {
		a.reserved[request] = ready[1:]
		return ready[0], nil
	}
	memory, err := a.allocate(ctx, request)
	if (errors.Is(err, gpu.ErrNoMemory) || errors.Is(err, syscall.ENOMEM)) && len(a.idle) > 0 {
		if err := a.freeIdle(); err != nil {
			return nil, err
		}
		memory, err = a.allocate(ctx, request)
	}
	if err != nil {
		return nil, fmt.Errorf("allocate %s of %s memory: %w", words.Amount(request.Bytes), request.Kind.Name(), err)
	}
	return &Buffer{Request: request, Memory: memory}, nil
}

func (a *Allocator) allocate(ctx context.Context, request Request) (gpu.Memory, error) {
	switch {
	case request.Kind.OnGPU():
		return a.gpus.Device(request.Index).Alloc(request.Kind, request.Bytes)
	case request.Kind == transfer.HostUnpinned:
		return host.Alloc(ctx, a.host.Nodes[request.Index].ID, request.Bytes)
	default:
		return a.gpus.AllocHost(request.Kind, a.host.Nodes[request.Index].ID, request.Bytes)
	}
}

// VerifyPlacement checks, once, that the pages of a host buffer that has been written are on its node.
func (a *Allocator) VerifyPlacement(ctx context.Context, b *Buffer) (err error) {
	if !b.Placed() {
		b.Doubt, err = host.Placement(ctx, b.Address(), b.Bytes, a.host.Nodes[b.Index].ID)
		b.placed = err == nil
	}
	return err
}

// Return takes back a buffer that nothing uses any more.
func (a *Allocator) Return(b *Buffer) error {
	// Managed pages stay where the last test left them, which would change the next one's figure.
	if b.Kind == transfer.GPUManaged {
		return b.Free()
	}
	a.idle = append(a.idle, b)
	return nil
}

// unreserve makes the buffers that a test did not take idle again.
func (a *Allocator) unreserve() {
	for _, buffers := range a.reserved {
		a.idle = append(a.idle, buffers...)
	}
	clear(a.reserved)
}

func (a *Allocator) freeIdle() error {
	var failures []error
	for _, b := range a.idle {
		failures = append(failures, b.Free())
	}
	a.idle = nil
	return errors.Join(failures...)
}

// Close frees every buffer that has been returned.
func (a *Allocator) Close() error {
	a.unreserve()
	return a.freeIdle()
}
