package collective

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// errPeerFailed is the cause with which work is cancelled on a peer's account.
var errPeerFailed = fmt.Errorf("another rank has failed: %w", context.Canceled)

// consequence is the failure of work that had been cancelled on a peer's account, and so is not the first cause.
type consequence struct{ error }

// account is what each rank tells rank 0 after a ballot that was not clean.
type account struct {
	Position position
	Status   Status
	// Digest stands for the whole text of the error, which Status may have cut short.
	Digest uint64
}

// ruling is rank 0's answer to the accounts.
type ruling struct {
	Cause                Status
	Unanimous, OutOfStep bool
}

// findCause has rank 0 choose the error that all ranks return.
func (g *Group) findCause(ctx context.Context, here position, failure error) error {
	if ctx.Err() != nil { // perhaps only since the ballot, and then it is why peers were cancelled
		failure = interruption(ctx)
	}
	answer, err := g.consult(encodeFixed(g.account(here, failure)), func(payloads [][]byte) ([]byte, error) {
		accounts := make([]account, len(payloads))
		for rank, payload := range payloads {
			if err := decodeFixed(payload, &accounts[rank]); err != nil {
				return nil, err
			}
		}
		return encodeFixed(rule(accounts)), nil
	})
	if err != nil {
		return g.end(err)
	}
	var r ruling
	if err := decodeFixed(answer, &r); err != nil {
		return g.end(err)
	}
	shared := &Error{Status: r.Cause}
	if r.Unanimous {
		shared.unanimous = failure
	}
	if r.OutOfStep {
		g.ended = shared
	}
	return shared
}

func (g *Group) account(here position, failure error) account {
	if failure == nil {
		return account{Position: here, Status: g.self.status(OK, here.Stage, "")}
	}
	a := account{here, g.self.capture(here.Stage, failure), digestOf(func(add func(string)) { add(failure.Error()) })}
	if _, ok := errors.AsType[consequence](failure); ok {
		a.Status.Severity = Cancelled
	}
	return a
}

// consult sends a payload to rank 0, and returns the answer that rank 0 makes from all of them.
func (g *Group) consult(payload []byte, answer func([][]byte) ([]byte, error)) ([]byte, error) {
	payloads, err := g.transport.collect(payload)
	if err != nil {
		return nil, err
	}
	var reply []byte
	if g.self.rank == 0 {
		if reply, err = answer(payloads); err != nil {
			return nil, err
		}
	}
	return g.transport.broadcast(reply)
}

// rule picks the first cause. A failure explains more than the disorder that follows from it.
func rule(accounts []account) ruling {
	root := accounts[0]
	worst := slices.MaxFunc(accounts, func(a, b account) int { return int(a.Status.Severity) - int(b.Status.Severity) })
	stray := slices.IndexFunc(accounts, func(a account) bool { return a.Position != root.Position })
	if stray < 0 {
		dissent := slices.ContainsFunc(accounts, func(a account) bool {
			return a.Digest != root.Digest || a.Status.Severity != root.Status.Severity
		})
		return ruling{Cause: worst.Status, Unanimous: !dissent}
	}
	if worst.Status.Severity > Cancelled {
		return ruling{Cause: worst.Status, OutOfStep: true}
	}
	a := accounts[stray]
	text := fmt.Sprintf("out of step: it is at %v, and rank 0 at %v", a.Position, root.Position)
	return ruling{Cause: member{stray, a.Status.HostName()}.status(Failed, a.Position.Stage, text), OutOfStep: true}
}
