// Package dl opens shared libraries at run time and calls their functions, so that the binary links to none of them.
package dl

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t word;
typedef struct { word a[16]; } arguments;
typedef word (*function)(word, word, word, word, word, word, word, word, word, word, word, word, word, word, word, word);

// On Linux amd64 and arm64 every integer or pointer argument takes one word, and a callee ignores spare ones.
static word call(word f, arguments x) {
	word *a = x.a;
	return ((function)f)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15]);
}

// dlerror belongs to the thread, so it is read in the same call.
static void *load(const char *name, int flags, char **error) {
	void *handle = dlopen(name, flags);
	if (!handle) *error = strdup(dlerror());
	return handle;
}

static const char *path(void *handle) {
	struct link_map *map;
	return dlinfo(handle, RTLD_DI_LINKMAP, &map) ? "" : map->l_name;
}

static void *pointer(word address) { return (void *)address; }
*/
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"
)

// ErrNotFound means that none of a library's names could be loaded.
var ErrNotFound = errors.New("cannot load library")

// Library is a loaded shared library. It is never unloaded: drivers keep threads of their own.
type Library struct {
	// Name is the file name or path that was loaded.
	Name   string
	handle unsafe.Pointer
}

// Open loads the first of the names that can be loaded.
func Open(names ...string) (*Library, error) {
	var reasons []string
	for _, name := range names {
		library, reason := open(name)
		if library != nil {
			return library, nil
		}
		reasons = append(reasons, reason)
	}
	return nil, fmt.Errorf("%w: %s", ErrNotFound, strings.Join(reasons, "; "))
}

func open(name string) (library *Library, reason string) {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	var message *C.char
	handle := C.load(cName, C.RTLD_NOW|C.RTLD_LOCAL, &message)
	if handle == nil {
		defer C.free(unsafe.Pointer(message))
		return nil, C.GoString(message)
	}
	return &Library{name, handle}, ""
}

// Path is the file in which the loader found the library.
func (l *Library) Path() string { return C.GoString(C.path(l.handle)) }

// Symbol is the address of a function or variable, or 0 for one that the library lacks.
type Symbol uintptr

// Lookup returns the first of the names that the library has.
func (l *Library) Lookup(names ...string) Symbol {
	for _, name := range names {
		cName := C.CString(name)
		address := C.dlsym(l.handle, cName)
		C.free(unsafe.Pointer(cName))
		if address != nil {
			return Symbol(uintptr(address))
		}
	}
	return 0
}

// Call calls a function of up to 16 integer or pointer arguments. Convert an int result with int32.
// Write a Go pointer as uintptr(unsafe.Pointer(p)) in the argument list itself, which keeps it alive and in place.
//
//go:uintptrescapes
func (s Symbol) Call(args ...uintptr) uintptr { return s.CallHeld(args...) }

// CallHeld is Call without its allocation. Any Go pointer must be to heap memory that the caller keeps alive.
func (s Symbol) CallHeld(args ...uintptr) uintptr { return uintptr(C.call(C.word(s), words(args))) }

// CallErrno is Call for a function that explains a failure in errno, which is nil if the function left it alone.
//
//go:uintptrescapes
func (s Symbol) CallErrno(args ...uintptr) (result uintptr, errno error) {
	word, errno := C.call(C.word(s), words(args))
	return uintptr(word), errno
}

func words(args []uintptr) (all C.arguments) {
	for i, arg := range args {
		all.a[i] = C.word(arg)
	}
	return all
}

// SetDefault gives an environment variable a value for libraries to find, unless it has one.
func SetDefault(name, value string) {
	cName, cValue := C.CString(name), C.CString(value)
	defer C.free(unsafe.Pointer(cName))
	defer C.free(unsafe.Pointer(cValue))
	C.setenv(cName, cValue, 0)
}

// Pointer converts an address outside the Go heap.
func Pointer(address uintptr) unsafe.Pointer { return C.pointer(C.word(address)) }

// String copies the C string at an address.
func String(address uintptr) string { return C.GoString((*C.char)(Pointer(address))) }
