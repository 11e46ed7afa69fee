package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"syscall"
	"time"

	"transferbench/pkg/collective"
)

const (
	// loginsPerHost stays under sshd's MaxStartups, beyond which it drops connections at random.
	loginsPerHost = 8
	// failureGrace lets ranks end by themselves, with the cause, after one has failed.
	failureGrace = 2 * time.Second
)

// Run starts all ranks and returns the job's exit status, which is rank 0's unless only another rank failed.
// Rank 0's standard output goes to stdout, and everything else to stderr after the rank's name.
// The error names ranks whose failure rank 0 cannot have explained.
func (j Job) Run(ctx context.Context, stdout, stderr io.Writer) (int, error) {
	p, err := j.plan(ctx)
	if err != nil {
		return 1, err
	}
	job, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	// The job ends by itself after an interrupt, a failure or rank 0's exit. Hanging up is for the ranks that do not.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(collective.DefaultTimeout, hangUp) })()
	outcomes := p.start(ctx, job, stdout, log.New(stderr, "", 0))
	var unforced []outcome
	for range p.Hosts {
		o := <-outcomes
		if job.Err() == nil {
			unforced = append(unforced, o)
		}
		switch {
		case o.err != nil || o.status != 0:
			time.AfterFunc(failureGrace, hangUp)
		case o.rank == 0:
			time.AfterFunc(p.timeout, hangUp)
		}
	}
	return p.verdict(ctx, unforced)
}

func (p plan) start(ctx, job context.Context, stdout io.Writer, shared *log.Logger) <-chan outcome {
	outcomes := make(chan outcome)
	turns := map[string]chan struct{}{}
	for rank, host := range p.Hosts {
		if turns[host] == nil {
			turns[host] = make(chan struct{}, loginsPerHost)
		}
		r := remote{plan: p, rank: rank, stdout: stdout, turns: turns[host]}
		r.say = func(text string) { shared.Printf("%s: %s", p.name(rank), text) }
		go func() { outcomes <- r.run(ctx, job) }()
	}
	return outcomes
}

func (p plan) name(rank int) string { return fmt.Sprintf("rank %d (%s)", rank, p.Hosts[rank]) }

// verdict judges the ranks that ended before the launcher hung up. What the others did is a consequence.
func (p plan) verdict(ctx context.Context, outcomes []outcome) (int, error) {
	slices.SortFunc(outcomes, func(a, b outcome) int { return a.rank - b.rank })
	status := 0
	if len(outcomes) > 0 && outcomes[0].rank == 0 && outcomes[0].err == nil {
		status = outcomes[0].status
	}
	var failures []error
	for _, o := range outcomes {
		switch {
		case o.err != nil:
			failures = append(failures, fmt.Errorf("%s %w", p.name(o.rank), o.err))
		case o.status != 0 && o.status != status:
			failures = append(failures, fmt.Errorf("%s ended with status %d", p.name(o.rank), o.status))
		}
	}
	if stopped := len(p.Hosts) - len(outcomes); stopped > 0 && status == 0 && failures == nil {
		failures = append(failures, fmt.Errorf("%d of the ranks did not end and had to be stopped", stopped))
	}
	switch {
	case ctx.Err() != nil && (status > signalStatus || failures != nil):
		status = signalStatus + int(signalOf(ctx))
	case status == 0 && failures != nil:
		status = 1
	}
	return status, errors.Join(failures...)
}

// signalOf is the signal that ended a context, or else a hang-up.
func signalOf(ctx context.Context) syscall.Signal {
	if interrupt, ok := errors.AsType[collective.Interrupt](context.Cause(ctx)); ok && interrupt.Signal != 0 {
		return interrupt.Signal
	}
	return syscall.SIGHUP
}
