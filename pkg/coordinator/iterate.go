package coordinator

import (
	"context"
	"errors"
	"time"

	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

// decision is what rank 0, the only one to look at a clock for it, wants before an iteration.
type decision byte

const (
	carryOn decision = iota
	checkpoint
	stop
)

// clock is the timed iterations so far.
type clock struct {
	iterations int
	// stride is the number of iterations from one kept sample to the next.
	stride    int
	aggregate series
	// timed adds up whole iterations, undivided by sub-iterations.
	timed          time.Duration
	lastCheckpoint time.Time
	// unchecked is set while destinations hold the work of a timed iteration that has not been validated.
	unchecked bool
}

// series is the times of one figure, in bounded memory.
type series struct {
	sum     float64
	samples []float64
}

func (a *attempt) iterate(ctx context.Context) error {
	var tasks []host.Task
	for _, e := range a.executors {
		tasks = append(tasks, e.Tasks()...)
	}
	run := func(ctx context.Context) error {
		if err := a.guard.Abandoned(); err != nil || len(tasks) == 0 {
			return err
		}
		return a.pool.Run(guard.With(ctx, a.guard), tasks)
	}
	// Threads fall asleep while destinations are poisoned, and waking them must not count as part of an iteration.
	poison := func(ctx context.Context) error {
		if err := a.poison(ctx); err != nil {
			return err
		}
		return a.pool.Rouse(ctx, tasks)
	}
	a.clock = clock{stride: 1, lastCheckpoint: time.Now()}
	validate := a.Options.Data.Validate

	for pass := 0; ; pass++ {
		timed := pass >= a.Options.Warmups
		if a.Options.Iterations > 0 && a.clock.iterations == a.Options.Iterations {
			return nil
		}
		if validate > 0 || validate == 0 && pass == a.Options.Warmups {
			if err := a.step(ctx, collective.StageFill, poison); err != nil {
				return err
			}
		}
		if carry, err := a.start(ctx); err != nil || !carry {
			return err
		}
		start := time.Now()
		if err := a.exchange(ctx, collective.StageIterate, run); err != nil {
			return err
		}
		elapsed := time.Since(start)

		if err := a.step(ctx, collective.StageIterate, a.collect); err != nil {
			return err
		}
		if validate > 0 {
			if err := a.step(ctx, collective.StageValidate, a.validate); err != nil {
				return err
			}
		}
		if timed {
			a.commit(elapsed)
		}
	}
}

// start is the barrier that opens an iteration. It tells whether there is to be one.
func (a *attempt) start(ctx context.Context) (bool, error) {
	for {
		decided, err := collective.Broadcast(ctx, a.group, collective.StageIterate, a.decide)
		if err != nil || decision(decided[0]) == stop {
			return false, err
		}
		if decision(decided[0]) == carryOn {
			return true, nil
		}
		if err := a.checkpoint(ctx); err != nil {
			return false, err
		}
	}
}

func (a *attempt) decide(context.Context) ([]byte, error) {
	decided := carryOn
	switch limit := time.Duration(-a.Options.Iterations) * time.Second; {
	case a.clock.iterations == 0:
	case limit > 0 && a.clock.timed > limit:
		decided = stop
	case time.Since(a.clock.lastCheckpoint) > a.checkpointInterval:
		decided = checkpoint
	}
	return []byte{byte(decided)}, nil
}

func (a *attempt) checkpoint(ctx context.Context) error {
	if a.clock.unchecked {
		if err := a.step(ctx, collective.StageValidate, a.validate); err != nil {
			return err
		}
		a.clock.unchecked = false
		if err := a.step(ctx, collective.StageFill, a.poison); err != nil {
			return err
		}
	}
	result, err := a.result(ctx, true)
	if err != nil {
		return err
	}
	err = a.group.Step(ctx, collective.StageOutput, func(context.Context) error {
		if a.Interim == nil {
			return nil
		}
		return a.Interim(result())
	})
	a.clock.lastCheckpoint = time.Now()
	return err
}

func (a *attempt) collect(context.Context) error {
	var failures []error
	for _, e := range a.executors {
		if !e.setup.Passive {
			failures = append(failures, blameAll(e.setup, e.Collect(&e.sample)))
		}
	}
	return errors.Join(failures...)
}

// commit counts an iteration that every rank has finished.
func (a *attempt) commit(elapsed time.Duration) {
	c := &a.clock
	thin := len(c.aggregate.samples) == transfer.MaxSamples && c.iterations%c.stride == 0
	if thin {
		c.stride *= 2
	}
	keep := c.iterations%c.stride == 0
	add := func(s *series, elapsed time.Duration, repeats int) {
		ns := float64(elapsed) / float64(repeats)
		s.sum += ns
		s.samples = sampled(s.samples, ns, thin, keep)
	}
	add(&c.aggregate, elapsed, a.Options.SubIterations)
	for _, e := range a.executors {
		add(&e.time, e.sample.Executor, a.Options.SubIterations)
		for j := range e.jobs {
			repeats := a.Options.SubIterations
			if laps := e.sample.Laps[j]; len(laps) > 0 {
				repeats = len(laps)
				e.laps[j].add(laps)
			}
			add(&e.jobs[j], e.sample.Jobs[j], repeats)
			if e.sample.CUs[j] != nil {
				e.cus[j] = sampled(e.cus[j], e.sample.CUs[j], thin, keep)
			}
		}
	}
	c.iterations++
	c.timed += elapsed
	c.unchecked = a.Options.Data.Validate == 0
}

// sampled drops every second sample if asked to thin them out, and adds the latest if asked to keep it.
func sampled[T any](samples []T, latest T, thin, keep bool) []T {
	if thin {
		for i := range len(samples) / 2 {
			samples[i] = samples[2*i]
		}
		samples = samples[:len(samples)/2]
	}
	if keep {
		samples = append(samples, latest)
	}
	return samples
}
