package collective

import (
	"context"
	"errors"
	"fmt"

	"transferbench/internal/guard"
)

// transport carries exchanges between ranks. All ranks make the same calls in the same order,
// and every wait ends when the monitor ends the group.
type transport interface {
	// reduce merges the ballots of all ranks.
	reduce(b ballot) (ballot, error)
	// collect returns every rank's payload on rank 0, and nothing elsewhere.
	collect(payload []byte) ([][]byte, error)
	// broadcast returns rank 0's payload.
	broadcast(payload []byte) ([]byte, error)
	// close releases the transport after the farewells, or after the group has broken.
	close() error
}

// aborter is a transport that cannot leave a broken group, but can end all its processes.
type aborter interface{ abort(shared bool) }

var errBodyExited = errors.New("its goroutine exited")

// Run joins the group, calls body, and leaves. A last exchange carries body's error or panic to the other ranks,
// wherever they are, so Run returns the same error on all of them.
func Run(ctx context.Context, config Config, body func(context.Context, *Group) error) (err error) {
	config = config.withDefaults()
	g, err := join(ctx, &config)
	if err != nil {
		config.report(err, false)
		return err
	}
	err = errBodyExited // stands if body calls runtime.Goexit
	defer func() { err = g.leave(context.WithoutCancel(ctx), config, err) }()
	return guard.Recover(func() error {
		if err := g.Step(ctx, StageJoin, func(context.Context) error { return config.invalid }); err != nil {
			return err
		}
		return body(ctx, g)
	})
}

// join connects the ranks, and completes the configuration with what only MPI can tell.
func join(ctx context.Context, config *Config) (*Group, error) {
	placedByMPI := config.Mode == ModeMPI && config.Size == 0
	if !placedByMPI && (config.Rank < 0 || config.Rank >= config.Size || config.Size > MaxRanks) {
		return nil, fmt.Errorf("there is no rank %d in a group of %d (the most is %d)", config.Rank, config.Size, MaxRanks)
	}
	switch {
	case config.Size == 1:
		return newGroup(*config, nil, nil), nil
	case config.Mode == ModeMPI:
		return joinMPI(ctx, config)
	case config.Mode == ModeSockets && config.Rank == 0:
		return listen(ctx, *config)
	case config.Mode == ModeSockets:
		return dial(ctx, *config)
	case config.process != nil:
		return config.process.join(*config), nil
	}
	return nil, errors.New("the Config of an in-process rank must come from InProcess")
}

// leave shares the body's outcome, reports the result and lets the other ranks go.
func (g *Group) leave(ctx context.Context, config Config, outcome error) error {
	err := g.lastExchange(ctx, outcome)
	if g.monitor == nil {
		config.report(err, true)
		return err
	}
	config.report(err, g.monitor.rootKnows())
	broken := g.monitor.farewell()
	if err == nil && broken != nil {
		err = broken
		config.report(err, false)
	}
	if job, ok := g.transport.(aborter); ok && broken != nil && config.Report != nil {
		job.abort(g.monitor.rootKnows())
	}
	if closeErr := g.transport.close(); err == nil && closeErr != nil {
		err = closeErr
		config.report(err, false)
	}
	return err
}

// lastExchange returns the body's own error, with whatever it wraps, if all ranks have the same one.
func (g *Group) lastExchange(ctx context.Context, outcome error) error {
	err := g.Step(ctx, StageLeave, func(context.Context) error { return outcome })
	if shared, ok := errors.AsType[*Error](err); ok && shared.unanimous != nil && g.ended == nil {
		return outcome
	}
	return err
}

func (c Config) report(err error, shared bool) {
	if err != nil && c.Report != nil {
		c.Report(err, shared)
	}
}
