package collective

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	tickInterval = 100 * time.Millisecond
	beatInterval = 500 * time.Millisecond
)

// errEnded is what a transport returns from a wait that the monitor cut short.
var errEnded = errors.New("the group has ended")

// neighbour is a rank that this one watches. Rank 0 watches all the others, and they watch rank 0.
type neighbour struct {
	member
	// notify sends a frame without blocking, and may drop it if the rank is not reading.
	notify func(frame)
	heard  atomic.Bool
	left   atomic.Bool
	// silence belongs to the monitor's goroutine.
	silence time.Duration
}

// monitor runs apart from the work. It exchanges heartbeats, cancels work when a peer fails,
// and ends the group when one is lost.
type monitor struct {
	self    member
	timeout time.Duration
	// ended is closed once cause is set.
	ended chan struct{}
	// departures is signalled when a neighbour says goodbye.
	departures chan struct{}
	stop       func()

	// sending orders frames to neighbours, so that none follows the goodbye.
	sending sync.Mutex
	leaving bool

	mu         sync.Mutex
	neighbours []*neighbour
	step       watchedStep
	// alarm is the sequence number of the latest step that some rank is known to have failed.
	alarm uint64
	cause *Error
}

// watchedStep is the step in progress, or between steps the position of the last.
type watchedStep struct {
	position
	ctx    context.Context
	cancel context.CancelCauseFunc
	failed bool
	// overdue is set by the first tick that finds this rank failed and still waiting.
	overdue bool
}

func startMonitor(config Config) *monitor {
	m := &monitor{self: config.self(), timeout: config.Timeout, ended: make(chan struct{}), departures: make(chan struct{}, 1)}
	m.stop = every(tickInterval, m.ticker())
	return m
}

// every calls tick on another goroutine until it is stopped.
func every(interval time.Duration, tick func()) (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				tick()
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
}

func (m *monitor) watch(n *neighbour) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.neighbours = append(m.neighbours, n)
}

func (m *monitor) watched() []*neighbour {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.neighbours
}

// begin notes a step, whose work is cancelled at once if a peer has already failed it.
func (m *monitor) begin(ctx context.Context, here position, cancel context.CancelCauseFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.step = watchedStep{position: here, ctx: ctx, cancel: cancel}
	m.cancelIfDoomed()
}

// fail notes that this rank's work has failed.
func (m *monitor) fail() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.step.failed = true
}

func (m *monitor) finish() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.step = watchedStep{position: m.step.position}
}

// cancelIfDoomed needs m.mu.
func (m *monitor) cancelIfDoomed() {
	if m.step.cancel != nil && (m.cause != nil || m.alarm == m.step.Sequence) {
		m.step.cancel(errPeerFailed)
	}
}

func (m *monitor) ticker() func() {
	last, lastBeat := time.Now(), time.Time{}
	return func() {
		now := time.Now()
		if now.Sub(lastBeat) > beatInterval-tickInterval/2 {
			lastBeat = now
			m.beat()
		}
		m.checkOwnStep()
		// Time that this process spent stopped or starved is not the peers' silence.
		m.checkSilence(min(now.Sub(last), 2*tickInterval))
		last = now
	}
}

// checkOwnStep raises the alarm when this rank has failed or been interrupted, and peers are still at work.
// It lets a tick pass first: short work then runs to its end, and the cause does not depend on who was quickest.
func (m *monitor) checkOwnStep() {
	m.mu.Lock()
	step := m.step
	interrupted := step.ctx != nil && step.ctx.Err() != nil
	m.step.overdue = step.failed || interrupted
	m.mu.Unlock()
	switch {
	case !step.overdue:
	case interrupted && step.Stage == StageJoin: // ranks that have not arrived cannot be waited for
		m.abandon(interruption(step.ctx))
	default:
		m.raise(step.Sequence)
	}
}

func (m *monitor) checkSilence(elapsed time.Duration) {
	for _, n := range m.watched() {
		if n.heard.Swap(false) || n.left.Load() {
			n.silence = 0
		} else if n.silence += elapsed; n.silence > m.timeout+beatInterval {
			m.lose(n, fmt.Sprintf("silent for %v (TB_TIMEOUT); it is frozen or cut off", m.timeout))
		}
	}
}

// receive handles any frame but data.
func (m *monitor) receive(from *neighbour, f frame) {
	from.heard.Store(true)
	var alarm uint64
	switch {
	case f.kind == frameBeat && decodeFixed(f.payload, &alarm) == nil:
		m.raise(alarm)
	case f.kind == frameBye:
		from.left.Store(true)
		select {
		case m.departures <- struct{}{}:
		default:
		}
	default:
		var cause Status
		if f.kind != frameEnd || decodeFixed(f.payload, &cause) != nil {
			m.lose(from, errMalformed.Error())
			return
		}
		m.end(cause)
	}
}

// raise cancels the work of a step on every rank. Rank 0 passes it on.
func (m *monitor) raise(sequence uint64) {
	m.mu.Lock()
	news := sequence > m.alarm
	if news {
		m.alarm = sequence
		m.cancelIfDoomed()
	}
	m.mu.Unlock()
	if news {
		m.beat()
	}
}

func (m *monitor) beat() {
	m.mu.Lock()
	alarm := m.alarm
	m.mu.Unlock()
	m.tell(frame{frameBeat, encodeFixed(alarm)})
}

func (m *monitor) tell(f frame) {
	m.sending.Lock()
	defer m.sending.Unlock()
	if m.leaving {
		return
	}
	m.leaving = f.kind == frameBye || f.kind == frameEnd
	for _, n := range m.watched() {
		n.notify(f)
	}
}

func (m *monitor) stage() Stage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.step.Stage
}

// lose ends the group for want of a neighbour, unless that one had said goodbye.
func (m *monitor) lose(n *neighbour, reason string) {
	if !n.left.Load() {
		m.end(n.status(Lost, m.stage(), "lost: "+reason))
	}
}

// abandon ends the group over an error of this rank that no exchange can carry.
func (m *monitor) abandon(err error) { m.end(m.self.capture(m.stage(), err)) }

// end ends the group on every rank that can be reached. The first cause stands.
func (m *monitor) end(cause Status) {
	m.mu.Lock()
	first := m.cause == nil
	if first {
		m.cause = &Error{Status: cause}
		m.cancelIfDoomed()
	}
	m.mu.Unlock()
	if first {
		m.tell(frame{frameEnd, encodeFixed(cause)})
		close(m.ended)
	}
}

// err returns what ended the group, or nil.
func (m *monitor) err() error {
	select {
	case <-m.ended:
		return m.cause
	default:
		return nil
	}
}

// rootKnows reports whether rank 0 can be expected to have this rank's error.
func (m *monitor) rootKnows() bool {
	return m.self.rank == 0 || m.err() == nil || m.cause.Severity != Lost || m.cause.Rank != 0
}

// farewell says goodbye, waits for the neighbours to do the same, and stops the monitor.
// It returns what ended the group, if anything did.
func (m *monitor) farewell() error {
	defer m.stop()
	if m.err() == nil {
		m.tell(frame{kind: frameBye})
	}
	for !m.deserted() && m.err() == nil {
		select {
		case <-m.departures:
		case <-m.ended:
		}
	}
	return m.err()
}

// deserted reports that every neighbour has said goodbye.
func (m *monitor) deserted() bool {
	return !slices.ContainsFunc(m.watched(), func(n *neighbour) bool { return !n.left.Load() })
}
