package probe

import (
	"context"
	"errors"
	"time"

	"transferbench/internal/gpu"
	"transferbench/internal/kernel"
)

// Launches asks what a batch of kernels that do nothing costs.
type Launches struct {
	// Batch is the number of launches before each wait. It may be 0.
	Batch, Blocks, Threads int
	Warmups, Passes        int
	// AttachEvents lets the first and the last launch carry the events, which are otherwise recorded around them.
	AttachEvents bool
}

// LaunchTimes has the time of a whole batch for each pass.
type LaunchTimes struct {
	// Events is by the GPU's events. Host is of a second batch without any, from the first launch to the end of the wait.
	Events, Host []time.Duration
}

// Measure runs the probe.
func (p Launches) Measure(ctx context.Context, target *Target) (times LaunchTimes, err error) {
	if min(p.Blocks, p.Threads, p.Passes) < 1 || min(p.Batch, p.Warmups) < 0 {
		return times, outOfRange(p)
	}
	b := batch{Launches: p, launch: gpu.Launch{Copies: p.Blocks, Blocks: 1, Threads: p.Threads, Args: kernel.Bytes(&kernel.EmptyArgs{})}}
	if b.launch.Kernel, err = target.device().Kernel(kernel.Empty); err != nil {
		return times, err
	}
	if b.stream, err = target.device().NewStream(nil); err != nil {
		return times, err
	}
	defer func() { err = errors.Join(err, b.stream.Close()) }()

	for pass := -p.Warmups; pass < p.Passes; pass++ {
		if ctx.Err() != nil {
			return times, context.Cause(ctx)
		}
		events, err := b.byEvents()
		if err != nil {
			return times, err
		}
		start := time.Now()
		if err := errors.Join(b.submit(false), b.wait()); err != nil {
			return times, err
		}
		if host := time.Since(start); pass >= 0 {
			times.Events, times.Host = append(times.Events, events), append(times.Host, host)
		}
	}
	return times, nil
}

type batch struct {
	Launches
	stream gpu.Stream
	launch gpu.Launch
}

func (b *batch) submit(marked bool) error {
	for i := range b.Batch {
		b.launch.MarkStart, b.launch.MarkStop = marked && i == 0, marked && i == b.Batch-1
		if err := b.stream.Launch(&b.launch); err != nil {
			return err
		}
	}
	return nil
}

// wait allows each block the time of a byte.
func (b *batch) wait() error { return b.stream.Wait(int64(b.Batch) * int64(b.Blocks)) }

func (b *batch) byEvents() (time.Duration, error) {
	var err error
	if b.AttachEvents && b.Batch > 0 {
		err = b.submit(true)
	} else {
		err = errors.Join(b.stream.MarkStart(), b.submit(false), b.stream.MarkStop())
	}
	if err := errors.Join(err, b.wait()); err != nil {
		return 0, err
	}
	return b.stream.Elapsed()
}
