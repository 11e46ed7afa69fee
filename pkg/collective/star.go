package collective

import "slices"

// inboxDepth holds all that a peer in lockstep can send ahead: the tally of a ballot, and a broadcast.
const inboxDepth = 2

// spoke is one end of the connection between rank 0 and another rank.
type spoke struct {
	inbox <-chan frame
	// outbox takes frames in order; a send may block while the peer is not reading.
	outbox chan<- frame
}

// star makes exchanges through rank 0, which has a spoke to each other rank, in rank order.
type star struct {
	root    bool
	spokes  []spoke
	monitor *monitor
}

func (s *star) reduce(b ballot) (ballot, error) {
	payloads, err := s.collect(encodeFixed(b))
	if err != nil {
		return b, err
	}
	for _, payload := range payloads {
		var other ballot
		if err := decodeFixed(payload, &other); err != nil {
			return b, err
		}
		b = b.merge(other)
	}
	tally, err := s.broadcast(encodeFixed(b))
	if err != nil {
		return b, err
	}
	err = decodeFixed(tally, &b)
	return b, err
}

func (s *star) collect(payload []byte) ([][]byte, error) {
	if !s.root {
		return nil, s.send(s.spokes[0], payload)
	}
	payloads := append(make([][]byte, 0, 1+len(s.spokes)), payload)
	for _, from := range s.spokes {
		payload, err := s.receive(from)
		if err != nil {
			return nil, err
		}
		payloads = append(payloads, payload)
	}
	return payloads, nil
}

func (s *star) broadcast(payload []byte) ([]byte, error) {
	if !s.root {
		return s.receive(s.spokes[0])
	}
	payload = slices.Clone(payload) // the caller may reuse its own while this is still queued
	for _, to := range s.spokes {
		if err := s.send(to, payload); err != nil {
			return nil, err
		}
	}
	return payload, nil
}

func (s *star) send(to spoke, payload []byte) error {
	select {
	case to.outbox <- frame{frameData, payload}:
		return nil
	case <-s.monitor.ended:
		return errEnded
	}
}

func (s *star) receive(from spoke) ([]byte, error) {
	select {
	case f := <-from.inbox:
		return f.payload, nil
	case <-s.monitor.ended:
		return nil, errEnded
	}
}

// outboxDepth is how many frames may wait for a peer that is not reading.
const outboxDepth = 16

// offer queues a frame without blocking. Heartbeats leave half the queue free for frames that are not repeated.
func offer(queue chan<- frame, f frame) {
	if f.kind == frameBeat && len(queue) >= cap(queue)/2 {
		return
	}
	select {
	case queue <- f:
	default:
	}
}
