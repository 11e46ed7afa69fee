package hip

import (
	"fmt"
	"strings"
	"unsafe"

	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
	"transferbench/pkg/transfer"
)

type device struct {
	driver.Device
	runtime *runtime
}

func newDevice(r *runtime, index int, arch string) *device {
	selectDevice := func() error { return r.setDevice.CallHeld(0, uintptr(index)) }
	return &device{driver.Device{API: &r.API, Index: index, Arch: arch, Select: selectDevice}, r}
}

// supports keeps a kind of memory from a runtime that would quietly allocate another.
func (d *device) supports(kind transfer.MemoryKind) error {
	if !strings.ContainsRune(d.runtime.gpus[d.Index].Can.MemoryKinds, rune(kind)) {
		return fmt.Errorf("HIP %s has no %s memory on %s", d.runtime.version, kind.Name(), d.Arch)
	}
	return nil
}

func (d *device) Alloc(kind transfer.MemoryKind, bytes int64) (gpu.Memory, error) {
	if err := d.supports(kind); err != nil {
		return nil, err
	}
	switch kind {
	case transfer.GPUFineGrained:
		return d.AllocWith(&d.runtime.allocWithFlags, &d.API.Free, bytes, deviceFineGrained)
	case transfer.GPUUncached:
		return d.AllocWith(&d.runtime.allocWithFlags, &d.API.Free, bytes, deviceUncached)
	}
	return d.Device.Alloc(kind, bytes)
}

func (d *device) EnablePeer(owner int) error {
	err := d.Do(func() error { return d.runtime.enablePeer.Call(uintptr(owner), 0) })
	if driver.HasStatus(err, driver.StatusPeerAlreadyEnabled) {
		return nil
	}
	return err
}

func (d *device) NewCopier(destinations []uintptr, source uintptr, engine int) (gpu.Copier, error) {
	return d.runtime.hsa.newCopier(destinations, source, engine)
}

func (d *device) DMABuf(address uintptr, bytes int64) (fd int, offset int64, err error) {
	var descriptor int32
	err = d.runtime.hsa.exportDMABuf.Call(address, uintptr(bytes), uintptr(unsafe.Pointer(&descriptor)), uintptr(unsafe.Pointer(&offset)))
	return int(descriptor), offset, err
}
