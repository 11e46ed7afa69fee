// Package backend lists the GPU vendors. Runs and the doctor command know of no others.
package backend

import (
	"context"

	"transferbench/cuda"
	"transferbench/hip"
	"transferbench/internal/gpu"
	"transferbench/internal/rocm"
	"transferbench/pkg/topology"
)

// Config is what the vendors' runtimes need to be told.
type Config struct {
	ROCm rocm.Settings
	// OneStream promises that no test has more than one transfer.
	OneStream bool
}

// Vendor is the back end for one maker's GPUs.
type Vendor struct {
	Name topology.Vendor
	// Runtime is what has to be installed, in words.
	Runtime string
	// Driver is the kernel module that sysfs lists the GPUs under, and DeviceFile the way to it.
	Driver, DeviceFile string
	// Locate says where the software would be loaded from. It fails for a setting that names a place that does not exist.
	Locate func(Config) (Software, error)
	// Open starts the runtime. Its error is gpu.ErrNoDevice where there is none, or no GPU.
	Open func(context.Context, Config) (gpu.Runtime, error)
}

// Software is where a vendor's libraries are expected.
type Software struct {
	// Toolkit names the installation that holds them, if the vendor has such a thing. Root says where it is, or where it is not.
	Toolkit, Root string
	Installed     bool
	// Libraries starts with the one without which there are no GPUs.
	Libraries []Library
}

// Library is one that is loaded at run time.
type Library struct {
	Name, Purpose string
	// Files are for the dynamic loader to try. Without any, Err says why.
	Files []string
	Err   error
}

// Vendors lists the back ends. A run uses the first that finds a GPU.
func Vendors() []Vendor {
	return []Vendor{
		{
			Name: topology.AMD, Runtime: "HIP (libamdhip64.so)", Driver: "amdgpu", DeviceFile: "dev/kfd", Locate: locateROCm,
			Open: func(ctx context.Context, c Config) (gpu.Runtime, error) { return hip.Open(ctx, c.ROCm) },
		},
		{
			Name: topology.NVIDIA, Runtime: "CUDA (" + cuda.DriverLibrary + ")", Driver: "nvidia", DeviceFile: "dev/nvidiactl", Locate: locateCUDA,
			Open: func(ctx context.Context, c Config) (gpu.Runtime, error) { return cuda.Open(ctx, c.OneStream) },
		},
	}
}

func locateROCm(c Config) (Software, error) {
	install, err := rocm.Find(c.ROCm)
	if err != nil {
		return Software{Toolkit: "ROCm"}, err
	}
	library := func(name, purpose string, l rocm.Library) Library {
		files, err := install.Locate(l)
		return Library{name, purpose, files, err}
	}
	return Software{Toolkit: "ROCm", Root: install.String(), Installed: install.Root != "", Libraries: []Library{
		library("HIP", "AMD GPUs", rocm.HIP), library("HSA", "AMD GPUs", rocm.HSA), library("amdsmi", "finding pods", rocm.SMI),
	}}, nil
}

func locateCUDA(Config) (Software, error) {
	return Software{Libraries: []Library{
		{Name: "CUDA driver", Purpose: "NVIDIA GPUs", Files: []string{cuda.DriverLibrary}},
		{Name: "NVML", Purpose: "finding pods", Files: []string{cuda.NVMLLibrary}},
	}}, nil
}
