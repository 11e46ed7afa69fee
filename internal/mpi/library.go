// Package mpi loads Open MPI or an MPICH at run time, and offers the few operations that lockstep needs.
// None of them blocks inside MPI once the world is open, so each can be given up.
package mpi

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"transferbench/internal/dl"
	"transferbench/internal/guard"
)

const (
	threadSerialized = 2
	openMPIAnySource = -1
	// maxErrorString is no less than any library's MPI_MAX_ERROR_STRING.
	maxErrorString = 1024
	handleBytes    = 8
	intBytes       = 4
)

// abi holds the constants in which the two families differ. A word can pass either a pointer or an int.
type abi struct {
	commWorld, byteType, bitwiseOr, errorsReturn uintptr
	anySource                                    int
}

func mpichABI() abi {
	return abi{commWorld: 0x44000000, byteType: 0x4c00010d, bitwiseOr: 0x58000008, errorsReturn: 0x54000001, anySource: -2}
}

// abiOf recognises Open MPI by its handles, which are the addresses of its variables.
func abiOf(l *dl.Library) abi {
	handle := func(name string) uintptr { return uintptr(l.Lookup("ompi_mpi_" + name)) }
	if handle("comm_world") == 0 {
		return mpichABI()
	}
	return abi{commWorld: handle("comm_world"), byteType: handle("byte"), bitwiseOr: handle("op_bor"), errorsReturn: handle("errors_return"), anySource: openMPIAnySource}
}

type function struct {
	name   string
	symbol dl.Symbol
}

// library lets one thread at a time into MPI.
type library struct {
	abi
	mu sync.Mutex

	initialized, initThread, queryThread, finalize, abort, errorString function
	commDup, commRank, commSize, commSetErrhandler                     function
	iallreduce, igather, igatherv, ibcast, isend, irecv, test          function
}

func bind(loaded *dl.Library) (*library, error) {
	l := &library{abi: abiOf(loaded)}
	var missing error
	find := func(name string) function {
		f := function{name, loaded.Lookup(name)}
		if f.symbol == 0 && missing == nil {
			missing = fmt.Errorf("%s has no %s", loaded.Name, name)
		}
		return f
	}
	l.initialized, l.initThread, l.queryThread = find("MPI_Initialized"), find("MPI_Init_thread"), find("MPI_Query_thread")
	l.finalize, l.abort, l.errorString = find("MPI_Finalize"), find("MPI_Abort"), find("MPI_Error_string")
	l.commDup, l.commRank, l.commSize = find("MPI_Comm_dup"), find("MPI_Comm_rank"), find("MPI_Comm_size")
	l.commSetErrhandler = find("MPI_Comm_set_errhandler")
	l.iallreduce, l.igather, l.igatherv, l.ibcast = find("MPI_Iallreduce"), find("MPI_Igather"), find("MPI_Igatherv"), find("MPI_Ibcast")
	l.isend, l.irecv, l.test = find("MPI_Isend"), find("MPI_Irecv"), find("MPI_Test")
	return l, missing
}

// call takes the addresses of buffers, never of Go's memory.
func (l *library) call(f function, args ...uintptr) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.check(f, f.symbol.CallHeld(args...))
}

// ask calls a function whose last argument receives an int or a handle.
func (l *library) ask(f function, args ...uintptr) (uintptr, error) {
	answer := newBuffer(handleBytes)
	defer answer.free()
	err := l.call(f, append(args, answer.address())...)
	return uintptr(view[uint64](answer)[0]), err
}

// poll drives MPI's progress, and reports whether a request has finished.
func (l *library) poll(request buffer, tries int) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	done, code := testRequest(l.test.symbol, request, tries)
	return done, l.check(l.test, code)
}

// check needs l.mu.
func (l *library) check(f function, code uintptr) error {
	if int32(code) == 0 {
		return nil
	}
	text, length := make([]byte, maxErrorString+1), new(int32)
	l.errorString.symbol.Call(code, uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(length)))
	return &guard.Error{Call: f.name, Err: errors.New(unix.ByteSliceToString(text))}
}
