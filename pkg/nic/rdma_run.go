package nic

import (
	"context"
	"fmt"
	"time"

	"transferbench/internal/guard"
	"transferbench/pkg/nic/internal/verbs"
)

const (
	// pollsPerCheck spaces the looks at the context and the deadlines, to well under a millisecond.
	pollsPerCheck = 1024
	// signalsPerWindow is how often a full window reports back, so that it is refilled long before it drains.
	signalsPerWindow = 4
	// A request's ID holds the position of its lane above the number of requests that its completion retires.
	laneShift   = 32
	retiredMask = 1<<laneShift - 1
)

// progress is the state of an endpoint's worker.
type progress struct {
	batch     []verbs.Work
	busyFlows int
	elapsed   time.Duration
}

type flowProgress struct {
	busyLanes      int
	started, heard time.Time
	elapsed        time.Duration
	// failure is for good: a queue pair does not recover.
	failure error
}

type laneProgress struct {
	posted                  int64
	outstanding, unsignaled int
}

func (e *rdmaEndpoint) Workers() []Worker {
	if e.Passive {
		return nil // The NIC answers by itself.
	}
	return []Worker{e.run}
}

func (e *rdmaEndpoint) Times(flows []time.Duration) time.Duration {
	for i, flow := range e.flows {
		flows[i] = flow.elapsed
	}
	return e.elapsed
}

func (e *rdmaEndpoint) run(ctx context.Context) error {
	for _, flow := range e.flows {
		flow.elapsed = 0
	}
	start := time.Now()
	for range e.Repeats {
		if err := e.copyAll(ctx); err != nil {
			return err
		}
	}
	e.elapsed = time.Since(start)
	return e.failures()
}

func (e *rdmaEndpoint) failures() error {
	var failures FlowErrors
	for _, flow := range e.flows {
		if flow.failure == nil {
			continue
		}
		if failures == nil {
			failures = FlowErrors{}
		}
		failures[flow.position] = flow.failure
	}
	return failures.orNil()
}

// copyAll copies each flow once.
func (e *rdmaEndpoint) copyAll(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, flow := range e.flows {
		e.start(flow)
		// Polling between posts keeps the posting of later flows out of the time of a short one.
		if err := e.poll(); err != nil {
			return err
		}
	}
	for polls := 1; e.busyFlows > 0; polls++ {
		if err := e.poll(); err != nil {
			return err
		}
		if polls%pollsPerCheck == 0 {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			e.failOverdue()
		}
	}
	return nil
}

func (e *rdmaEndpoint) start(flow *rdmaFlow) {
	if flow.failure != nil {
		return
	}
	e.busyFlows++
	flow.busyLanes = len(flow.lanes)
	flow.started = time.Now()
	flow.heard = flow.started
	for _, lane := range flow.lanes {
		lane.laneProgress = laneProgress{}
		if e.fill(lane); flow.failure != nil {
			return
		}
	}
}

// fill posts as many of a lane's chunks as its window has room for.
func (e *rdmaEndpoint) fill(lane *rdmaLane) {
	batch := e.batch[:0]
	for ; lane.posted < lane.Bytes && lane.outstanding < lane.flow.window; lane.outstanding++ {
		batch = append(batch, lane.nextChunk())
	}
	if err := e.guard.Call("ibv_post_send", func() error { return lane.Post(batch) }); err != nil {
		e.fail(lane, advise(err, driverCure))
	}
}

func (l *rdmaLane) nextChunk() verbs.Work {
	flow, opcode := l.flow, verbs.Read
	if flow.Source {
		opcode = verbs.Write
	}
	offset, bytes := l.Offset+l.posted, min(flow.chunk, l.Bytes-l.posted)
	l.posted += bytes
	return verbs.Work{
		Request: l.request(opcode, offset, l.posted == l.Bytes),
		Segment: verbs.Segment{Address: uint64(flow.Address) + uint64(offset), Bytes: uint32(bytes), Key: flow.region.LocalKey},
	}
}

// request aims at an offset of the peer's buffer. The last of a copy, and a few in each window, ask for a completion.
func (l *rdmaLane) request(opcode verbs.Opcode, offset int64, last bool) verbs.Request {
	l.unsignaled++
	request := verbs.Request{
		ID:     uint64(l.position)<<laneShift | uint64(l.unsignaled),
		Opcode: opcode, RemoteAddress: l.flow.peer.Start + uint64(offset), RemoteKey: l.flow.peer.Key,
	}
	if last || l.unsignaled*signalsPerWindow >= l.flow.window {
		request.Flags, l.unsignaled = verbs.Signaled, 0
	}
	return request
}

func (e *rdmaEndpoint) poll() error {
	completions, err := e.queue.Poll()
	if len(completions) == 0 {
		return err
	}
	now := time.Now()
	for i := range completions {
		e.complete(&completions[i], now)
	}
	return nil
}

func (e *rdmaEndpoint) complete(completion *verbs.Completion, now time.Time) {
	lane := e.lanes[completion.ID>>laneShift]
	flow := lane.flow
	if flow.failure != nil {
		return
	}
	if completion.Status != verbs.Success {
		e.fail(lane, e.explain(completion))
		return
	}
	flow.heard = now
	lane.outstanding -= int(completion.ID & retiredMask)
	switch {
	case lane.posted < lane.Bytes:
		e.fill(lane)
	case lane.outstanding == 0:
		if flow.busyLanes--; flow.busyLanes == 0 {
			flow.elapsed += now.Sub(flow.started)
			e.busyFlows--
		}
	}
}

func (e *rdmaEndpoint) explain(completion *verbs.Completion) error {
	cause := fmt.Errorf("%s (status %d, vendor error %#x)", e.device.Explain(completion.Status), completion.Status, completion.VendorError)
	return advise(&guard.Error{Call: "ibv_poll_cq", Err: cause}, completionCure(completion.Status, e.port.Ethernet))
}

// failOverdue gives up on flows that have had no completion for as long as what they have queued could take.
func (e *rdmaEndpoint) failOverdue() {
	now := time.Now()
	for _, flow := range e.flows {
		queued := min(flow.bytes(), int64(len(flow.lanes)*flow.window)*flow.chunk)
		allowance := guard.Allowance(e.Timeout, queued)
		if flow.failure != nil || flow.busyLanes == 0 || now.Sub(flow.heard) < allowance {
			continue
		}
		for _, lane := range flow.lanes {
			if lane.outstanding > 0 {
				e.fail(lane, e.silence("no completion", allowance))
				break
			}
		}
	}
}

func (e *rdmaEndpoint) silence(what string, waited time.Duration) error {
	cause := fmt.Errorf("%s in %v (TB_TIMEOUT)", what, waited.Round(time.Millisecond))
	return advise(&guard.Error{Call: "ibv_poll_cq", Err: cause}, lostPeerCure(e.port.Ethernet))
}

// fail ends a busy flow. The others go on.
func (e *rdmaEndpoint) fail(lane *rdmaLane, err error) {
	lane.flow.failure = e.blame(lane, err)
	e.busyFlows--
}
