package nic

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"

	"transferbench/internal/guard"
	"transferbench/pkg/nic/internal/verbs"
	"transferbench/pkg/transfer"
)

// widestWindow is the most requests outstanding on one queue pair, as in perftest.
const widestWindow = 128

// rdmaEndpoint drives all its flows from one thread, through one completion queue.
type rdmaEndpoint struct {
	resources
	Settings
	// line is set where the one flow carries flags both ways.
	line   bool
	guard  *guard.Guard
	device *verbs.Device
	limits verbs.Limits
	port   portAddress
	queue  *verbs.CompletionQueue

	flows []*rdmaFlow
	// lanes holds those of all flows. A completion names its lane by the position here.
	lanes []*rdmaLane
	progress
}

type rdmaFlow struct {
	Flow
	position int
	region   *verbs.Region
	lanes    []*rdmaLane
	// window is the most requests outstanding on each lane, and chunk the most bytes in one.
	window int
	chunk  int64
	peer   rdmaAddress
	flowProgress
}

type rdmaLane struct {
	transfer.Span
	*verbs.QueuePair
	flow *rdmaFlow
	// position is in the endpoint's lanes, and ordinal, from 1, in the flow's.
	position, ordinal int
	laneProgress
}

// rdmaAddress is followed by the number of each queue pair.
type rdmaAddress struct {
	Port  portAddress
	Start uint64
	Bytes int64
	Key   uint32
}

func (e *rdmaEndpoint) open(ctx context.Context, flows []Flow) (err error) {
	e.guard = guard.From(ctx)
	if e.device, err = verbs.Open(e.guard, e.NIC); err != nil {
		return advise(err, openCure(err))
	}
	e.add(e.device)
	if e.limits, err = e.device.Limits(); err != nil {
		return err
	}
	if e.port, err = queryPort(os.DirFS("/"), e.device, &e.Settings, &e.limits); err != nil {
		return err
	}
	entries, err := e.plan(flows)
	if err != nil {
		return err
	}
	if e.queue, err = e.device.NewCompletionQueue(entries, e.Options.PollBatch); err != nil {
		return advise(err, queueCure(err))
	}
	e.add(e.queue)
	failures := FlowErrors{}
	for _, flow := range e.flows {
		if err := e.openFlow(ctx, flow); err != nil {
			failures[flow.position] = err
		}
	}
	return failures.orNil()
}

// plan sizes each flow's window so that the completion queue, whose size it returns, has room for every request:
// a queue pair that fails completes them all.
func (e *rdmaEndpoint) plan(flows []Flow) (entries int, err error) {
	lanes := 0
	for _, flow := range flows {
		lanes += len(flow.Lanes)
	}
	if most := int(min(e.limits.QueuePairs, e.limits.Completions)); lanes > most {
		return 0, fmt.Errorf("the test needs %d queue pairs here, and the NIC can drive %d", lanes, most)
	}
	widest := min(widestWindow, int(e.limits.QueueDepth), int(e.limits.Completions)/lanes)
	for i, flow := range flows {
		planned := &rdmaFlow{Flow: flow, position: i, window: 1, chunk: min(e.Options.ChunkBytes, int64(e.port.MessageBytes))}
		if e.line {
			planned.window = widest
		} else if !e.Passive {
			chunks := flow.bytes()/int64(len(flow.Lanes))/planned.chunk + 1
			planned.window = int(min(chunks, int64(widest)))
		}
		e.flows = append(e.flows, planned)
		entries += planned.window * len(flow.Lanes)
	}
	e.batch = make([]verbs.Work, widest)
	return entries, nil
}

// access is no more than the flow needs: an active end gives its peer none.
func (e *rdmaEndpoint) access(flow *rdmaFlow) verbs.Access {
	switch {
	case e.Passive && flow.Source:
		return verbs.RemoteRead
	case e.Passive || e.line:
		return verbs.LocalWrite | verbs.RemoteWrite
	case flow.Source:
		return 0
	default:
		return verbs.LocalWrite
	}
}

func (e *rdmaEndpoint) openFlow(ctx context.Context, flow *rdmaFlow) error {
	// A domain of its own keeps the flow's key from working on the queue pairs of other peers.
	domain, err := e.device.NewDomain()
	if err != nil {
		return err
	}
	e.add(domain)
	if flow.region, err = e.register(domain, flow); err != nil {
		return err
	}
	e.add(flow.region)
	inlineBytes := 0
	if e.line {
		inlineBytes = flagBytes
	}
	for i, span := range flow.Lanes {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		lane := &rdmaLane{Span: span, flow: flow, position: len(e.lanes), ordinal: i + 1}
		if lane.QueuePair, err = domain.NewQueuePair(e.queue, flow.window, inlineBytes); err != nil {
			return e.blame(lane, advise(err, queueCure(err)))
		}
		e.add(lane.QueuePair)
		if err := lane.Init(uint8(e.Options.Port), e.access(flow)); err != nil {
			return e.blame(lane, advise(err, "check IB_PORT_NUMBER"))
		}
		flow.lanes, e.lanes = append(flow.lanes, lane), append(e.lanes, lane)
	}
	return nil
}

// register tries GPU memory as a DMA-BUF first, which needs no module from the GPU's vendor.
func (e *rdmaEndpoint) register(domain *verbs.Domain, flow *rdmaFlow) (*verbs.Region, error) {
	access := e.access(flow)
	if e.Options.RelaxedOrder {
		access |= verbs.RelaxedOrdering
	}
	if flow.DMABuf == nil {
		region, err := domain.Register(flow.Address, flow.bytes(), access)
		if err != nil {
			return nil, advise(fmt.Errorf("registering %d bytes: %w", flow.bytes(), err), lockedMemoryCure(err))
		}
		return region, nil
	}
	region, dmaBufErr := registerDMABuf(domain, &flow.Flow, access)
	if dmaBufErr == nil {
		return region, nil
	}
	region, err := domain.Register(flow.Address, flow.bytes(), access)
	if err != nil {
		err = fmt.Errorf("registering %d bytes of GPU memory: %w (and as a DMA-BUF: %w)", flow.bytes(), err, dmaBufErr)
		return nil, advise(err, gpuMemoryCure(err))
	}
	return region, nil
}

func registerDMABuf(domain *verbs.Domain, flow *Flow, access verbs.Access) (*verbs.Region, error) {
	fd, offset, err := flow.DMABuf()
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	return domain.RegisterDMABuf(fd, offset, flow.Address, flow.bytes(), access)
}

// blame says on which queue pair, and between which addresses, something went wrong.
func (e *rdmaEndpoint) blame(lane *rdmaLane, err error) error {
	where := e.port.String()
	if peer := &lane.flow.peer; peer.Bytes != 0 {
		where += " with " + peer.Port.String()
	}
	return fmt.Errorf("queue pair %d of %d (%s): %w", lane.ordinal, len(lane.flow.Lanes), where, err)
}

func (e *rdmaEndpoint) Address(position int) []byte {
	flow := e.flows[position]
	address := rdmaAddress{Port: e.port, Bytes: flow.bytes()}
	if e.Passive || e.line {
		address.Start, address.Key = uint64(flow.Address), flow.region.RemoteKey
	}
	encoded, _ := binary.Append(nil, binary.BigEndian, address) // It fails only for a type without a fixed size.
	for _, lane := range flow.lanes {
		encoded = binary.BigEndian.AppendUint32(encoded, lane.Number)
	}
	return encoded
}

func (e *rdmaEndpoint) Connect(ctx context.Context, peers [][]byte) error {
	return eachFlow(len(e.flows), func(position int) error {
		flow := e.flows[position]
		flow.failure = e.connect(ctx, flow, peers[position])
		return flow.failure
	})
}

func (e *rdmaEndpoint) connect(ctx context.Context, flow *rdmaFlow, address []byte) error {
	const numberBytes = 4
	used, err := binary.Decode(address, binary.BigEndian, &flow.peer)
	numbers, peer := address[used:], &flow.peer.Port
	if err != nil || len(numbers) != numberBytes*len(flow.lanes) || flow.peer.Bytes != flow.bytes() || peer.MessageBytes == 0 {
		return errOtherFlow
	}
	path, err := e.port.pathTo(peer, &e.Options)
	if err != nil {
		return err
	}
	flow.chunk = min(flow.chunk, int64(peer.MessageBytes))
	readsIn, readsOut := e.outstandingReads(flow)
	for i, lane := range flow.lanes {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		number := binary.BigEndian.Uint32(numbers[numberBytes*i:])
		if err := lane.ReadyToReceive(path, number, min(e.port.MTU, peer.MTU), readsIn); err != nil {
			return e.blame(lane, advise(err, pathCure(e.port.Ethernet)))
		}
		if err := lane.ReadyToSend(readsOut); err != nil {
			return e.blame(lane, advise(err, driverCure))
		}
	}
	return nil
}

var errOtherFlow = errors.New("the other end's address is missing, or is not that of a flow like this one")

// outstandingReads lets a flow of reads have as many in flight as both devices allow.
func (e *rdmaEndpoint) outstandingReads(flow *rdmaFlow) (in, out uint8) {
	switch {
	case e.Passive && flow.Source:
		return e.port.ReadsIn, 1
	case !e.Passive && !flow.Source:
		return 1, min(saturate(e.limits.ReadsOut), flow.peer.Port.ReadsIn)
	default:
		return 1, 1
	}
}
