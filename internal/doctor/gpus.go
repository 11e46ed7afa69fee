package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"transferbench/internal/backend"
	"transferbench/internal/gpu"
	"transferbench/internal/guard"
	"transferbench/internal/kernel"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// vendor follows the way that a run would take, from the vendor's installation to its GPUs, as far as it leads.
func (p *Patient) vendor(ctx context.Context, v backend.Vendor) (findings []finding) {
	software, err := v.Locate(p.Backend)
	switch {
	case err != nil:
		return []finding{{broken, software.Toolkit, err.Error()}}
	case software.Installed:
		findings = append(findings, finding{found, software.Toolkit, software.Root})
	case software.Toolkit != "":
		findings = append(findings, finding{missing, software.Toolkit, software.Root})
	}
	for i, l := range software.Libraries {
		f := library(l)
		if findings = append(findings, f); i == 0 && f.state != found {
			return findings
		}
	}
	return append(findings, p.gpus(ctx, v)...)
}

// gpus works on a thread that can be abandoned, because a sick driver is one reason to see a doctor.
func (p *Patient) gpus(ctx context.Context, v backend.Vendor) []finding {
	var findings []finding
	err := guard.From(ctx).Run(ctx, func() error {
		runtime, err := v.Open(ctx, p.Backend)
		if err != nil {
			return err
		}
		findings = describe(runtime)
		return runtime.Close()
	})
	switch {
	case errors.Is(err, gpu.ErrNoDevice):
		return []finding{{missing, "GPUs", err.Error()}, p.access(v.DeviceFile)}
	case err != nil:
		return []finding{{broken, "GPUs", err.Error()}}
	}
	return findings
}

// access tries the file through which a runtime reaches its kernel driver.
func (p *Patient) access(deviceFile string) finding {
	file, err := p.Root.Open(deviceFile)
	switch {
	case err == nil:
		err = file.Close()
	case errors.Is(err, fs.ErrPermission):
		err = errors.New("this user may not open it: join its group, usually render or video")
	case errors.Is(err, fs.ErrNotExist):
		err = errors.New("the kernel driver is not loaded, or this container was not given the device")
	}
	return outcome("/"+deviceFile, "it opens, so see whether a *_VISIBLE_DEVICES variable hides the GPUs", err)
}

func describe(runtime gpu.Runtime) []finding {
	info, gpus := runtime.Describe()
	findings := []finding{{found, "runtime version", info.Version}}
	for left := gpus; len(left) > 0; {
		first := left[0]
		others := slices.DeleteFunc(slices.Clone(left), func(g topology.GPU) bool {
			return g.Name == first.Name && g.Arch == first.Arch && g.Can == first.Can
		})
		findings = append(findings, finding{found, "GPUs", fmt.Sprintf("%d x %s (%s)", len(left)-len(others), first.Name, first.Arch)})
		findings = append(findings, abilities(&first)...)
		left = others
	}
	id, err := runtime.Fabric()
	return append(findings, peers(gpus), outcome("pod", fmt.Sprintf("%x, partition %d", id.Physical, id.Virtual), err))
}

func abilities(g *topology.GPU) []finding {
	var findings []finding
	if _, err := kernel.Load(g.Arch, kernel.Fill); err != nil {
		findings = append(findings, finding{broken, "kernels", err.Error()})
	}
	has := func(kind transfer.MemoryKind) bool { return strings.ContainsRune(g.Can.MemoryKinds, rune(kind)) }
	for _, feature := range []struct {
		present             bool
		subject, use, needs string
	}{
		{has(transfer.HostCoherent), "memory B and D", "host memory with chosen coherence", "an AMD GPU"},
		{has(transfer.HostUncached), "memory K", "uncached host memory", "ROCm 7 and an AMD GPU other than gfx120x"},
		{has(transfer.GPUFineGrained), "memory F and U", "fine-grained and uncached GPU memory", "an AMD GPU with a fine-grained pool"},
		{has(transfer.GPUManaged), "memory M", "managed memory", "a kernel and driver with shared virtual memory"},
		{g.Can.HostAccess, "large BAR", "CPU executors on GPU memory", "an AMD GPU and resizable BAR in the firmware"},
		{g.Can.PageableAccess, "page faults", "kernels on unpinned memory (H)", "HSA_XNACK=1 on AMD, or HMM on NVIDIA"},
		{g.Can.CUMask, "CU masks", "CU_MASK", "an AMD GPU"},
		{g.Can.DirectDMA, "DMA engines", "USE_HSA_DMA and named engines", "an AMD GPU"},
		{g.Can.BatchedDMA, "batched DMA", "the B executor", "HIP 7.1 or CUDA 12.8"},
		{g.Can.BulkCopy, "bulk copies", "the T executor", "gfx1250, or sm_90 or later"},
		{g.Can.FileHandles, "file handles", "sharing GPU memory on one host", "ROCm 6.2 or CUDA, with virtual memory management"},
		{g.Can.FabricHandles, "fabric handles", "sharing GPU memory in a pod", "UALink and a late ROCm 7, or NVLink and an IMEX channel"},
	} {
		if feature.present {
			findings = append(findings, finding{found, feature.subject, feature.use})
		} else {
			findings = append(findings, finding{missing, feature.subject, feature.use + ": needs " + feature.needs})
		}
	}
	return findings
}

func peers(gpus []topology.GPU) finding {
	for from := range gpus {
		if to := slices.IndexFunc(gpus[from].Links, func(l topology.Link) bool { return !l.Peer }); to >= 0 {
			return finding{missing, "peer access", fmt.Sprintf("GPU %d cannot address GPU %d: check large BAR, the IOMMU mode and PCIe ACS", from, to)}
		}
	}
	return finding{found, "peer access", "every GPU can address every other"}
}
