package nic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"transferbench/internal/guard"
)

// tcpEndpoint has a stream, and a worker, for each lane. The active end dials and the passive end listens.
type tcpEndpoint struct {
	resources
	Settings
	guard  *guard.Guard
	device ipInterface
	flows  []*tcpFlow
}

type tcpFlow struct {
	Flow
	position int
	lanes    []tcpLane
	// address is set at the passive end only.
	address tcpAddress
}

type tcpLane struct {
	data []byte
	// stream is set once it has proved itself: at the passive end, by the listener's goroutines.
	stream         atomic.Pointer[stream]
	started, ended time.Time
}

func (e *tcpEndpoint) open(ctx context.Context, flows []Flow) error {
	e.guard = guard.From(ctx)
	interfaces, err := ipInterfaces()
	if err != nil {
		return err
	}
	found := slices.IndexFunc(interfaces, func(each ipInterface) bool { return tcpPrefix+each.name == e.NIC })
	if found < 0 {
		return fmt.Errorf("%s is down or has no address", e.NIC)
	}
	e.device = interfaces[found]
	failures := FlowErrors{}
	for i, flow := range flows {
		if err := e.openFlow(i, flow); err != nil {
			failures[i] = err
		}
	}
	return failures.orNil()
}

func (e *tcpEndpoint) openFlow(position int, spec Flow) error {
	if spec.DMABuf != nil {
		return errors.New("TCP cannot reach GPU memory; use host memory, or unset TB_NIC_TRANSPORT")
	}
	flow := &tcpFlow{Flow: spec, position: position, lanes: make([]tcpLane, len(spec.Lanes))}
	for i, span := range spec.Lanes {
		flow.lanes[i].data = spec.buffer()[span.Offset:][:span.Bytes]
	}
	e.flows = append(e.flows, flow)
	e.add(flow)
	if e.Passive {
		return e.listen(flow)
	}
	return nil
}

// Close closes the flow's streams.
func (f *tcpFlow) Close() error {
	var errs []error
	for i := range f.lanes {
		if stream := f.lanes[i].stream.Swap(nil); stream != nil {
			errs = append(errs, stream.Close())
		}
	}
	return errors.Join(errs...)
}

func (f *tcpFlow) blame(lane int, err error) error {
	return fmt.Errorf("stream %d of %d: %w", lane+1, len(f.lanes), err)
}

func (e *tcpEndpoint) Workers() []Worker {
	var workers []Worker
	for _, flow := range e.flows {
		for lane := range flow.lanes {
			workers = append(workers, func(ctx context.Context) error {
				err := e.run(ctx, flow, &flow.lanes[lane])
				switch {
				case err == nil:
					return nil
				case ctx.Err() != nil:
					return context.Cause(ctx)
				}
				return FlowErrors{flow.position: flow.blame(lane, err)}
			})
		}
	}
	return workers
}

var errNotConnected = errors.New("the other end never connected")

func (e *tcpEndpoint) run(ctx context.Context, flow *tcpFlow, lane *tcpLane) error {
	stream := lane.stream.Load()
	if stream == nil {
		return errNotConnected
	}
	lane.started = time.Now()
	for range e.Repeats {
		if err := e.copyLane(ctx, stream, lane.data, flow.Source); err != nil {
			return err
		}
	}
	lane.ended = time.Now()
	return nil
}

// copyLane moves the data once. A signal of one byte goes the other way, so that the active end's clock covers all of it:
// before the data it asks for a read, and after the data it acknowledges a write.
func (e *tcpEndpoint) copyLane(ctx context.Context, stream *stream, data []byte, source bool) error {
	signal := stream.signal[:]
	switch {
	case e.Passive && source:
		return stream.answer(ctx, signal, data)
	case e.Passive:
		return stream.answer(ctx, data, signal)
	case source:
		return stream.ask(ctx, data, signal)
	default:
		return stream.ask(ctx, signal, data)
	}
}

func (e *tcpEndpoint) Times(flows []time.Duration) time.Duration {
	var all interval
	for i, flow := range e.flows {
		var own interval
		for j := range flow.lanes {
			own.cover(flow.lanes[j].started, flow.lanes[j].ended)
		}
		flows[i] = own.end.Sub(own.start)
		all.cover(own.start, own.end)
	}
	return all.end.Sub(all.start)
}

type interval struct{ start, end time.Time }

func (i *interval) cover(start, end time.Time) {
	if i.start.IsZero() || start.Before(i.start) {
		i.start = start
	}
	if end.After(i.end) {
		i.end = end
	}
}
