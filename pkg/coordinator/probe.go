package coordinator

import (
	"context"
	"fmt"

	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/internal/probe"
	"transferbench/pkg/collective"
)

// The probes measure one GPU without a transfer.
type (
	// ReadProbe asks how fast a GPU reads its own memory in each ReadShape, and ReadTimes is the answer.
	ReadProbe = probe.Reads
	ReadShape = probe.ReadShape
	ReadTimes = probe.ReadTimes
	// LaunchProbe asks what empty kernels cost, and LaunchTimes is the answer.
	LaunchProbe = probe.Launches
	LaunchTimes = probe.LaunchTimes
	// ClockProbe asks what several blocks read from the clock at one moment, and each ClockSample is one answer.
	ClockProbe  = probe.Clock
	ClockSample = probe.ClockSample
)

// NoGPU lets a rank sit out a probe. Its answer is the zero value.
const NoGPU = -1

// ProbeReads runs a probe on one GPU of each rank at once, and returns the answers by rank. Each rank picks its own GPU.
func (r *Runner) ProbeReads(ctx context.Context, gpu int, p ReadProbe) ([]ReadTimes, error) {
	return runProbe(ctx, r, gpu, p.Measure)
}

// ProbeLaunches is like ProbeReads.
func (r *Runner) ProbeLaunches(ctx context.Context, gpu int, p LaunchProbe) ([]LaunchTimes, error) {
	return runProbe(ctx, r, gpu, p.Measure)
}

// ProbeClock is like ProbeReads.
func (r *Runner) ProbeClock(ctx context.Context, gpu int, p ClockProbe) ([][]ClockSample, error) {
	return runProbe(ctx, r, gpu, p.Measure)
}

// runProbe measures on a thread near the GPU, as an executor would.
func runProbe[T any](ctx context.Context, r *Runner, gpu int, measure func(context.Context, *probe.Target) (T, error)) ([]T, error) {
	return collective.Gather(ctx, r.group, collective.StageIterate, func(ctx context.Context) (none T, err error) {
		gpus := r.local().GPUs
		if err := r.guard.Abandoned(); err != nil || gpu == NoGPU {
			return none, err
		}
		if gpu < 0 || gpu >= len(gpus) {
			return none, fmt.Errorf("there is no GPU %d: found %d", gpu, len(gpus))
		}
		target := &probe.Target{
			Cluster: r.cluster, Rank: r.group.Rank(), GPU: gpu,
			Runtime: r.reusing, Allocator: r.allocator, Contents: &r.contents, Timeout: r.config.Timeout,
		}
		var answer T
		task := host.Task{Node: gpus[gpu].Node, Run: func(ctx context.Context) (err error) {
			answer, err = measure(ctx, target)
			return err
		}}
		if err := r.pool.Run(guard.With(ctx, r.guard), []host.Task{task}); err != nil {
			return none, fmt.Errorf("GPU %d: %w", gpu, err)
		}
		return answer, nil
	})
}
