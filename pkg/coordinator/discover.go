package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"transferbench/internal/backend"
	"transferbench/internal/gpu"
	"transferbench/internal/rocm"
	"transferbench/pkg/collective"
	"transferbench/pkg/nic"
	"transferbench/pkg/pod"
	"transferbench/pkg/topology"
)

// discovery is what one rank tells the others.
type discovery struct {
	Host     *topology.Host
	Pod      *pod.ID  `cbor:",omitempty"`
	Warnings []string `cbor:",omitempty"`
}

func (r *Runner) discover(ctx context.Context) error {
	found, err := collective.Gather(ctx, r.group, collective.StageTopology, func(ctx context.Context) (discovery, error) {
		d := discovery{Host: new(topology.Host)}
		if err := r.watched(ctx, func(ctx context.Context) error { return r.discoverLocal(ctx, os.DirFS("/"), &d) }); err != nil {
			return discovery{}, err
		}
		return d, nil
	})
	if err != nil {
		return err
	}
	ids := make([]*pod.ID, len(found))
	var warnings rankedTexts
	for rank := range found {
		ids[rank] = found[rank].Pod
		for _, text := range found[rank].Warnings {
			warnings.add(rank, text)
		}
	}
	r.cluster = make(topology.Cluster, len(found))
	for rank, number := range pod.Number(ids) {
		r.cluster[rank] = *found[rank].Host
		r.cluster[rank].Pod = number
	}
	r.warnings = warnings.merged(len(found))
	return nil
}

func (r *Runner) discoverLocal(ctx context.Context, root fs.FS, d *discovery) error {
	cpus, err := topology.AllowedCPUs()
	if err != nil {
		return err
	}
	if *d.Host, err = topology.Discover(root, cpus, r.config.ShowAllNUMA); err != nil {
		return err
	}
	nics, transport, err := nic.List(root, r.config.NIC)
	if err != nil {
		return err
	}
	d.Host.NICTransport = transport
	if err := r.openRuntime(ctx, root, d); err != nil {
		return err
	}
	var gpus []topology.GPU
	if r.runtime != nil {
		gpus = r.describeGPUs(d)
	}
	d.Host.Attach(root, gpus, nics)
	d.Pod = r.findPod()
	return nil
}

func (r *Runner) openRuntime(ctx context.Context, root fs.FS, d *discovery) error {
	config := backend.Config{ROCm: r.config.ROCm, OneStream: r.config.OneStream}
	if r.config.SkipGPUs { // a path with a typo is an error all the same
		_, err := rocm.Find(config.ROCm)
		return err
	}
	var libraries, unreachable []string
	for _, v := range backend.Vendors() {
		runtime, err := v.Open(ctx, config)
		if !errors.Is(err, gpu.ErrNoDevice) {
			r.runtime = runtime
			return err
		}
		r.log("%s: %v", v.Runtime, err)
		libraries = append(libraries, v.Runtime)
		if bound, _ := fs.Glob(root, "sys/bus/pci/drivers/"+v.Driver+"/*:*:*.*"); len(bound) > 0 {
			unreachable = append(unreachable, fmt.Sprintf("The %s driver has %d GPU(s), but %s finds none; `transferbench doctor` says why", v.Driver, len(bound), v.Runtime))
		}
	}
	d.Host.WhyNoGPUs = "none was found through " + strings.Join(libraries, " or ") + ", and `transferbench doctor` says why"
	d.Warnings = append(d.Warnings, unreachable...)
	return nil
}

func (r *Runner) describeGPUs(d *discovery) []topology.GPU {
	info, gpus := r.runtime.Describe()
	gpus = slices.Clone(gpus)
	// These two settings belong to the HSA runtime.
	if gpus[0].Can.DirectDMA {
		info.HardwareQueues, info.DMADisabled = cmp.Or(r.config.HardwareQueues, DefaultHardwareQueues), r.config.SDMADisabled
	}
	d.Host.Runtime = info
	for i := range gpus {
		if gpus[i].ClockKHz == 0 {
			gpus[i].ClockKHz = cmp.Or(r.config.ClockKHz, DefaultClockKHz)
			d.Warnings = append(d.Warnings, fmt.Sprintf("GPU %d reports no clock rate, so %d kHz is assumed (TB_WALLCLOCK_RATE)", i, gpus[i].ClockKHz))
		}
	}
	return gpus
}

// findPod takes any failure to mean that there is no pod: most machines have none.
func (r *Runner) findPod() *pod.ID {
	if r.config.ForceSinglePod {
		return &pod.ID{}
	}
	if r.runtime == nil {
		return nil
	}
	id, err := r.runtime.Fabric()
	if err != nil {
		r.log("no pod: %v", err)
		return nil
	}
	return (*pod.ID)(&id)
}

func (r *Runner) log(format string, args ...any) {
	if r.config.Log != nil {
		r.config.Log(fmt.Sprintf(format, args...))
	}
}
