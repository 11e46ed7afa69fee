// Package verbs is a binding of libibverbs, which it loads at run time.
//
// Calls go through the guard that the device was opened with, but for posting and polling, which do not block.
package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"unsafe"

	"transferbench/internal/dl"
	"transferbench/internal/guard"
)

const libraryName = "libibverbs.so.1"

// Installed reports whether the library can be loaded. It loads no provider.
func Installed() bool {
	_, err := dl.Open(libraryName)
	return err == nil
}

// library makes guarded calls by name.
type library struct {
	*dl.Library
	guard *guard.Guard
}

// call calls a function that returns 0 or an error number.
//
//go:uintptrescapes
func (l library) call(name string, args ...uintptr) error {
	return l.guard.Call(name, func() error { return l.invoke(name, args) })
}

// create calls a function that returns a new object, which may pin that many bytes, or null and errno.
//
//go:uintptrescapes
func (l library) create(name string, bytes int64, args ...uintptr) (object uintptr, err error) {
	err = l.guard.Wait(name, bytes, func() error {
		function := l.Lookup(name)
		if function == 0 {
			return errMissing
		}
		var errno error
		if object, errno = function.CallErrno(args...); object == 0 {
			return cmp.Or(errno, errUnexplained)
		}
		return nil
	})
	return object, err
}

// destroy calls a function that gives an object back.
func (l library) destroy(name string, bytes int64, object uintptr) error {
	return l.guard.Release(name, bytes, func() error { return l.invoke(name, []uintptr{object}) })
}

var (
	errMissing     = fmt.Errorf("%w by this %s", errors.ErrUnsupported, libraryName)
	errUnexplained = errors.New("failed without giving a reason")
)

func (l library) invoke(name string, args []uintptr) error {
	function := l.Lookup(name)
	if function == 0 {
		return errMissing
	}
	result, errno := function.CallErrno(args...)
	if int32(result) == -1 { // Some calls and some providers leave the number in errno instead.
		return cmp.Or(errno, errUnexplained)
	}
	return asError(result)
}

// asError takes an error number of either sign, as providers differ.
func asError(result uintptr) error {
	if code := int32(result); code != 0 {
		return syscall.Errno(max(code, -code))
	}
	return nil
}

// Device is an open RDMA device.
type Device struct {
	library
	context uintptr
}

// Open opens the device with that name.
func Open(g *guard.Guard, name string) (*Device, error) {
	loaded, err := dl.Open(libraryName)
	if err != nil {
		return nil, err
	}
	l := library{loaded, g}
	var count int32
	list, err := l.create("ibv_get_device_list", 0, uintptr(unsafe.Pointer(&count)))
	if err != nil {
		return nil, err
	}
	defer l.Lookup("ibv_free_device_list").Call(list)
	for _, device := range unsafe.Slice((*uintptr)(dl.Pointer(list)), count) {
		if dl.String(l.Lookup("ibv_get_device_name").Call(device)) != name {
			continue
		}
		context, err := l.create("ibv_open_device", 0, device)
		if err != nil {
			return nil, err
		}
		return &Device{l, context}, nil
	}
	return nil, &guard.Error{Call: "ibv_get_device_list", Err: syscall.ENODEV}
}

// Close closes the device, after everything that was made from it.
func (d *Device) Close() error { return d.destroy("ibv_close_device", 0, d.context) }

// Limits asks what the device can do.
func (d *Device) Limits() (limits Limits, err error) {
	err = d.call("ibv_query_device", d.context, uintptr(unsafe.Pointer(&limits)))
	return limits, err
}

// Port asks for the state of a port.
func (d *Device) Port(number uint8) (port Port, err error) {
	err = d.call("ibv_query_port", d.context, uintptr(number), uintptr(unsafe.Pointer(&port)))
	return port, err
}

// GID returns an entry of a port's address table.
func (d *Device) GID(port uint8, index int) (gid [16]byte, err error) {
	err = d.call("ibv_query_gid", d.context, uintptr(port), uintptr(index), uintptr(unsafe.Pointer(&gid)))
	return gid, err
}

// Explain puts the outcome of a request into the library's words.
func (d *Device) Explain(status Status) string {
	return dl.String(d.Lookup("ibv_wc_status_str").Call(uintptr(status)))
}

func (d *Device) operations() *contextHead { return (*contextHead)(dl.Pointer(d.context)) }
