package preset

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"transferbench/internal/session"
	"transferbench/internal/words"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

// A sweep can have more tests than could ever run, so a rehearsal stops after this much.
const (
	rehearsedTests     = 1 << 15
	rehearsedTransfers = 1 << 21
)

// A plan is what a rehearsal found out.
type plan struct {
	// lanes have an error if they cannot run.
	lanes            []*lane
	tests, transfers int
	time             time.Duration
	// open is set if there is more than was counted.
	open bool
}

// rehearse runs the program without hardware or output. visit, if set, is shown each test.
func (j *job) rehearse(visit func(*coordinator.Test)) plan {
	p := plan{lanes: j.newLanes()}
	runnable := map[*lane]bool{}
	err := drive(p.lanes, j.program, func(r round) error {
		if p.tests >= rehearsedTests || p.transfers >= rehearsedTransfers {
			return errAbandoned
		}
		test := r.test()
		p.tests, p.transfers, p.time = p.tests+1, p.transfers+len(test.Transfers), p.time+estimateTime(&test, j.setup.Cluster)
		if visit != nil {
			visit(&test)
		}
		for _, l := range r {
			possible := l.countPossible()
			runnable[l] = runnable[l] || possible > 0
			if possible < len(l.wanted.Transfers) && !l.keepGoing {
				l.resume(nil, l.refusal())
			} else {
				l.resume(pretend(l.wanted.Transfers), nil)
			}
			l.warnings = nil
		}
		return nil
	})
	p.open = err != nil
	for _, l := range p.lanes {
		if l.err == nil && !runnable[l] && l.wanted == nil {
			l.err = l.refusal()
		}
	}
	return p
}

func (l *lane) countPossible() int {
	possible := 0
	// Backwards, so that the reason that stays is the first.
	for i := len(l.wanted.Transfers) - 1; i >= 0; i-- {
		if l.can(&l.wanted.Options, l.wanted.Transfers[i]) {
			possible++
		}
	}
	return possible
}

func (l *lane) refusal() error {
	return session.Unfit("this preset cannot run here: %w", cmp.Or(l.impossible, errors.New("its variables leave nothing to measure")))
}

// pretend returns the result of hardware on which everything is faster than any limit. It is never shown.
func pretend(transfers []transfer.Transfer) *transfer.Result {
	result := &transfer.Result{Iterations: 1, Transfers: make([]transfer.TransferResult, len(transfers))}
	samples := []float64{1e-9}
	for i, t := range transfers {
		result.Transfers[i] = transfer.TransferResult{Transfer: t, Timing: transfer.Timing{Bytes: t.Bytes, MeanNs: samples[0], SamplesNs: samples}}
		if t.PingPong != nil {
			result.Transfers[i].Latency = &transfer.Latency{}
		}
	}
	return result
}

// list prints each test as a line of a configuration file, and what they would take.
func (j *job) list() error {
	s := j.setup
	if err := joinErrors(j.rehearse(nil).lanes); err != nil {
		return err
	}
	fmt.Fprintf(s.Out, "Tests to be executed (dry-run):\n%s\n", strings.Repeat("=", 80))
	var need footprint
	var number int
	p := j.rehearse(func(test *coordinator.Test) {
		number++
		title := append([]string{fmt.Sprint("# Test ", number)}, test.Options.Changes(&s.Options)...)
		fmt.Fprintf(s.Out, "%s\n%s\n", strings.Join(title, " "), transfer.FormatLine(test.Transfers))
		need = need.max(estimateMemory(test))
	})
	count, duration := fmt.Sprintf("%d test(s)", p.tests), "roughly "+formatDuration(p.time)
	if p.open {
		count = "more tests follow; the first " + count
	}
	if s.Options.Iterations == 0 || s.Options.SubIterations == 0 {
		duration = "until interrupted"
	}
	fmt.Fprintf(s.Out, "Total : %s, %d transfer(s)\nTime  : %s\nMemory: up to %s on one GPU and %s on one host\n",
		count, p.transfers, duration, words.Amount(need.gpu), words.Amount(need.host))
	return nil
}
