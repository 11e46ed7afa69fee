package driver

import (
	"errors"
	"slices"
	"syscall"
	"unsafe"

	"transferbench/internal/gpu"
	"transferbench/pkg/transfer"
)

// Values of the virtual memory interface, the same for both vendors but for the uncached type, which only HIP has.
const (
	allocationPinned       = 1
	allocationUncached     = 0x40000000
	locationDevice         = 1
	granularityRecommended = 1
	accessReadWrite        = 3
)

// AllocationProperties is CUmemAllocationProp, and hipMemAllocationProp from ROCm 6 on.
type AllocationProperties struct {
	Type, HandleKinds uint32
	Location          Location
	_                 [16]byte
}

// Location is CUmemLocation and hipMemLocation.
type Location struct{ Type, ID int32 }

// Access is CUmemAccessDesc and hipMemAccessDesc.
type Access struct {
	Location Location
	Flags    uint32
}

// mapping is physical memory at an address of this process. It is taken apart in the reverse order of its making.
type mapping struct {
	*Device
	physical, address uintptr
	bytes             int64
	undo              []func() error
}

func (m *mapping) Address() uintptr { return m.address }

func (m *mapping) Free() error {
	return m.Undo(func() error {
		var failures []error
		for _, undo := range slices.Backward(m.undo) {
			failures = append(failures, undo())
		}
		return errors.Join(failures...)
	})
}

// build obtains the physical memory and maps it. If a step fails, nothing is left.
func (m *mapping) build(obtain func() error, more ...func() error) (gpu.Memory, error) {
	api := m.API
	access := &Access{Location{locationDevice, int32(m.Index)}, accessReadWrite}
	step := func(err error, undo func() error) error {
		if err == nil {
			m.undo = append(m.undo, undo)
		}
		return err
	}
	steps := []func() error{
		func() error {
			return step(obtain(), func() error { return api.MemRelease.Release(m.bytes, m.physical) })
		},
		func() error {
			return step(api.MemReserve.Call(uintptr(unsafe.Pointer(&m.address)), uintptr(m.bytes), 0, 0, 0),
				func() error { return api.MemAddressFree.Release(0, m.address, uintptr(m.bytes)) })
		},
		func() error {
			return step(api.MemMap.CallHeld(m.bytes, m.address, uintptr(m.bytes), 0, m.physical, 0),
				func() error { return api.MemUnmap.Release(m.bytes, m.address, uintptr(m.bytes)) })
		},
		func() error {
			return api.MemSetAccess.Call(m.address, uintptr(m.bytes), uintptr(unsafe.Pointer(access)), 1)
		},
	}
	for _, step := range append(steps, more...) {
		if err := m.Do(step); err != nil {
			return nil, errors.Join(err, m.Free())
		}
	}
	return m, nil
}

// Export allocates memory that another process can import.
func (d *Device) Export(kind transfer.MemoryKind, bytes int64, by gpu.HandleKind) (gpu.Memory, gpu.Handle, error) {
	properties := &AllocationProperties{Type: allocationPinned, HandleKinds: uint32(by), Location: Location{locationDevice, int32(d.Index)}}
	if kind == transfer.GPUUncached {
		properties.Type = allocationUncached
	}
	m, handle := &mapping{Device: d}, gpu.Handle{Kind: by}
	create := func() error {
		var granule int64
		err := d.API.MemGranularity.Call(uintptr(unsafe.Pointer(&granule)), uintptr(unsafe.Pointer(properties)), granularityRecommended)
		if err != nil {
			return err
		}
		m.bytes = (bytes + granule - 1) / granule * granule
		handle.Bytes = m.bytes
		return d.API.MemCreate.Call(uintptr(unsafe.Pointer(&m.physical)), uintptr(m.bytes), uintptr(unsafe.Pointer(properties)), 0)
	}
	export := func() error {
		if by == gpu.FabricHandle {
			return d.API.MemExport.Call(uintptr(unsafe.Pointer(&handle.Fabric)), m.physical, uintptr(by), 0)
		}
		var fd int32
		if err := d.API.MemExport.Call(uintptr(unsafe.Pointer(&fd)), m.physical, uintptr(by), 0); err != nil {
			return err
		}
		handle.FD = int(fd)
		m.undo = append(m.undo, func() error { return syscall.Close(int(fd)) })
		return nil
	}
	memory, err := m.build(create, export)
	return memory, handle, err
}

// Import maps memory that another process exported.
func (d *Device) Import(handle gpu.Handle) (gpu.Memory, error) {
	m := &mapping{Device: d, bytes: handle.Bytes}
	return m.build(func() error {
		switch fd := int32(handle.FD); {
		case handle.Kind == gpu.FabricHandle:
			return d.API.MemImport.Call(uintptr(unsafe.Pointer(&m.physical)), uintptr(unsafe.Pointer(&handle.Fabric)), uintptr(handle.Kind))
		case d.API.FDByPointer:
			return d.API.MemImport.Call(uintptr(unsafe.Pointer(&m.physical)), uintptr(unsafe.Pointer(&fd)), uintptr(handle.Kind))
		default:
			return d.API.MemImport.Call(uintptr(unsafe.Pointer(&m.physical)), uintptr(fd), uintptr(handle.Kind))
		}
	})
}
