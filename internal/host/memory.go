package host

import (
	"context"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"transferbench/internal/guard"
)

const hugePageBytes = 2 << 20

// Memory is an anonymous mapping outside the Go heap.
type Memory struct {
	guard *guard.Guard
	// mapping has some slack around data, so that data can start on a huge page.
	mapping, data []byte
}

// Alloc maps memory that prefers the NUMA node with that ID and, if it is large, huge pages. No page is touched yet.
func Alloc(ctx context.Context, nodeID int, bytes int64) (*Memory, error) {
	alignment := int64(os.Getpagesize())
	if bytes >= hugePageBytes {
		alignment = hugePageBytes
	}
	m := &Memory{guard: guard.From(ctx)}
	err := m.guard.Call("mmap", func() (err error) {
		length := roundUp(bytes, alignment) + alignment - int64(os.Getpagesize())
		m.mapping, err = unix.Mmap(-1, 0, int(length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("allocate %d bytes on NUMA node %d: %w", bytes, nodeID, err)
	}
	start := int64(AddressOf(m.mapping))
	m.data = m.mapping[roundUp(start, alignment)-start:][:bytes:bytes]

	// Both are wishes that a kernel or a container may deny. Placement tells where the pages went.
	prefer(m.mapping, nodeID)
	if alignment == hugePageBytes {
		_ = unix.Madvise(m.mapping, unix.MADV_HUGEPAGE)
	}
	return m, nil
}

// Address is where the memory starts, on a page boundary.
func (m *Memory) Address() uintptr { return AddressOf(m.data) }

// Bytes is the memory itself, valid until Free.
func (m *Memory) Bytes() []byte { return m.data }

// Free unmaps the memory.
func (m *Memory) Free() error {
	return m.guard.Release("munmap", int64(len(m.data)), func() error { return unix.Munmap(m.mapping) })
}

// View returns memory outside the Go heap as a slice.
func View(address uintptr, bytes int64) []byte { return unsafe.Slice((*byte)(pointer(address)), bytes) }

// AddressOf is the inverse of View.
func AddressOf(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

func pointer(address uintptr) unsafe.Pointer { return unsafe.Add(nil, address) }

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
