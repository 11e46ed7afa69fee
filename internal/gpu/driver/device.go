package driver

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"transferbench/internal/gpu"
	"transferbench/internal/kernel"
	"transferbench/pkg/transfer"
)

// API is the functions whose parameters are the same in HIP and in CUDA's driver interface.
type API struct {
	Alloc, AllocManaged, Free, MemoryInfo, CopyToHost, CopyToDevice Func
	StreamCreate, StreamSynchronize, StreamDestroy                  Func
	EventCreate, EventRecord, EventElapsed, EventDestroy            Func
	ModuleLoad, ModuleFunction, ModuleUnload, Launch                Func

	MemGranularity, MemCreate, MemRelease, MemExport, MemImport Func
	MemReserve, MemAddressFree, MemMap, MemUnmap, MemSetAccess  Func
	// FDByPointer is set where MemImport wants the address of a descriptor rather than its value.
	FDByPointer bool

	// The rest differ. They run with the device selected, and must not allocate.

	// Copy and CopyBatch queue DMA work on a stream.
	Copy      func(stream, to, from uintptr, bytes int64) error
	CopyBatch func(stream uintptr, batch *gpu.Batch) error
	// LaunchWithEvents, if set, attaches the events that are not 0 to a launch.
	LaunchWithEvents func(stream uintptr, launch *gpu.Launch, params, start, stop uintptr) error
	// MaskedStreamCreate, if it exists, takes a stream's address, a count of mask words and the mask.
	MaskedStreamCreate Func
}

// Device has the methods of gpu.Device that need nothing from the vendor but its API.
type Device struct {
	API   *API
	Index int
	// Arch picks the kernel pack.
	Arch string
	// Select makes this the device of the calling thread.
	Select func() error

	mu      sync.Mutex
	modules map[string]module
	kernels map[kernel.ID]gpu.Kernel
}

// module keeps its code alive, because a runtime may load it lazily.
type module struct {
	handle uintptr
	code   []byte
}

// Do makes calls with the device selected. The selection belongs to the thread, so the goroutine stays on it.
func (d *Device) Do(calls func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.Select(); err != nil {
		return err
	}
	return calls()
}

// Undo is Do for calls that give something back: they are tried even if the device cannot be selected.
func (d *Device) Undo(calls func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return errors.Join(d.Select(), calls())
}

// Allocation is memory and the way to free it.
type Allocation struct {
	Start   uintptr
	Release func() error
}

// Address is where the memory starts.
func (a *Allocation) Address() uintptr { return a.Start }

// Free gives the memory back.
func (a *Allocation) Free() error { return a.Release() }

// Alloc allocates plain or managed memory.
func (d *Device) Alloc(kind transfer.MemoryKind, bytes int64) (gpu.Memory, error) {
	const attachGlobal = 1
	if kind == transfer.GPUManaged {
		return d.AllocWith(&d.API.AllocManaged, &d.API.Free, bytes, attachGlobal)
	}
	return d.AllocWith(&d.API.Alloc, &d.API.Free, bytes, 0)
}

// AllocWith allocates through a function that takes the address of a pointer, a size and perhaps flags.
func (d *Device) AllocWith(alloc, free *Func, bytes int64, flags uintptr) (gpu.Memory, error) {
	memory := new(Allocation)
	memory.Release = func() error { return d.Undo(func() error { return free.Release(bytes, memory.Start) }) }
	err := d.Do(func() error {
		return alloc.CallHeld(bytes, uintptr(unsafe.Pointer(&memory.Start)), uintptr(bytes), flags)
	})
	if err != nil {
		return nil, err
	}
	return memory, nil
}

// FreeBytes is how much of the device's memory is unused.
func (d *Device) FreeBytes() (int64, error) {
	var free, total int64
	err := d.Do(func() error {
		return d.API.MemoryInfo.Call(uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	})
	return free, err
}

// Read copies device memory to the host.
func (d *Device) Read(to []byte, from uintptr) error {
	return d.Do(func() error { return d.API.CopyToHost.Call(uintptr(unsafe.Pointer(&to[0])), from, uintptr(len(to))) })
}

// Write copies host memory to the device.
func (d *Device) Write(to uintptr, from []byte) error {
	return d.Do(func() error {
		if err := d.API.CopyToDevice.Call(to, uintptr(unsafe.Pointer(&from[0])), uintptr(len(from))); err != nil {
			return err
		}
		// The copy may return once the bytes are staged, and our streams do not wait for the default one.
		return d.API.StreamSynchronize.CallHeld(int64(len(from)), 0)
	})
}

// Kernel loads a kernel, and the module that holds it, on first use.
func (d *Device) Kernel(id kernel.ID) (gpu.Kernel, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if function, ok := d.kernels[id]; ok {
		return function, nil
	}
	module, err := d.module(id)
	if err != nil {
		return 0, err
	}
	var function gpu.Kernel
	name := append([]byte(id), 0)
	err = d.Do(func() error {
		return d.API.ModuleFunction.Call(uintptr(unsafe.Pointer(&function)), module, uintptr(unsafe.Pointer(&name[0])))
	})
	if err != nil {
		return 0, err
	}
	d.kernels[id] = function
	return function, nil
}

func (d *Device) module(id kernel.ID) (uintptr, error) {
	name := kernel.Module(d.Arch, id)
	if module, ok := d.modules[name]; ok {
		return module.handle, nil
	}
	code, err := kernel.Load(d.Arch, id)
	if err != nil {
		return 0, err
	}
	var handle uintptr
	err = d.Do(func() error {
		return d.API.ModuleLoad.Call(uintptr(unsafe.Pointer(&handle)), uintptr(unsafe.Pointer(&code[0])))
	})
	if err != nil {
		return 0, err
	}
	if d.modules == nil {
		d.modules, d.kernels = map[string]module{}, map[kernel.ID]gpu.Kernel{}
	}
	d.modules[name] = module{handle, code}
	return handle, nil
}

// Close unloads the device's kernels.
func (d *Device) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var failures []error
	for _, module := range d.modules {
		failures = append(failures, d.Undo(func() error { return d.API.ModuleUnload.Release(0, module.handle) }))
	}
	d.modules, d.kernels = nil, nil
	return errors.Join(failures...)
}
