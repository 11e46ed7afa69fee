package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"transferbench/internal/guard"
	"transferbench/pkg/collective"
	"transferbench/pkg/pod"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Test is transfers to run at the same time, and how.
type Test struct {
	Transfers []transfer.Transfer
	Options   transfer.Options
	// KeepGoing makes a failure that concerns some transfers part of the result. The others are then measured without them.
	KeepGoing bool
	// Interim, if set, is given a validated result every ten seconds of a long run. It is called inside a step.
	Interim func(*transfer.Result) error
	// Pause, if set, is called inside a step at each Moment, and may take as long as it likes.
	Pause func(context.Context, Pause) error
}

// Moment is a point in a test at which it can pause.
type Moment int

// The moments, in order. Validated is left out when validation is off.
const (
	Prepared Moment = iota
	Transferred
	Validated
)

// Pause is what a rank can show of a test at a moment.
type Pause struct {
	Moment Moment
	// Buffers are those that this rank owns, but for the flags of ping-pongs.
	Buffers []Buffer
}

// Buffer is a source or destination of a transfer.
type Buffer struct {
	Transfer, Position int
	Destination        bool
	Address            uintptr
	// Wrong is what validation found, at Validated.
	Wrong error
}

// Run runs a test. If the context ends midway, it returns what has been measured, if anything, along with the error.
func (r *Runner) Run(ctx context.Context, test Test) (*transfer.Result, error) {
	if err := r.agree(ctx, &test); err != nil {
		return nil, err
	}
	failed := map[int]*transfer.Failure{}
	for {
		r.attempts++
		a := &attempt{Runner: r, Test: test, failed: failed}
		result, err := a.run(ctx)
		if !errors.Is(err, errRetry) {
			return result, err
		}
	}
}

// attempt is one go at the transfers of a test that have not failed so far.
type attempt struct {
	*Runner
	Test
	failed map[int]*transfer.Failure

	plan transfer.Plan
	// lends and connects tell whether any rank has something to do in those phases.
	lends, connects bool

	buffers   []*buffer
	lender    pod.Lender
	executors []*localExecutor
	clock     clock

	doubting sync.Mutex
	doubts   []doubt
	doubted  map[doubt]bool
}

func (a *attempt) run(ctx context.Context) (*transfer.Result, error) {
	result, err := a.measure(ctx)
	released := a.release(context.WithoutCancel(ctx), err == nil)
	// The first cause is the one to report, but a retry must not go on after a failure to clean up.
	if released != nil && (err == nil || errors.Is(err, errRetry)) {
		return nil, released
	}
	if result == nil {
		return nil, err
	}
	// Built after the last exchange, so that ranks that share a host do not all hold theirs while they wait.
	return result(), err
}

func (a *attempt) measure(ctx context.Context) (pendingResult, error) {
	for _, phase := range []func(context.Context) error{a.check, a.allocate, a.prepare} {
		if err := phase(ctx); err != nil {
			return nil, err
		}
	}
	if len(a.plan.Executors)+len(a.plan.PingPongs) == 0 {
		return a.emptyResult, nil
	}
	if err := a.pause(ctx, Prepared); err != nil {
		return nil, err
	}
	if err := a.iterate(ctx); err != nil {
		return a.salvage(ctx, err)
	}
	if err := a.validateLast(ctx); err != nil {
		return nil, err
	}
	return a.result(ctx, false)
}

// salvage validates and reports the iterations that were complete when a run was interrupted.
func (a *attempt) salvage(ctx context.Context, cause error) (pendingResult, error) {
	if !errors.Is(cause, context.Canceled) || a.clock.iterations == 0 || a.group.Err() != nil {
		return nil, cause
	}
	ctx = context.WithoutCancel(ctx)
	if a.clock.unchecked {
		if err := a.step(ctx, collective.StageValidate, a.validate); errors.Is(err, errRetry) {
			return nil, cause
		} else if err != nil {
			return nil, fmt.Errorf("%w; what was measured until then is void: %s", cause, err.Error())
		}
	}
	result, _ := a.result(ctx, true)
	return result, cause
}

func (a *attempt) validateLast(ctx context.Context) error {
	if a.Pause == nil {
		if !a.clock.unchecked {
			return nil
		}
		return a.step(ctx, collective.StageValidate, a.validate)
	}
	if err := a.pause(ctx, Transferred); err != nil || a.Options.Data.Validate < 0 {
		return err
	}
	// The verdict waits until it has been shown.
	var verdict error
	err := a.step(ctx, collective.StageValidate, func(ctx context.Context) error {
		verdict = a.validate(ctx)
		return nil
	})
	if err != nil {
		return err
	}
	if err := a.pause(ctx, Validated); err != nil {
		return err
	}
	return a.step(ctx, collective.StageValidate, func(context.Context) error { return verdict })
}

func (a *attempt) pause(ctx context.Context, moment Moment) error {
	if a.Pause == nil {
		return nil
	}
	pause := Pause{Moment: moment}
	for _, b := range a.buffers {
		if b.owned && !b.flag {
			pause.Buffers = append(pause.Buffers, b.Buffer)
		}
	}
	return a.group.Step(ctx, collective.StagePause, func(ctx context.Context) error { return a.Pause(ctx, pause) })
}

// release ends all use of memory on every rank before any is freed. Buffers are kept only after a clean run.
func (a *attempt) release(ctx context.Context, clean bool) error {
	step := func(work func() error) error {
		return a.group.Step(ctx, collective.StageRelease, func(ctx context.Context) error { return a.releasing(ctx, work) })
	}
	unused := step(func() error {
		var releases []func() error
		for _, e := range slices.Backward(a.executors) {
			releases = append(releases, e.Close)
		}
		for _, b := range a.buffers {
			if b.borrowed != nil {
				releases = append(releases, b.borrowed.Free)
			}
		}
		return releaseAll(append(releases, a.lender.Close))
	})
	freed := step(func() error {
		var releases []func() error
		for _, b := range a.buffers {
			switch {
			case b.memory == nil:
			case clean && unused == nil && b.sharing == topology.NoSharing:
				releases = append(releases, func() error { return a.allocator.Return(b.memory) })
			default:
				releases = append(releases, b.memory.Free)
			}
		}
		return releaseAll(releases)
	})
	if unused != nil {
		return unused
	}
	return freed
}

// releaseAll goes on after a failure or a panic, and returns the first.
func releaseAll(releases []func() error) (first error) {
	for _, release := range releases {
		if err := guard.Recover(release); first == nil {
			first = err
		}
	}
	return first
}
