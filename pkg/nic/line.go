package nic

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"transferbench/internal/guard"
	"transferbench/pkg/nic/internal/verbs"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

const (
	flagBytes = 1
	// looksPerPoll keeps the completion queue, which is slower to ask than the inbox, out of most of a wait.
	looksPerPoll = 64
)

// Line is one end of a connection that carries one-byte flags both ways, for measuring round trips.
// The ends take turns: a Send is followed by an Await. Neither allocates.
type Line interface {
	// Address is what the other end needs to connect.
	Address() []byte
	// Connect does not wait for the other end to call it.
	Connect(ctx context.Context, peer []byte) error
	// Send puts a flag at an offset of the other end's inbox.
	Send(ctx context.Context, offset int64, flag byte) error
	// Await returns when this end's inbox has the flag at that offset, or fails after the timeout.
	Await(ctx context.Context, offset int64, flag byte) error
	Close() error
}

// OpenLine prepares one end of a line, with an inbox in host memory outside the Go heap. One of the two ends is passive.
func OpenLine(ctx context.Context, settings Settings, inbox uintptr, bytes int64, sameHost bool) (Line, error) {
	flows := []Flow{{Address: inbox, Lanes: []transfer.Span{{Bytes: bytes}}, SameHost: sameHost}}
	if settings.Transport == topology.TCP {
		endpoint := &tcpEndpoint{Settings: settings}
		if err := open(ctx, endpoint, &settings, flows); err != nil {
			return nil, onlyFlow(err)
		}
		return &tcpLine{oneFlow{endpoint}, &endpoint.flows[0].lanes[0]}, nil
	}
	endpoint := &rdmaEndpoint{Settings: settings, line: true}
	if err := open(ctx, endpoint, &settings, flows); err != nil {
		return nil, onlyFlow(err)
	}
	return &rdmaLine{oneFlow: oneFlow{endpoint}, e: endpoint, lane: endpoint.lanes[0], inbox: flows[0].buffer()}, nil
}

// oneFlow is an endpoint with a single flow.
type oneFlow struct{ endpoint Endpoint }

func (f oneFlow) Address() []byte { return f.endpoint.Address(0) }
func (f oneFlow) Close() error    { return f.endpoint.Close() }

func (f oneFlow) Connect(ctx context.Context, peer []byte) error {
	return onlyFlow(f.endpoint.Connect(ctx, [][]byte{peer}))
}

func onlyFlow(err error) error {
	if failures, ok := errors.AsType[FlowErrors](err); ok {
		return failures[0]
	}
	return err
}

// tcpLine sends just the flag: both ends know its offset.
type tcpLine struct {
	oneFlow
	lane *tcpLane
}

func (l *tcpLine) Send(ctx context.Context, _ int64, flag byte) error {
	stream := l.lane.stream.Load()
	if stream == nil {
		return errNotConnected
	}
	stream.signal[0] = flag
	return stream.send(ctx, stream.signal[:])
}

func (l *tcpLine) Await(ctx context.Context, offset int64, flag byte) error {
	stream := l.lane.stream.Load()
	if stream == nil {
		return errNotConnected
	}
	slot := l.lane.data[offset:][:flagBytes]
	if err := stream.receive(ctx, slot); err != nil {
		return err
	}
	if slot[0] != flag {
		return fmt.Errorf("flag %d arrived in place of %d", slot[0], flag)
	}
	return nil
}

// rdmaLine writes each flag inline and spins on its own inbox, as ib_write_lat does.
type rdmaLine struct {
	oneFlow
	e     *rdmaEndpoint
	lane  *rdmaLane
	inbox []byte
	flag  byte
}

func (l *rdmaLine) Send(ctx context.Context, offset int64, flag byte) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	lane, work := l.lane, l.e.batch[:1]
	l.flag = flag
	lane.outstanding++
	work[0] = verbs.Work{
		Request: lane.request(verbs.Write, offset, false),
		Segment: verbs.Segment{Address: uint64(uintptr(unsafe.Pointer(&l.flag))), Bytes: flagBytes},
	}
	work[0].Flags |= verbs.Inline
	if err := lane.Post(work); err != nil {
		return l.e.blame(lane, advise(&guard.Error{Call: "ibv_post_send", Err: err}, driverCure))
	}
	return nil
}

// Await also makes sure that the window has room for the next Send.
func (l *rdmaLine) Await(ctx context.Context, offset int64, flag byte) error {
	var waiting time.Time
	for polls := 1; ; polls++ {
		if err := l.retire(); err != nil {
			return l.e.blame(l.lane, err)
		}
		if l.lane.outstanding < l.lane.flow.window && appears(&l.inbox[offset], flag) {
			return nil
		}
		switch {
		case polls%pollsPerCheck != 0:
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case waiting.IsZero():
			waiting = time.Now()
		case time.Since(waiting) > l.e.Timeout:
			return l.e.blame(l.lane, l.e.silence("no flag", l.e.Timeout))
		}
	}
}

func (l *rdmaLine) retire() error {
	completions, err := l.e.queue.Poll()
	for i := range completions {
		if completions[i].Status != verbs.Success {
			return l.e.explain(&completions[i])
		}
		l.lane.outstanding -= int(completions[i].ID & retiredMask)
	}
	return err
}

// appears watches a byte that a NIC writes, for a moment.
func appears(slot *byte, flag byte) bool {
	for range looksPerPoll {
		if load(slot) == flag {
			return true
		}
	}
	return false
}

// load is a call so that the compiler reads memory each time.
//
//go:noinline
func load(slot *byte) byte { return *slot }
