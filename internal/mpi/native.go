package mpi

/*
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct { struct sigaction of[NSIG]; } handlers;

static void save_handlers(handlers *h) {
	for (int s = 1; s < NSIG; s++) sigaction(s, NULL, &h->of[s]);
}

// The signals that cannot be handled fail here just as they did in save_handlers.
static void restore_handlers(handlers *h) {
	for (int s = 1; s < NSIG; s++) sigaction(s, &h->of[s], NULL);
}

enum { STATUS_BYTES = 128 };
typedef struct { int code, done; } progress;

// Calls MPI_Test until the request is done, or some number of times. The loop is in C to spare each try a cgo call.
static progress test(uintptr_t mpi_test, uintptr_t request, int tries) {
	progress p = {0, 0};
	uint64_t status[STATUS_BYTES / 8];
	while (tries-- > 0 && !p.code && !p.done) p.code = ((int (*)(uintptr_t, int *, void *))mpi_test)(request, &p.done, status);
	return p;
}
*/
import "C"

import (
	"unsafe"

	"transferbench/internal/dl"
)

// statusBytes is no less than any library's MPI_Status.
const statusBytes = C.STATUS_BYTES

// saveSignalHandlers returns a function that puts Go's handlers back. UCX and libfabric install their own when
// they are loaded or started, which turns a Go panic into a crash and swallows interrupts.
func saveSignalHandlers() (restore func()) {
	saved := new(C.handlers)
	C.save_handlers(saved)
	return func() { C.restore_handlers(saved) }
}

func testRequest(test dl.Symbol, request buffer, tries int) (done bool, code uintptr) {
	p := C.test(C.uintptr_t(test), C.uintptr_t(request.address()), C.int(tries))
	return p.done != 0, uintptr(p.code)
}

func yieldCPU() { C.sched_yield() }

// buffer is zeroed memory outside Go's heap, which MPI may keep using after a call returns.
// One that belongs to an unfinished request is never freed.
type buffer []byte

func newBuffer(bytes int) buffer {
	return unsafe.Slice((*byte)(C.calloc(C.size_t(bytes+1), 1)), bytes+1)[:bytes]
}

func bufferOf(data []byte) buffer {
	b := newBuffer(len(data))
	copy(b, data)
	return b
}

func (b buffer) address() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }
func (b buffer) count() uintptr   { return uintptr(len(b)) }
func (b buffer) free()            { C.free(unsafe.Pointer(unsafe.SliceData(b))) }

// view reads a buffer as an array.
func view[T int32 | uint64](b buffer) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b))/unsafe.Sizeof(T(0)))
}
