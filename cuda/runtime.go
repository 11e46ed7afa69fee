// Package cuda is the NVIDIA back end: the CUDA driver and NVML, both loaded at run time.
package cuda

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"transferbench/internal/dl"
	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

type runtime struct {
	*api
	guard   *guard.Guard
	info    topology.Runtime
	gpus    []topology.GPU
	devices []*device
}

// Open starts the driver. A GPU's context, which takes far longer, is made when the GPU is first used.
//
// Most of that time goes into the context's eight work queues. With oneStream it gets one, unless the user has chosen.
func Open(ctx context.Context, oneStream bool) (gpu.Runtime, error) {
	a, err := load(guard.From(ctx))
	if err != nil {
		return nil, err
	}
	if oneStream {
		dl.SetDefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
	}
	if err := a.init.Call(0); driver.HasStatus(err, driver.StatusNoDevice) || driver.HasStatus(err, statusStubLibrary) {
		return nil, fmt.Errorf("%w: %w", gpu.ErrNoDevice, err)
	} else if err != nil {
		return nil, err
	}
	var version, count int32
	err = errors.Join(a.driverVersion.Call(uintptr(unsafe.Pointer(&version))), a.deviceCount.Call(uintptr(unsafe.Pointer(&count))))
	if err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, gpu.ErrNoDevice
	}
	kernelModule, _ := os.ReadFile("/sys/module/nvidia/version") // absent in some sandboxes
	r := &runtime{api: a, guard: guard.From(ctx), info: topology.Runtime{
		Vendor:        topology.NVIDIA,
		Version:       fmt.Sprintf("%d.%d", version/1000, version%1000/10),
		DriverVersion: strings.TrimSpace(string(kernelModule)),
	}}
	for index := range int(count) {
		d, err := newDevice(r, index)
		if err != nil {
			return nil, err
		}
		r.devices = append(r.devices, d)
	}
	for _, d := range r.devices {
		description, err := r.describe(d)
		if err != nil {
			return nil, fmt.Errorf("GPU %d: %w", d.Index, err)
		}
		d.Arch = description.Arch
		r.gpus = append(r.gpus, description)
	}
	return r, nil
}

func (r *runtime) describe(d *device) (topology.GPU, error) {
	var failure error
	check := func(err error) {
		if failure == nil {
			failure = err
		}
	}
	query := func(attribute uintptr) (int, error) {
		var value int32
		err := r.attribute.Call(uintptr(unsafe.Pointer(&value)), attribute, d.handle)
		return int(value), err
	}
	attribute := func(attribute uintptr) int {
		value, err := query(attribute)
		check(err)
		return value
	}
	text := func(f *driver.Func) string {
		buffer := make([]byte, 256)
		check(f.Call(uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), d.handle))
		return unix.ByteSliceToString(buffer)
	}

	// Drivers before 12.3 refuse the question, and a fabric handle also needs an IMEX channel.
	fabric, _ := query(attributeFabricHandles)
	channels, _ := filepath.Glob("/dev/nvidia-caps-imex-channels/channel*")
	major := attribute(attributeMajor)
	description := topology.GPU{
		Name: text(&r.name), Arch: fmt.Sprintf("sm_%d%d", major, attribute(attributeMinor)),
		PCI:  topology.PCI{Address: strings.ToLower(text(&r.pciAddress))},
		Node: topology.Unknown,
		CUs:  attribute(attributeMultiprocessors), WaveSize: attribute(attributeWarpSize),
		CacheBytes: int64(attribute(attributeL2Bytes)), SharedBytes: attribute(attributeSharedBytes),
		// Memory moves data on both edges of its clock.
		PeakMemoryGBps: 2 * float64(attribute(attributeMemoryClockKHz)) * float64(attribute(attributeMemoryBusBits)/8) / 1e6,
		ClockKHz:       1_000_000, // %globaltimer counts nanoseconds
		Can: topology.Features{
			MemoryKinds:    "CPHG",
			BalancedBlocks: true,
			PageableAccess: attribute(attributePageableAccess) != 0,
			BatchedDMA:     r.copyBatch.Exists() || r.copyBatch12.Exists(),
			BulkCopy:       major >= 9,
			FileHandles:    attribute(attributeFileHandles) != 0,
			FabricHandles:  fabric != 0 && len(channels) > 0,
		},
	}
	if attribute(attributeManagedMemory) != 0 {
		description.Can.MemoryKinds += "M"
	}
	check(r.totalBytes.Call(uintptr(unsafe.Pointer(&description.MemoryBytes)), d.handle))
	for _, other := range r.devices {
		link := topology.Link{Peer: true}
		if other != d {
			var peer int32
			check(r.canAccessPeer.Call(uintptr(unsafe.Pointer(&peer)), d.handle, other.handle))
			link = topology.Link{Hops: 1, Peer: peer != 0}
		}
		description.Links = append(description.Links, link)
	}
	return description, failure
}

func (r *runtime) Describe() (topology.Runtime, []topology.GPU) { return r.info, r.gpus }

func (r *runtime) Device(index int) gpu.Device { return r.devices[index] }

// AllocHost registers memory of our own. On huge pages, faulted in by all cores, that is quicker than cuMemAllocHost.
func (r *runtime) AllocHost(_ transfer.MemoryKind, node int, bytes int64) (gpu.Memory, error) {
	ctx := guard.With(context.Background(), r.guard)
	memory, err := host.Alloc(ctx, node, bytes)
	if err != nil {
		return nil, err
	}
	d := r.startedDevice()
	host.Touch(ctx, node, memory.Address(), bytes)
	err = d.Do(func() error {
		return r.hostRegister.CallHeld(bytes, memory.Address(), uintptr(bytes), registerPortable)
	})
	if err != nil {
		return nil, errors.Join(err, memory.Free())
	}
	return &driver.Allocation{Start: memory.Address(), Release: func() error {
		return errors.Join(d.Undo(func() error { return r.hostUnregister.Release(bytes, memory.Address()) }), memory.Free())
	}}, nil
}

// startedDevice avoids making a context for a call that any context can serve.
func (r *runtime) startedDevice() *device {
	for _, d := range r.devices {
		if d.started.Load() {
			return d
		}
	}
	return r.devices[0]
}

// Close leaves the primary contexts to the end of the process, which may have other users of them.
func (r *runtime) Close() error {
	var failures []error
	for _, d := range r.devices {
		failures = append(failures, d.Close())
	}
	return errors.Join(failures...)
}
