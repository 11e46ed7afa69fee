// Package coordinator runs tests. It takes all ranks through each phase together, by way of the collective layer,
// and drives this rank's executors within them.
//
// Every rank makes the same calls with the same arguments, and gets the same result or the same error.
//
// The package prints nothing, reads no variable and handles no signal. It changes the process only where a Config says so.
package coordinator

import (
	"cmp"
	"context"
	"os"
	"time"

	"transferbench/internal/gpu"
	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/internal/memory"
	"transferbench/internal/rocm"
	"transferbench/pkg/collective"
	"transferbench/pkg/nic"
	"transferbench/pkg/topology"
)

// ROCm says where to look for ROCm. The zero value looks in /opt/rocm and the loader's path.
type ROCm = rocm.Settings

// What a Config stands for with a ClockKHz or HardwareQueues of 0.
const (
	DefaultClockKHz       = 100_000
	DefaultHardwareQueues = 4
)

// Config says what a rank should use of its machine. The zero value is everything that it has.
type Config struct {
	// Timeout bounds each call into a driver; a wait for a device also gets its bytes at 1 MB/s. The default is 30 s.
	Timeout time.Duration
	// SkipGPUs starts no GPU runtime.
	SkipGPUs bool
	// RaiseGOMAXPROCS lets the runner raise it, for good, to the threads that a test needs: a launcher that binds
	// the process to one core leaves it at 1. Otherwise a figure whose threads have to take turns carries a doubt.
	// For a thousand threads it also enlarges the kernel's futex table for the process.
	RaiseGOMAXPROCS bool
	// OneStream promises that no test has more than one transfer, which lets CUDA start and stop a third sooner.
	// It sets CUDA_DEVICE_MAX_CONNECTIONS=1 for the process, unless that is set already.
	OneStream bool
	ROCm      ROCm
	NIC       nic.Config
	// ShowAllNUMA keeps the NUMA nodes that have no CPUs.
	ShowAllNUMA bool
	// ForceSinglePod puts all ranks in one pod without asking the hardware.
	ForceSinglePod bool
	// ClockKHz is the rate to assume of a GPU clock that reports none.
	ClockKHz int
	// HardwareQueues and SDMADisabled tell how ROCm has been set up: GPU_MAX_HW_QUEUES and HSA_ENABLE_SDMA=0.
	HardwareQueues int
	SDMADisabled   bool
	// Log, if set, is told details that are no fault.
	Log func(line string)
}

// Runner runs tests on one rank, one at a time. It keeps buffers, streams and threads from one for the next.
type Runner struct {
	config   Config
	group    *collective.Group
	guard    *guard.Guard
	cluster  topology.Cluster
	warnings []string

	// runtime is nil without a GPU. Buffers come from it, and everything else from reusing.
	runtime, reusing gpu.Runtime
	pool             *host.Pool
	allocator        *memory.Allocator
	contents         memory.Contents
	// checkpointInterval is how often a long run validates and reports.
	checkpointInterval time.Duration
	// attempts counts the tests so far, so that no two have the same data.
	attempts int
}

// Open discovers this rank's machine and exchanges it with the others.
func Open(ctx context.Context, group *collective.Group, config Config) (*Runner, error) {
	config.Timeout = cmp.Or(config.Timeout, collective.DefaultTimeout)
	r := &Runner{config: config, group: group, guard: guard.From(ctx), checkpointInterval: 10 * time.Second}
	if r.guard == nil {
		r.guard = guard.New(config.Timeout, nil)
	}
	if err := r.discover(ctx); err != nil {
		_ = r.Close(ctx) // the first cause is the one to report
		return nil, err
	}
	local := r.local()
	if r.runtime != nil {
		r.reusing = gpu.Reusing(r.runtime)
	}
	r.pool = host.NewPool(local.Nodes, r.cluster.RanksOnCPUs(group.Rank()), config.RaiseGOMAXPROCS)
	r.allocator = memory.NewAllocator(local, r.runtime, os.DirFS("/"))
	r.contents = memory.Contents{Host: local, GPUs: r.reusing, Pool: r.pool}
	return r, nil
}

// Cluster is what every rank found. It must not be modified.
func (r *Runner) Cluster() topology.Cluster { return r.cluster }

// Warnings is what discovery had to say, on any rank.
func (r *Runner) Warnings() []string { return r.warnings }

// Close gives everything back, even if the context has ended. A rank with an abandoned call keeps it all instead.
func (r *Runner) Close(ctx context.Context) error {
	return r.group.Step(context.WithoutCancel(ctx), collective.StageRelease, func(ctx context.Context) error {
		return r.releasing(ctx, func() error {
			var releases []func() error
			if r.pool != nil {
				r.pool.Close()
				releases = append(releases, r.allocator.Close)
			}
			for _, runtime := range []gpu.Runtime{r.reusing, r.runtime} {
				if runtime != nil {
					releases = append(releases, runtime.Close)
				}
			}
			return releaseAll(releases)
		})
	})
}

func (r *Runner) local() *topology.Host { return &r.cluster[r.group.Rank()] }

// watched does rank-local work so that a call that never returns cannot hold the rank.
func (r *Runner) watched(ctx context.Context, work func(context.Context) error) error {
	if err := r.guard.Abandoned(); err != nil {
		return err
	}
	return r.guard.Run(ctx, func() error { return work(guard.With(ctx, r.guard)) })
}

// releasing is watched for work that frees things. A peer's failure does not cut it short,
// and it is left undone where a device may still be touching them.
func (r *Runner) releasing(ctx context.Context, work func() error) error {
	if r.guard.Abandoned() != nil {
		return nil
	}
	return r.guard.Run(context.WithoutCancel(ctx), work)
}
