package verbs

import (
	"errors"
	"unsafe"

	"transferbench/internal/dl"
	"transferbench/internal/guard"
)

const (
	// ackTimeout is 4.096 µs × 2^16, about 0.27 s.
	ackTimeout = 16
	// retries stays below 7, which Soft-RoCE takes for "without end". A dead path is then reported in about 2 s.
	retries = 6
	// No receives are posted, so the receiver-not-ready settings only have to be valid.
	rnrTimer, rnrRetries = 12, 7
)

// CompletionQueue collects the outcomes of requests. One goroutine polls it at a time.
type CompletionQueue struct {
	device *Device
	handle uintptr
	poll   dl.Symbol
	batch  []Completion
}

// NewCompletionQueue makes a queue with room for some entries, which Poll takes a batch at a time.
func (d *Device) NewCompletionQueue(entries, batch int) (*CompletionQueue, error) {
	handle, err := d.create("ibv_create_cq", 0, d.context, uintptr(entries), 0, 0, 0)
	if err != nil {
		return nil, err
	}
	return &CompletionQueue{d, handle, dl.Symbol(d.operations().poll), make([]Completion, min(batch, entries))}, nil
}

// Poll returns the completions that are waiting. They are valid until the next call.
func (q *CompletionQueue) Poll() ([]Completion, error) {
	count := int32(q.poll.CallHeld(q.handle, uintptr(len(q.batch)), uintptr(unsafe.Pointer(&q.batch[0]))))
	if count < 0 {
		return nil, &guard.Error{Call: "ibv_poll_cq", Err: errors.New("the completion queue is broken")}
	}
	return q.batch[:count], nil
}

// Close destroys the queue, after the queue pairs that use it.
func (q *CompletionQueue) Close() error { return q.device.destroy("ibv_destroy_cq", 0, q.handle) }

// QueuePair is one end of a reliable connection.
type QueuePair struct {
	Number uint32

	device *Device
	handle uintptr
	post   dl.Symbol
	// refused is where the library points at a request that it did not take.
	refused uintptr
}

// NewQueuePair makes a queue pair that holds depth requests, each of which can carry inlineBytes within itself.
func (d *Domain) NewQueuePair(queue *CompletionQueue, depth, inlineBytes int) (*QueuePair, error) {
	shape := queuePairShape{
		sendQueue: queue.handle, receiveQueue: queue.handle, kind: reliableConnection,
		sendDepth: uint32(depth), sendSegments: 1, inlineBytes: uint32(inlineBytes), receiveDepth: 1, receiveSegments: 1,
	}
	handle, err := d.device.create("ibv_create_qp", 0, d.handle, uintptr(unsafe.Pointer(&shape)))
	if err != nil {
		return nil, err
	}
	number := (*queuePairHead)(dl.Pointer(handle)).number
	return &QueuePair{Number: number, device: d.device, handle: handle, post: dl.Symbol(d.device.operations().post)}, nil
}

// Init moves the queue pair to INIT, on a port and with the access that its peer gets.
func (q *QueuePair) Init(port uint8, access Access) error {
	return q.modify("INIT", &queuePairState{state: stateInit, port: port, access: access}, maskPKeyIndex|maskPort|maskAccess)
}

// ReadyToReceive moves the queue pair to RTR. The peer may have that many reads outstanding.
func (q *QueuePair) ReadyToReceive(path Path, peer, mtu uint32, reads uint8) error {
	state := &queuePairState{state: stateRTR, path: path, peer: peer, mtu: mtu, readsIn: reads, rnrTimer: rnrTimer}
	return q.modify("RTR", state, maskPath|maskPeer|maskMTU|maskReceiveSequence|maskReadsIn|maskRNRTimer)
}

// ReadyToSend moves the queue pair to RTS. It may have that many reads outstanding.
func (q *QueuePair) ReadyToSend(reads uint8) error {
	state := &queuePairState{state: stateRTS, readsOut: reads, timeout: ackTimeout, retries: retries, rnrRetries: rnrRetries}
	return q.modify("RTS", state, maskSendSequence|maskReadsOut|maskTimeout|maskRetries|maskRNRRetries)
}

func (q *QueuePair) modify(transition string, state *queuePairState, mask uintptr) error {
	err := q.device.call("ibv_modify_qp", q.handle, uintptr(unsafe.Pointer(state)), maskState|mask)
	if failed, ok := errors.AsType[*guard.Error](err); ok {
		failed.Call += " to " + transition
	}
	return err
}

// Work is a request with the local memory that it moves.
type Work struct {
	Request
	Segment
}

// Post hands a list of work to the device in one call. The list must be on the heap, and may be reused at once.
func (q *QueuePair) Post(list []Work) error {
	var next uintptr
	for i := len(list) - 1; i >= 0; i-- {
		work := &list[i]
		work.next, work.segments, work.segmentCount = next, uintptr(unsafe.Pointer(&work.Segment)), 1
		next = uintptr(unsafe.Pointer(&work.Request))
	}
	return asError(q.post.CallHeld(q.handle, next, uintptr(unsafe.Pointer(&q.refused))))
}

// Close destroys the queue pair, and with it any work that is outstanding.
func (q *QueuePair) Close() error { return q.device.destroy("ibv_destroy_qp", 0, q.handle) }
