// Package nic lists a host's NICs and moves memory between two of them, by RDMA or over TCP.
//
// A flow copies one buffer to another, and has an end beside each. An Endpoint is one NIC's ends of some flows:
// either the active ends, which start and time each copy, or the passive ones. To use a pair of endpoints,
// Open both, carry each flow's Address to its other end by any means, Connect both, in any order,
// and run all their Workers at the same time, once for each measurement.
package nic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Settings is what the flows of an endpoint have in common.
type Settings struct {
	Transport topology.NICTransport
	// NIC is a name from List.
	NIC     string
	Passive bool
	Options transfer.NICOptions
	// Repeats is how many times a run of the workers copies each flow. Both ends must agree.
	Repeats int
	// Timeout bounds a wait in which nothing moves.
	Timeout time.Duration
}

// Flow is one end of a copy.
type Flow struct {
	// Address is that of the buffer, which lies outside the Go heap and outlives the endpoint.
	Address uintptr
	// Lanes cuts the buffer, from its start and in order, into one span for each queue pair or stream. Both ends must agree.
	Lanes []transfer.Span
	// Source tells whether the data leaves this end. An active source writes, and an active destination reads.
	Source bool
	// SameHost tells that the other end shares this one's network stack.
	SameHost bool
	// DMABuf is set for GPU memory. It returns a descriptor, which is closed after use, and the buffer's offset in it.
	DMABuf func() (fd int, offset int64, err error)
}

func (f Flow) malformed() bool {
	var end int64
	for _, lane := range f.Lanes {
		if lane.Offset != end || lane.Bytes <= 0 {
			return true
		}
		end += lane.Bytes
	}
	return end == 0
}

func (f Flow) bytes() int64 {
	last := f.Lanes[len(f.Lanes)-1]
	return last.Offset + last.Bytes
}

// buffer is for host memory only.
func (f Flow) buffer() []byte { return host.View(f.Address, f.bytes()) }

// Endpoint is one NIC's ends of some flows, which its methods name by their position.
// An error that concerns only some of the flows is a FlowErrors; the others go on working.
type Endpoint interface {
	// Address is what the other end of a flow needs to connect. It gives access to the buffer.
	Address(flow int) []byte
	// Connect takes the Address of the other end of each flow. It does not wait for the other ends to call Connect.
	Connect(ctx context.Context, peers [][]byte) error
	// Workers copy each flow when all are run at the same time. Each wants a thread of its own, and does not allocate.
	Workers() []Worker
	// Times gives an active endpoint's time for the last run of its workers, and fills in that of each flow.
	// A flow's time ends when its destination has all the data.
	Times(flows []time.Duration) time.Duration
	// Close ends the NIC's access to the buffers.
	Close() error
}

// Worker does a share of an endpoint's copying. It ends soon after its context does, and then the endpoint can only be closed.
type Worker func(ctx context.Context) error

// Open prepares one end of each flow. After an error nothing is left open.
func Open(ctx context.Context, settings Settings, flows []Flow) (Endpoint, error) {
	var endpoint transport = &rdmaEndpoint{Settings: settings}
	if settings.Transport == topology.TCP {
		endpoint = &tcpEndpoint{Settings: settings}
	}
	if err := open(ctx, endpoint, &settings, flows); err != nil {
		return nil, err
	}
	return endpoint, nil
}

type transport interface {
	Endpoint
	open(ctx context.Context, flows []Flow) error
}

func open(ctx context.Context, endpoint transport, settings *Settings, flows []Flow) error {
	if settings.Repeats < 1 || settings.Timeout <= 0 || settings.Options.ChunkBytes < 1 || settings.Options.PollBatch < 1 {
		return errors.New("the repeats, timeout, chunk size and poll batch of a NIC must be positive")
	}
	if len(flows) == 0 || slices.ContainsFunc(flows, Flow.malformed) {
		return errors.New("a NIC needs at least one flow, and a flow at least one lane, with no gap and none empty")
	}
	if err := endpoint.open(ctx, flows); err != nil {
		return errors.Join(err, endpoint.Close())
	}
	return nil
}

// FlowErrors is why some flows failed, by their position.
type FlowErrors map[int]error

func (e FlowErrors) Error() string {
	var lines []string
	for _, flow := range slices.Sorted(maps.Keys(e)) {
		lines = append(lines, fmt.Sprintf("flow %d: %v", flow, e[flow]))
	}
	return strings.Join(lines, "\n")
}

// Unwrap lets errors.Is and errors.As see each cause.
func (e FlowErrors) Unwrap() []error { return slices.Collect(maps.Values(e)) }

// eachFlow does work for all flows at once, so that peers that do not answer cost one timeout between them.
func eachFlow(count int, work func(flow int) error) error {
	failures := FlowErrors{}
	for flow, err := range guard.Each(count, work) {
		if err != nil {
			failures[flow] = err
		}
	}
	return failures.orNil()
}

func (e FlowErrors) orNil() error {
	if len(e) == 0 {
		return nil
	}
	return e
}

// resources are closed in the reverse of the order in which they were opened.
type resources []io.Closer

func (r *resources) add(resource io.Closer) { *r = append(*r, resource) }

// Close closes all, whatever fails.
func (r *resources) Close() error {
	var errs []error
	for _, resource := range slices.Backward(*r) {
		errs = append(errs, resource.Close())
	}
	*r = nil
	return errors.Join(errs...)
}

// advise adds the likely cure to an error, if there is an error and a cure.
func advise(err error, cure string) error {
	if err == nil || cure == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, cure)
}
