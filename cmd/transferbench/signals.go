package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"transferbench/pkg/collective"
)

const (
	// echoWindow is how soon a signal is taken for an echo of the first: timeout(1) and launchers send to a process and to its group.
	echoWindow = 100 * time.Millisecond
	// stopAllowance ends a process that cannot stop in order, as when nobody reads its output.
	stopAllowance = time.Minute
)

// interruptible returns a context that a signal ends, or the loss of whoever reads standard output.
// A second signal ends the process at once. It is for commands that have to stop in order; the first ends any other.
func interruptible(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	// With a handler a write to a closed pipe or socket is an error instead of death. Ignoring it would pass to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		first := (<-signals).(syscall.Signal)
		cancel(collective.Interrupt{Signal: first})
		os.Exit(statusSignal + int(awaitSecond(signals, first)))
	}()
	go func() {
		if readerLeaves(os.Stdout) {
			cancel(collective.Interrupt{Signal: syscall.SIGPIPE})
		}
	}()
	return ctx
}

func awaitSecond(signals <-chan os.Signal, first syscall.Signal) syscall.Signal {
	start, deadline := time.Now(), time.After(stopAllowance)
	for {
		select {
		case second := <-signals:
			if time.Since(start) > echoWindow {
				return second.(syscall.Signal)
			}
		case <-deadline:
			return first
		}
	}
}

// readerLeaves waits for the far end of a pipe or socket to close. An endless test writes nothing that could fail.
func readerLeaves(out *os.File) bool {
	if info, err := out.Stat(); err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return false
	}
	for {
		// Errors and hang-ups are reported without being asked for.
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(out.Fd())}}, -1); !errors.Is(err, unix.EINTR) {
			return err == nil
		}
	}
}

// standardOutput turns a write to a closed pipe into the interrupt that it would have been.
// After any other failure it moves to standard error, so that the failure can be reported.
type standardOutput struct{ failed atomic.Bool }

func (o *standardOutput) Write(data []byte) (int, error) {
	if o.failed.Load() {
		return os.Stderr.Write(data)
	}
	n, err := os.Stdout.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		return n, collective.Interrupt{Signal: syscall.SIGPIPE}
	}
	o.failed.Store(err != nil)
	return n, err
}
