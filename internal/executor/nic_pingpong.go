package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/pkg/nic"
)

// nicPingPongs is one NIC's end of some ping-pongs, each with a line and a thread of its own.
type nicPingPongs struct {
	nicSide
	players []*nicPlayer
}

type nicPlayer struct {
	nic.Line
	job *Job
	// source is zero, and is added to each flag so that it has to be read.
	source        *byte
	slots, stride int64
	// flags counts the laps of all iterations, and laps has the times of the latest.
	flags int64
	laps  []time.Duration
}

// newNICPingPong prepares the timing or the answering end of round trips over a NIC. The executor is a Connector.
func newNICPingPong(ctx context.Context, setup *Setup) (Executor, error) {
	e := &nicPingPongs{nicSide: nicSide{setup}}
	options := &e.Options.PingPong
	var failures []error
	for i := range e.Jobs {
		job := &e.Jobs[i]
		line, err := nic.OpenLine(ctx, e.settings(), job.End.Inbox, options.FlagBytes, e.sameHost(job))
		if err != nil {
			failures = append(failures, e.blame(ctx, job, err))
			continue
		}
		e.players = append(e.players, &nicPlayer{
			Line: line, job: job, source: &host.View(job.End.Source, 1)[0], slots: options.Slots(), stride: options.Stride,
			laps: slices.Repeat([]time.Duration{1}, job.PingPong.Laps), // Written now, to keep page faults out of the laps.
		})
	}
	if len(failures) > 0 {
		return nil, errors.Join(append(failures, e.Close())...)
	}
	e.warnOfLoopback()
	return e, nil
}

func (e *nicPingPongs) Offers() []Offer {
	return e.offers(func(job int) []byte { return e.players[job].Address() })
}

func (e *nicPingPongs) Connect(ctx context.Context, peer func(transferIndex int) []byte) error {
	failures := guard.Each(len(e.players), func(i int) error { return e.players[i].Connect(ctx, peer(e.players[i].job.Index)) })
	for i, p := range e.players {
		failures[i] = e.blame(ctx, p.job, failures[i])
	}
	return errors.Join(failures...)
}

func (e *nicPingPongs) Tasks() []host.Task {
	tasks := make([]host.Task, len(e.players))
	for i, p := range e.players {
		tasks[i] = e.task(func(ctx context.Context) error { return e.blame(ctx, p.job, p.play(ctx)) })
	}
	return tasks
}

// play runs the timed laps between two others, so that neither end is starting or leaving during any of them.
func (p *nicPlayer) play(ctx context.Context) error {
	if err := p.lap(ctx); err != nil {
		return err
	}
	start := time.Now()
	var previous time.Duration
	for i := range p.laps {
		if err := p.lap(ctx); err != nil {
			return err
		}
		now := time.Since(start)
		p.laps[i], previous = now-previous, now
	}
	return p.lap(ctx)
}

func (p *nicPlayer) lap(ctx context.Context) error {
	offset, flag := p.flags%p.slots*p.stride, byte(1+p.flags/p.slots)
	p.flags++
	if p.job.End.Answers {
		if err := p.Await(ctx, offset, flag); err != nil {
			return err
		}
		return p.Send(ctx, offset, flag+*p.source)
	}
	if err := p.Send(ctx, offset, flag+*p.source); err != nil {
		return err
	}
	return p.Await(ctx, offset, flag)
}

func (e *nicPingPongs) Collect(sample *Sample) error {
	if e.Passive {
		return nil
	}
	for i, p := range e.players {
		sample.Laps[i], sample.Jobs[i] = p.laps, 0
		for _, lap := range p.laps {
			sample.Jobs[i] += lap
		}
	}
	return nil
}

func (e *nicPingPongs) Close() error {
	var failures []error
	for _, p := range e.players {
		failures = append(failures, p.Close())
	}
	return errors.Join(failures...)
}
