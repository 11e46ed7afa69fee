// Package hip is the AMD back end for ROCm 6 and 7: HIP, HSA and amdsmi, all loaded at run time.
package hip

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/internal/rocm"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

type runtime struct {
	*api
	hsa     *hsa
	install rocm.Install
	info    topology.Runtime
	gpus    []topology.GPU
	devices []*device
}

// Open starts the runtime. The error is gpu.ErrNoDevice, with the reason, if there is no usable HIP or no GPU.
func Open(ctx context.Context, settings rocm.Settings) (gpu.Runtime, error) {
	install, err := rocm.Find(settings)
	if err != nil {
		return nil, err
	}
	library, err := open(install, rocm.HIP, guard.From(ctx))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", gpu.ErrNoDevice, err)
	}
	r := &runtime{api: bind(library), install: install}
	if err := library.Complete(); err != nil {
		return nil, fmt.Errorf("%w: %w", gpu.ErrNoDevice, err)
	}
	count, err := r.countDevices()
	if err != nil {
		return nil, err
	}
	if err := r.readVersions(); err != nil {
		return nil, err
	}
	if r.hsa, err = openHSA(install, guard.From(ctx)); err != nil {
		return nil, err
	}
	if err := r.addDevices(count); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// countDevices is what starts HIP. Unlike hipInit, it reports a machine without GPUs alike in every version.
func (r *runtime) countDevices() (int, error) {
	var count int32
	err := r.deviceCount.Call(uintptr(unsafe.Pointer(&count)))
	switch {
	case driver.HasStatus(err, driver.StatusNoDevice), driver.HasStatus(err, statusInsufficientDriver):
		return 0, fmt.Errorf("%w: %w", gpu.ErrNoDevice, err)
	case err == nil && count == 0:
		return 0, gpu.ErrNoDevice
	}
	return int(count), err
}

func (r *runtime) readVersions() error {
	var driverVersion version
	err := errors.Join(r.runtimeVersion.Call(uintptr(unsafe.Pointer(&r.version))), r.driverVersion.Call(uintptr(unsafe.Pointer(&driverVersion))))
	r.info = topology.Runtime{Vendor: topology.AMD, Version: r.version.String(), DriverVersion: driverVersion.String()}
	r.FDByPointer = r.version < importsFDByValue
	return err
}

func (r *runtime) addDevices(count int) error {
	agents, err := r.hsa.gpuAgents()
	if err != nil {
		return err
	}
	for index := range count {
		description, err := r.describe(index, count, agents)
		if err != nil {
			return fmt.Errorf("GPU %d: %w", index, err)
		}
		r.gpus = append(r.gpus, description)
		r.devices = append(r.devices, newDevice(r, index, description.Arch))
	}
	return nil
}

func (r *runtime) Describe() (topology.Runtime, []topology.GPU) { return r.info, r.gpus }

func (r *runtime) Device(index int) gpu.Device { return r.devices[index] }

// AllocHost relies on the flag that makes HIP follow the calling thread's NUMA policy.
func (r *runtime) AllocHost(kind transfer.MemoryKind, node int, bytes int64) (memory gpu.Memory, err error) {
	flags := uintptr(hostNUMAUser)
	switch kind {
	case transfer.HostCoherent:
		flags |= hostCoherent
	case transfer.HostNonCoherent:
		flags |= hostNonCoherent
	case transfer.HostUncached:
		flags |= hostUncached
	}
	if err := r.devices[0].supports(kind); err != nil {
		return nil, err
	}
	err = host.WithPolicy(node, func() error {
		memory, err = r.devices[0].AllocWith(&r.hostAlloc, &r.hostFree, bytes, flags)
		return err
	})
	return memory, err
}

func (r *runtime) Close() error {
	var failures []error
	for _, d := range r.devices {
		failures = append(failures, d.Close())
	}
	return errors.Join(append(failures, r.hsa.shutDown.Release(0))...)
}
