package collective

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Severity is the kind of an outcome. When ranks fail at once, the highest severity is the cause, then the lowest rank.
type Severity uint8

const (
	// OK is success.
	OK Severity = iota
	// Cancelled is work that failed only after it was told of a peer's failure.
	Cancelled
	// Unsupported is work that cannot be done here: an error that matches errors.ErrUnsupported.
	Unsupported
	// Failed is any other error, or a panic.
	Failed
	// Interrupted is a rank whose context ended, or whose work returned an Interrupt.
	Interrupted
	// Lost is a rank that died, fell silent or never joined.
	Lost
)

// Status is one rank's outcome as it travels to the others: plain data of a fixed size.
// Its texts are padded with zeros, and cut short if need be.
type Status struct {
	Severity Severity
	Stage    Stage
	Rank     int32
	// Code is the signal of an interrupt, or else the errno of a failure, or 0.
	Code int32
	Host [64]byte
	Call [64]byte
	Text [2048]byte
}

// HostName is the host of the rank.
func (s *Status) HostName() string { return unpad(s.Host[:]) }

// CallName is the call that failed, if the error had a CallName method.
func (s *Status) CallName() string { return unpad(s.Call[:]) }

// Message is the text of the error, without its rank, host and stage.
func (s *Status) Message() string { return unpad(s.Text[:]) }

// member identifies a rank in messages.
type member struct {
	rank int
	host string
}

func (m member) status(severity Severity, stage Stage, text string) Status {
	s := Status{Severity: severity, Stage: stage, Rank: int32(m.rank)}
	pad(s.Host[:], m.host)
	pad(s.Text[:], text)
	return s
}

// capture describes an error of this member. One that was shared before keeps its origin.
func (m member) capture(stage Stage, err error) Status {
	if shared, ok := errors.AsType[*Error](err); ok {
		return shared.Status
	}
	s := m.status(Failed, stage, err.Error())
	var named interface{ CallName() string }
	if errors.As(err, &named) {
		pad(s.Call[:], named.CallName())
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		s.Code = int32(errno)
	}
	if interrupt, ok := errors.AsType[Interrupt](err); ok {
		s.Severity, s.Code = Interrupted, int32(interrupt.Signal)
	} else if errors.Is(err, errors.ErrUnsupported) {
		s.Severity = Unsupported
	}
	return s
}

func pad(field []byte, text string) {
	const ellipsis = "..."
	if len(text) > len(field) {
		text = strings.ToValidUTF8(text[:len(field)-len(ellipsis)], "") + ellipsis
	}
	copy(field, text)
}

func unpad(field []byte) string { return string(bytes.TrimRight(field, "\x00")) }

// ErrLost matches the error of a group that lost a rank.
var ErrLost = errors.New("a rank was lost")

// Interrupt is the error of a rank that was told to stop. Make it the cause of the context's cancellation, or return
// it from a closure, and every rank learns the signal. A context that ends for another cause gives signal 0.
type Interrupt struct{ Signal syscall.Signal }

func (i Interrupt) Error() string {
	if i.Signal == 0 {
		return "interrupted"
	}
	return "interrupted by " + unix.SignalName(i.Signal)
}

// Is makes an Interrupt match context.Canceled.
func (Interrupt) Is(target error) bool { return target == context.Canceled }

// interruption explains why a context ended.
func interruption(ctx context.Context) error {
	cause := context.Cause(ctx)
	if _, ok := errors.AsType[Interrupt](cause); ok {
		return cause
	}
	return fmt.Errorf("%w: %w", Interrupt{}, cause)
}

// Error is a failure that all ranks share.
//
// If every rank failed with the same words, as a lone rank always does, then it reads as that error and wraps it.
// Otherwise it names the rank, host and stage, and wraps only what Status carries, even on the rank that failed,
// so that errors.Is and errors.As cannot send ranks different ways.
type Error struct {
	Status
	unanimous error
}

func (e *Error) Error() string {
	if e.unanimous != nil {
		return e.unanimous.Error()
	}
	origin := fmt.Sprintf("rank %d", e.Rank)
	if host := e.HostName(); host != "" {
		origin += " (" + host + ")"
	}
	return fmt.Sprintf("%s: %v: %s", origin, e.Stage, e.Message())
}

func (e *Error) Unwrap() error {
	switch {
	case e.unanimous != nil:
		return e.unanimous
	case e.Severity == Lost:
		return ErrLost
	case e.Severity == Interrupted:
		return Interrupt{syscall.Signal(e.Code)}
	case e.Severity == Unsupported:
		return errors.ErrUnsupported
	case e.Code != 0:
		return syscall.Errno(e.Code)
	}
	return nil
}
