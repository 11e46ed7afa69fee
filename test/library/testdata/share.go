package main

import (
	"context"
	"os"
	"syscall"
	"time"
	"unsafe"

	"transferbench/pkg/pod"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// share writes a text to lent memory, and reads it back through the borrower's mapping.
func share(text string) string {
	var lender pod.Lender
	owned, ticket, err := lender.Lend(context.Background(), fileDevice{}, transfer.GPUDefault, int64(len(text)), topology.ByFile)
	check(err)
	defer owned.Free()
	defer lender.Close()
	borrowed, err := pod.Borrow(context.Background(), fileDevice{}, ticket, time.Minute)
	check(err)
	defer borrowed.Free()
	copy(owned.(mapping).data, text)
	return string(borrowed.(mapping).data)
}

// fileDevice stands for a program's own GPU bindings. Its memory is a file without a name.
type fileDevice struct{}

func (fileDevice) Export(_ transfer.MemoryKind, bytes int64, by pod.HandleKind) (pod.Memory, pod.Handle, error) {
	file, err := os.CreateTemp("", "")
	check(err)
	check(os.Remove(file.Name()))
	check(file.Truncate(bytes))
	handle := pod.Handle{Kind: by, Bytes: bytes, FD: int(file.Fd())}
	return mapping{mapShared(handle), file}, handle, nil
}

func (fileDevice) Import(handle pod.Handle) (pod.Memory, error) {
	return mapping{data: mapShared(handle)}, nil
}

func mapShared(handle pod.Handle) []byte {
	data, err := syscall.Mmap(handle.FD, 0, int(handle.Bytes), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	check(err)
	return data
}

type mapping struct {
	data []byte
	// file keeps an exported descriptor open.
	file *os.File
}

func (m mapping) Address() uintptr { return uintptr(unsafe.Pointer(&m.data[0])) }
func (m mapping) Free() error      { return syscall.Munmap(m.data) }
