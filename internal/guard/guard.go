// Package guard puts an end to calls that may never return.
//
// Every fallible call into a driver, a library or the kernel goes through a Guard. It names the call in errors,
// notices when one is overdue, and lets the caller abandon the thread that is stuck in it.
package guard

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// slowestByteTime is 1 MB/s: no healthy device moves data more slowly.
	slowestByteTime = time.Microsecond
	// longestAllowance keeps the arithmetic on an absurd amount of queued work from overflowing.
	longestAllowance = 365 * 24 * time.Hour
	checkInterval    = 100 * time.Millisecond
	// cancelGrace is how long cancelled work may take to notice before it is abandoned.
	cancelGrace = time.Second
)

// ErrAbandoned marks work that was left running. Nothing that it may still touch can be freed.
var ErrAbandoned = errors.New("abandoned")

// Error is the failure of a named call.
type Error struct {
	Call string
	Err  error
}

func (e *Error) Error() string { return e.Call + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// CallName lets the collective layer carry the call in its status.
func (e *Error) CallName() string { return e.Call }

// Interceptor is asked before each call. A call that it refuses is not made, unless it releases something.
type Interceptor func(call string) error

// Guard watches the calls of one rank. A nil Guard makes calls without watching them.
type Guard struct {
	timeout   time.Duration
	intercept Interceptor

	mu        sync.Mutex
	pending   []pendingCall // a slot is free while its name is empty
	free      []int
	abandoned error
}

type pendingCall struct {
	name      string
	start     time.Time
	allowance time.Duration
}

// New returns a guard that allows each call the timeout. The interceptor may be nil.
func New(timeout time.Duration, intercept Interceptor) *Guard {
	return &Guard{timeout: timeout, intercept: intercept}
}

type contextKey struct{}

// With returns a context that carries the guard to whatever is opened under it.
func With(ctx context.Context, g *Guard) context.Context {
	return context.WithValue(ctx, contextKey{}, g)
}

// From returns the context's guard, or nil.
func From(ctx context.Context) *Guard {
	g, _ := ctx.Value(contextKey{}).(*Guard)
	return g
}

// Call makes a call that should return within the timeout, and wraps its failure or panic in an Error.
func (g *Guard) Call(name string, call func() error) error { return g.Wait(name, 0, call) }

// Wait is Call for one that also has to move, clear or wait for some bytes.
func (g *Guard) Wait(name string, bytes int64, call func() error) error {
	if err := g.ask(name); err != nil {
		return err
	}
	return g.watch(name, bytes, call)
}

// Release is Wait for a call that gives something back, and so is made whatever the interceptor says.
func (g *Guard) Release(name string, bytes int64, call func() error) error {
	if err := g.watch(name, bytes, call); err != nil {
		return err
	}
	return g.ask(name)
}

// Allowance is how long a wait for that many bytes may take under a timeout.
func Allowance(timeout time.Duration, bytes int64) time.Duration {
	return timeout + time.Duration(min(bytes, int64(longestAllowance/slowestByteTime)))*slowestByteTime
}

func (g *Guard) ask(name string) error {
	if g == nil || g.intercept == nil {
		return nil
	}
	return named(name, Recover(func() error { return g.intercept(name) }))
}

func (g *Guard) watch(name string, bytes int64, call func() error) error {
	if g != nil {
		defer g.leave(g.enter(pendingCall{name, time.Now(), Allowance(g.timeout, bytes)}))
	}
	return named(name, Recover(call))
}

func named(call string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{call, err}
}

func (g *Guard) enter(call pendingCall) (slot int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.free) == 0 {
		g.pending = append(g.pending, call)
		return len(g.pending) - 1
	}
	slot, g.free = g.free[len(g.free)-1], g.free[:len(g.free)-1]
	g.pending[slot] = call
	return slot
}

func (g *Guard) leave(slot int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pending[slot].name = ""
	g.free = append(g.free, slot)
}

// Abandoned returns why work was left running, or nil if none was.
func (g *Guard) Abandoned() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.abandoned
}

// Await waits for work on other threads to signal done. It gives up, with ErrAbandoned, when a call
// is overdue, or when one is still going a moment after the context has ended.
func (g *Guard) Await(ctx context.Context, done <-chan struct{}) error {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	var cancelledFor time.Duration
	for {
		select {
		case <-done:
			return nil
		case <-ticker.C:
		}
		if ctx.Err() != nil {
			cancelledFor += checkInterval
		}
		var cause error
		if cancelledFor > cancelGrace {
			cause = context.Cause(ctx)
		}
		if err := g.giveUp(cause); err != nil {
			return err
		}
	}
}

// giveUp abandons an overdue call or, given a cause, any call.
func (g *Guard) giveUp(cause error) error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, call := range g.pending {
		switch {
		case call.name == "" || g.abandoned != nil:
		case time.Since(call.start) > call.allowance:
			g.abandoned = &Error{call.name, fmt.Errorf("%w after no answer in %v (TB_TIMEOUT)", ErrAbandoned, call.allowance.Round(checkInterval))}
		case cause != nil:
			g.abandoned = &Error{call.name, fmt.Errorf("%w: %w", ErrAbandoned, cause)}
		}
	}
	return g.abandoned
}

// Run does work on another goroutine and awaits it. A panic comes back as an error.
func (g *Guard) Run(ctx context.Context, work func() error) error {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = Recover(work)
	}()
	if stuck := g.Await(ctx, done); stuck != nil {
		return stuck
	}
	return err
}

// Each does n pieces of work at once, and returns the error or panic of each.
func Each(n int, work func(i int) error) []error {
	failures := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { failures[i] = Recover(func() error { return work(i) }) })
	}
	group.Wait()
	return failures
}

// Recover calls work and turns a panic into an error.
func Recover(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return work()
}
