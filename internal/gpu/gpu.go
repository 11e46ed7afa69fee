// Package gpu is the vendor-neutral device interface that the hip and cuda packages implement.
//
// Methods may be called from any goroutine; a Stream or a Copier by one at a time.
// Every call goes through the guard of the context that the runtime was opened with.
package gpu

import (
	"errors"
	"time"

	"transferbench/internal/kernel"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

var (
	// ErrNoDevice means that a runtime is not installed or has no GPU. It is not a fault.
	ErrNoDevice = errors.New("no GPU")
	// ErrNoMemory marks an allocation that may succeed once something else is freed.
	ErrNoMemory = errors.New("out of memory")
)

// Runtime is a vendor's library with at least one GPU.
type Runtime interface {
	// Describe lists the GPUs. A GPU's Node is the system's ID of the nearest NUMA node, if the runtime knows it.
	Describe() (topology.Runtime, []topology.GPU)
	Device(index int) Device
	// AllocHost returns pinned memory that every GPU can address, on the NUMA node with that ID.
	AllocHost(kind transfer.MemoryKind, node int, bytes int64) (Memory, error)
	// Fabric identifies the pod that GPU 0 is in, or says why it is in none.
	Fabric() (FabricID, error)
	Close() error
}

// FabricID is equal on the hosts of one pod.
type FabricID struct {
	Physical [16]byte
	Virtual  uint32
}

// Device is one GPU.
type Device interface {
	Alloc(kind transfer.MemoryKind, bytes int64) (Memory, error)
	FreeBytes() (int64, error)
	// EnablePeer lets this GPU address the memory of another, for good.
	EnablePeer(owner int) error
	// Read and Write copy between device memory and the Go heap, and return when the bytes have arrived.
	Read(to []byte, from uintptr) error
	Write(to uintptr, from []byte) error

	// NewStream takes a mask with one bit per compute unit, or none for all.
	NewStream(cuMask []uint32) (Stream, error)
	// Kernel loads a kernel on first use.
	Kernel(id kernel.ID) (Kernel, error)
	// NewCopier prepares copies below the runtime's streams, on one DMA engine or on AnyEngine.
	NewCopier(destinations []uintptr, source uintptr, engine int) (Copier, error)

	// Export allocates memory that another process can import. The handle is valid until the memory is freed.
	Export(kind transfer.MemoryKind, bytes int64, by HandleKind) (Memory, Handle, error)
	// Import maps another process's memory. The caller still owns the handle's descriptor.
	Import(handle Handle) (Memory, error)
	// DMABuf returns a descriptor, for the caller to close, that holds a range of memory at an offset.
	DMABuf(address uintptr, bytes int64) (fd int, offset int64, err error)
}

// Memory is an allocation outside the Go heap.
type Memory interface {
	Address() uintptr
	Free() error
}

// HandleKind is a way to lend memory. The values are those of both vendors.
type HandleKind uint32

// The kinds of handle.
const (
	FileHandle   HandleKind = 1
	FabricHandle HandleKind = 8
)

// Handle names exported memory: by Fabric anywhere in a pod, or by FD in this process.
type Handle struct {
	Kind HandleKind
	// Bytes is the size of the allocation, rounded up as the device requires.
	Bytes  int64
	Fabric [64]byte
	FD     int
}

// Kernel is a loaded function of one device.
type Kernel uintptr

// Launch is one run of a kernel.
type Launch struct {
	Kernel Kernel
	// The grid is Copies wide and Blocks high. Copies is 1 unless XCCs are targeted.
	Copies, Blocks, Threads int
	SharedBytes             int
	// Args is the kernel's one argument: a record of package kernel.
	Args []byte
	// MarkStart and MarkStop time the launch, with attached events where the device has them.
	MarkStart, MarkStop bool
}

// Batch is a list of copies that is submitted in one call. The slices are equally long.
type Batch struct {
	Destinations, Sources []uintptr
	Bytes                 []int64
}

// Stream is a queue of work with a pair of timing events. Nothing on it allocates.
type Stream interface {
	// Prepare readies a launch that will be repeated unchanged, and forgets the one before.
	Prepare(launch *Launch) error
	Launch(launch *Launch) error
	// Copy uses a DMA engine wherever the runtime allows the choice.
	Copy(to, from uintptr, bytes int64) error
	CopyBatch(batch *Batch) error
	MarkStart() error
	MarkStop() error
	// Wait returns when the queued work, which moves that many bytes, is done.
	Wait(bytes int64) error
	// Elapsed is the time between the marks, after Wait.
	Elapsed() (time.Duration, error)
	Close() error
}

// AnyEngine leaves the choice of DMA engine to the runtime.
const AnyEngine = -1

// Copier copies one source to its destinations.
type Copier interface {
	// Copy returns when all destinations are written.
	Copy(bytes int64) error
	Close() error
}
