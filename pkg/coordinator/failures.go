package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"transferbench/internal/executor"
	"transferbench/internal/guard"
	"transferbench/internal/memory"
	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

// errRetry ends an attempt on every rank after more of its transfers were marked as failed.
var errRetry = errors.New("some transfers failed")

// blame is a failure of one transfer, as it travels to the other ranks.
type blame struct {
	Transfer int
	Message  string
	Stuck    bool
}

// step is a collective step of watched work.
func (a *attempt) step(ctx context.Context, stage collective.Stage, work func(context.Context) error) error {
	return a.exchange(ctx, stage, func(ctx context.Context) error {
		// Without a driver to get stuck in, the hop to another goroutine would only double the cost of a small test.
		if a.runtime == nil && !a.connects && a.guard.Abandoned() == nil {
			return guard.Recover(func() error { return work(guard.With(ctx, a.guard)) })
		}
		return a.watched(ctx, work)
	})
}

// exchange is a collective step in which, with KeepGoing, failures of transfers are data.
func (a *attempt) exchange(ctx context.Context, stage collective.Stage, work func(context.Context) error) error {
	if !a.KeepGoing {
		return a.group.Step(ctx, stage, func(ctx context.Context) error { return a.firstCause(work(ctx)) })
	}
	blames, err := collective.Gather(ctx, a.group, stage, func(ctx context.Context) ([]blame, error) {
		err := work(ctx)
		if ctx.Err() != nil {
			return nil, err
		}
		return a.assign(err)
	})
	if err != nil {
		return err
	}
	for rank, ofRank := range blames {
		for _, b := range ofRank {
			if a.failed[b.Transfer] == nil {
				a.failed[b.Transfer] = &transfer.Failure{Rank: rank, Stage: stage.String(), Message: b.Message, Stuck: b.Stuck}
				err = errRetry
			}
		}
	}
	return err
}

// share gives every rank a value that an earlier step has made.
func share[T any](ctx context.Context, a *attempt, stage collective.Stage, value T) ([]T, error) {
	return collective.Gather(ctx, a.group, stage, func(context.Context) (T, error) { return value, nil })
}

// leaves takes apart what errors.Join put together.
func leaves(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, leaves(part)...)
	}
	return all
}

// firstCause picks one of several failures, and spells out the transfer that it concerns.
func (a *attempt) firstCause(err error) error {
	if err == nil {
		return nil
	}
	var job *executor.JobError
	if !errors.As(err, &job) {
		return err
	}
	for _, leaf := range leaves(err)[1:] {
		a.log("also: %v", leaf)
	}
	return fmt.Errorf("%s: %w", a.describe(job.Index), job.Err)
}

func (a *attempt) describe(index int) string {
	return fmt.Sprintf("transfer %d (%s)", index, a.Transfers[index].Format(len(a.cluster) > 1))
}

// assign lays a failure on the transfers that it concerns. One that names none falls on all that use this rank,
// or the GPU that it names. If there are none, it is nobody's but the test's.
func (a *attempt) assign(err error) ([]blame, error) {
	if err == nil {
		return nil, nil
	}
	var blames []blame
	stuck := a.guard.Abandoned() != nil
	for _, leaf := range leaves(err) {
		if job := (*executor.JobError)(nil); errors.As(leaf, &job) {
			blames = append(blames, blame{job.Index, job.Err.Error(), stuck})
		}
	}
	if len(blames) > 0 {
		return blames, nil
	}
	rank := a.group.Rank()
	var full *memory.GPUError
	oneGPU := errors.As(err, &full)
	concerned := func(m transfer.Memory) bool {
		return m.Rank == rank && (!oneGPU || m.Kind.OnGPU() && m.Index == full.Index)
	}
	uses := func(r *transfer.Route) bool {
		return r.Executor.Rank == rank && !oneGPU || slices.ContainsFunc(r.Sources, concerned) || slices.ContainsFunc(r.Destinations, concerned)
	}
	for i := range a.Transfers {
		if slices.ContainsFunc(a.Transfers[i].Routes(), uses) && a.failed[i] == nil {
			blames = append(blames, blame{i, err.Error(), stuck})
		}
	}
	if len(blames) == 0 && !stuck {
		return nil, err
	}
	return blames, nil
}
