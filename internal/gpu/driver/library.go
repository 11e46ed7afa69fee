// Package driver is the part of a GPU back end that HIP and CUDA have in common. Their calls differ
// in name more than in shape, so a vendor supplies a table of functions and the few steps that are its own.
package driver

import (
	"errors"
	"fmt"

	"transferbench/internal/dl"
	"transferbench/internal/gpu"
	"transferbench/internal/guard"
)

// Statuses with the same value in both runtimes.
const (
	StatusOutOfMemory        = 2
	StatusNoDevice           = 100
	StatusPeerAlreadyEnabled = 704
)

// Library is a loaded library whose functions return 0 or a status.
type Library struct {
	*dl.Library
	Guard *guard.Guard
	// Describe puts a status into words.
	Describe func(status int32) string

	missing []string
}

// Optional binds a function by the first of its names that exists. Calling one that does not is an error.
func (l *Library) Optional(names ...string) Func {
	return Func{names[0], l.Lookup(names...), l}
}

// Required is Optional for a function whose absence Complete reports.
func (l *Library) Required(names ...string) Func {
	f := l.Optional(names...)
	if !f.Exists() {
		l.missing = append(l.missing, f.name)
	}
	return f
}

// Complete returns an error if the library lacks a required function.
func (l *Library) Complete() error {
	if len(l.missing) > 0 {
		return fmt.Errorf("%s is too old: it lacks %v", l.Name, l.missing)
	}
	return nil
}

// StatusError is a status other than success.
type StatusError struct {
	Status int32
	Text   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("%s (status %d)", e.Text, e.Status) }

// Is maps the statuses that callers act on.
func (e *StatusError) Is(target error) bool {
	return e.Status == StatusOutOfMemory && target == gpu.ErrNoMemory
}

// HasStatus reports whether a call failed with that status.
func HasStatus(err error, status int32) bool {
	var failure *StatusError
	return errors.As(err, &failure) && failure.Status == status
}

// Func is a function of a library. Its calls are watched by the guard and named in errors.
type Func struct {
	name    string
	symbol  dl.Symbol
	library *Library
}

// Exists reports whether the library has the function.
func (f *Func) Exists() bool { return f.symbol != 0 }

// Call takes Go pointers as dl.Symbol.Call does.
//
//go:uintptrescapes
func (f *Func) Call(args ...uintptr) error { return f.CallHeld(0, args...) }

// CallHeld takes Go pointers as dl.Symbol.CallHeld does, and allows time for that many bytes.
func (f *Func) CallHeld(bytes int64, args ...uintptr) error {
	return f.library.Guard.Wait(f.name, bytes, func() error { return f.invoke(args) })
}

// Release is CallHeld for a function that gives something back.
func (f *Func) Release(bytes int64, args ...uintptr) error {
	return f.library.Guard.Release(f.name, bytes, func() error { return f.invoke(args) })
}

func (f *Func) invoke(args []uintptr) error {
	if !f.Exists() {
		return fmt.Errorf("%s lacks this call", f.library.Name)
	}
	if status := int32(f.symbol.CallHeld(args...)); status != 0 {
		return &StatusError{status, f.library.Describe(status)}
	}
	return nil
}
