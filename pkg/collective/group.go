package collective

import (
	"context"
	"errors"
	"sync/atomic"

	"transferbench/internal/guard"
)

// Group is one rank's view of all the ranks. All must make the same steps in the same order, one at a time.
type Group struct {
	self member
	size int
	mode Mode
	// A lone rank has neither a transport nor a monitor.
	transport transport
	monitor   *monitor

	stepping  atomic.Bool
	exchanges uint64
	ended     error
}

func newGroup(config Config, t transport, m *monitor) *Group {
	return &Group{self: config.self(), size: config.Size, mode: config.Mode, transport: t, monitor: m}
}

// Rank is this rank's number, from 0.
func (g *Group) Rank() int { return g.self.rank }

// Size is the number of ranks.
func (g *Group) Size() int { return g.size }

// Mode is how the ranks reach each other.
func (g *Group) Mode() Mode { return g.mode }

// Host is the name of this rank's machine.
func (g *Group) Host() string { return g.self.host }

// Exchanges counts the steps so far, of every kind.
func (g *Group) Exchanges() int { return int(g.exchanges) }

// Err returns the error that ended the group, or nil while it is usable.
// Later steps still run their closures, so that each rank can clean up, but exchange nothing and return this error.
func (g *Group) Err() error { return g.ended }

// Step runs work on the caller's goroutine, waits for all ranks to do likewise, and returns the same error on each.
// A nil work makes it a barrier.
//
// The context that work gets lasts for this step only, and is cancelled if a peer fails, is interrupted or is lost.
// If ctx has already ended then work is skipped, and all ranks learn that this one was interrupted.
func (g *Group) Step(ctx context.Context, stage Stage, work func(context.Context) error) error {
	_, err := g.exchange(ctx, stage, opStep, new(uint64), work)
	return err
}

var errNested = errors.New("collective steps cannot nest or overlap")

// exchange runs work and shares its outcome. The word, which work may set, goes with the ballot.
func (g *Group) exchange(ctx context.Context, stage Stage, op operation, word *uint64, work func(context.Context) error) (tally ballot, err error) {
	if g.stepping.Swap(true) {
		return tally, errNested
	}
	defer g.stepping.Store(false)
	if g.ended != nil {
		_ = attempt(ctx, ctx, work) // the first cause stands
		return tally, g.ended
	}
	g.exchanges++
	here := position{g.exchanges, stage, op}
	failure := g.perform(ctx, here, work)
	if g.transport == nil {
		if failure != nil {
			return tally, &Error{g.self.capture(stage, failure), failure}
		}
		return tally, nil
	}
	defer g.monitor.finish()
	if tally, err = g.transport.reduce(newBallot(here, *word, failure != nil)); err != nil {
		return tally, g.end(err)
	}
	if !tally.clean() {
		return tally, g.findCause(ctx, here, failure)
	}
	return tally, nil
}

// perform runs work where the monitor can cancel it.
func (g *Group) perform(ctx context.Context, here position, work func(context.Context) error) error {
	if g.monitor == nil {
		return attempt(ctx, ctx, work)
	}
	workCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	g.monitor.begin(ctx, here, cancel)
	failure := attempt(ctx, workCtx, work)
	if failure == nil {
		return nil
	}
	if errors.Is(context.Cause(workCtx), errPeerFailed) {
		return consequence{failure}
	}
	g.monitor.fail()
	return failure
}

// attempt runs work, unless ctx has ended. Whatever goes wrong once it has is put down to the interrupt.
func attempt(ctx, workCtx context.Context, work func(context.Context) error) error {
	if ctx.Err() != nil {
		return interruption(ctx)
	}
	if work == nil {
		return nil
	}
	err := guard.Recover(func() error { return work(workCtx) })
	if err != nil && ctx.Err() != nil {
		return interruption(ctx)
	}
	return err
}

// end ends the group over a failure of the transport, unless the monitor has already ended it for a better reason.
func (g *Group) end(err error) error {
	g.monitor.abandon(err)
	g.ended = g.monitor.err()
	return g.ended
}
