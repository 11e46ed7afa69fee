package cuda

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
	"transferbench/internal/kernel"
)

type device struct {
	driver.Device
	runtime *runtime
	handle  uintptr
	context func() (uintptr, error)
	started atomic.Bool
}

func newDevice(r *runtime, index int) (*device, error) {
	var handle int32
	if err := r.device.Call(uintptr(unsafe.Pointer(&handle)), uintptr(index)); err != nil {
		return nil, err
	}
	d := &device{Device: driver.Device{API: &r.API, Index: index}, runtime: r, handle: uintptr(handle)}
	d.context = sync.OnceValues(func() (uintptr, error) {
		var context uintptr
		err := r.retainContext.Call(uintptr(unsafe.Pointer(&context)), d.handle)
		d.started.Store(err == nil)
		return context, err
	})
	d.Select = func() error {
		context, err := d.context()
		if err != nil {
			return err
		}
		return r.setContext.CallHeld(0, context)
	}
	return d, nil
}

func (d *device) EnablePeer(owner int) error {
	peer, err := d.runtime.devices[owner].context()
	if err != nil {
		return err
	}
	err = d.Do(func() error { return d.runtime.enablePeer.Call(peer, 0) })
	if driver.HasStatus(err, driver.StatusPeerAlreadyEnabled) {
		return nil
	}
	return err
}

// Kernel also lifts the bulk kernel's limit on shared memory from 48 KiB to all that a block can have.
func (d *device) Kernel(id kernel.ID) (gpu.Kernel, error) {
	function, err := d.Device.Kernel(id)
	if err != nil || id != kernel.Bulk {
		return function, err
	}
	return function, d.Do(func() error {
		limit := d.runtime.gpus[d.Index].SharedBytes
		return d.runtime.setFunctionAttribute.Call(uintptr(function), functionDynamicSharedBytes, uintptr(limit))
	})
}

func (d *device) NewCopier([]uintptr, uintptr, int) (gpu.Copier, error) {
	return nil, errors.New("CUDA gives no direct access to DMA engines")
}

func (d *device) DMABuf(address uintptr, bytes int64) (fd int, offset int64, err error) {
	page := uintptr(os.Getpagesize())
	start, end := address&^(page-1), (address+uintptr(bytes)+page-1)&^(page-1)
	var descriptor int32
	err = d.Do(func() error {
		return d.runtime.rangeHandle.Call(uintptr(unsafe.Pointer(&descriptor)), start, end-start, rangeDMABuf, 0)
	})
	return int(descriptor), int64(address - start), err
}
