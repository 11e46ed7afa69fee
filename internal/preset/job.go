package preset

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/transfer"
)

// A job is a program whose variables have been read.
type job struct {
	setup   *Setup
	program Program
	perHost bool
}

// newLanes returns a lane for each host if the program knows one host, and else one for all. They print nothing yet.
func (j *job) newLanes() []*lane {
	s := j.setup
	groups := [][]int{upTo(len(s.Cluster))}
	if j.perHost {
		groups = slices.Collect(slices.Chunk(groups[0], 1))
	}
	lanes := make([]*lane, len(groups))
	for i, ranks := range groups {
		lanes[i] = &lane{Bench: &Bench{
			Cluster: s.Cluster, Ranks: ranks, Options: s.Options, Display: s.Display, Bytes: s.Bytes, BytesGiven: s.BytesGiven,
			Out: io.Discard, keepGoing: s.KeepGoing, interlude: func() {},
		}}
	}
	return lanes
}

// performance is a job on the real hardware.
type performance struct {
	*Setup
	lanes    []*lane
	progress progress

	tests int
}

// shownFailures is the most failed transfers that get a line each between two tables.
const shownFailures = 32

func (j *job) perform(ctx context.Context) error {
	plan := j.rehearse(nil)
	p := performance{Setup: j.setup, lanes: j.newLanes(), progress: progress{out: j.setup.Err, terminal: j.setup.Terminal, plan: plan}}
	for i, l := range p.lanes {
		l.err, l.Out, l.writesFiles = plan.lanes[i].err, p.Out, p.Group.Rank() == 0
		l.interlude = func() { p.show(l) }
		if len(p.lanes) > 1 {
			l.Out = &bytes.Buffer{}
		}
	}
	err := drive(p.lanes, j.program, func(r round) error { return p.play(ctx, r) })
	for _, l := range p.lanes {
		if err != nil && len(p.lanes) == 1 {
			l.Printf("\n") // the error must not follow half a row
		}
		p.show(l)
	}
	if err != nil {
		return err
	}
	if p.tests > 0 {
		p.WarnOfSharedHosts()
	}
	for _, l := range p.lanes {
		if err := p.Record(ctx, l.records...); err != nil {
			return err
		}
	}
	return joinErrors(p.lanes)
}

func (p *performance) play(ctx context.Context, r round) error {
	test := r.test()
	// One host's failure must not cost the others their figures. The session then fails the run at its end.
	p.KeepGoing = len(p.lanes) > 1 || r[0].keepGoing || r[0].tolerant
	if err := p.Flush(ctx); err != nil { // now, and not over the bar
		return err
	}
	erase := p.progress.draw()
	result, err := p.Run(ctx, test)
	erase()
	if err != nil {
		return err
	}
	now, err := sharedClock(ctx, p.Group)
	if err != nil {
		return err
	}
	p.tests++
	p.progress.advance(estimateTime(&test, p.Cluster), now.Sub(p.started))
	r[0].warnings = append(r[0].warnings, result.Warnings...)
	for i, share := range r.shares(result) {
		r[i].elapsed = now.Sub(p.started)
		r[i].resume(share, p.noteFailures(r[i], share))
	}
	return nil
}

// noteFailures keeps the failures of a lane that goes on, and returns the first for one that does not or cannot.
func (p *performance) noteFailures(l *lane, result *transfer.Result) error {
	for i := range result.Transfers {
		r := &result.Transfers[i]
		if r.Failure == nil {
			continue
		}
		message := fmt.Sprintf("test %d (%s): %s", p.tests, r.Transfer.Format(l.ranked()), r.Failure.Message)
		if !l.keepGoing && !l.tolerant || r.Failure.Stuck && len(l.Ranks) == 1 {
			return errors.New(message)
		}
		l.failures = append(l.failures, message)
	}
	return nil
}

// show prints what a lane has held back: with several hosts its text, and then its messages.
func (p *performance) show(l *lane) {
	if text, held := l.Out.(*bytes.Buffer); held && text.Len() > 0 {
		fmt.Fprintf(p.Out, "[Rank %d: %s]\n%s\n\n", l.rank(), l.host().Name, bytes.TrimRight(text.Bytes(), "\n"))
		text.Reset()
	}
	for _, warning := range l.warnings {
		p.Warn(warning)
	}
	for _, message := range l.failures[:min(len(l.failures), shownFailures)] {
		report.Error(p.Out, message)
	}
	if more := len(l.failures) - shownFailures; more > 0 {
		report.Error(p.Out, fmt.Sprintf("and %d more, which --json records", more))
	}
	l.warnings, l.failures = nil, nil
}

// joinErrors is how the lanes ended. Hosts that ended alike share a line, and the job is unfit only if every host is.
func joinErrors(lanes []*lane) error {
	var messages []string
	hosts := map[string][]string{}
	unfit := true
	for _, l := range lanes {
		unfit = unfit && errors.Is(l.err, session.ErrUnfit)
		if l.err == nil {
			continue
		}
		message := l.err.Error()
		if hosts[message] == nil {
			messages = append(messages, message)
		}
		hosts[message] = append(hosts[message], l.describeRank(l.rank()))
	}
	if len(messages) == 0 || len(hosts[messages[0]]) == len(lanes) {
		return lanes[0].err
	}
	for i, message := range messages {
		messages[i] = strings.Join(hosts[message], ", ") + ": " + message
	}
	if unfit {
		return session.Unfit("%s", strings.Join(messages, "\n"))
	}
	return errors.New(strings.Join(messages, "\n"))
}
