package mpi

import (
	"slices"
	"sync"
)

const mailTag = 0

// Mailbox carries short messages between pairs of ranks, in order, and without ever waiting for a peer.
type Mailbox struct {
	world   *World
	largest int

	mu       sync.Mutex
	sends    []letter
	incoming *letter
	// err is the first failure, which Receive and Flush return from then on.
	err error
}

// letter is a message that MPI has not finished with.
type letter struct{ data, request buffer }

// Mailbox returns a mailbox for messages of up to that many bytes. A World can have one.
func (w *World) Mailbox(largest int) *Mailbox { return &Mailbox{world: w, largest: largest} }

// Send starts sending a message.
func (m *Mailbox) Send(rank int, message []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sends = append(m.sends, m.start(m.world.isend, bufferOf(message), rank))
}

// Receive returns the next message, padded to the largest size, or nil if there is none yet.
// It also moves sends along. After a message, no receive is left waiting until the next call.
func (m *Mailbox) Receive() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.incoming == nil {
		m.incoming = new(m.start(m.world.irecv, newBuffer(m.largest), m.world.anySource))
	}
	if in := *m.incoming; m.finished(in, triesPerPoll) {
		defer free(in.data, in.request)
		m.incoming = nil
		return slices.Clone(in.data), nil
	}
	m.sends = slices.DeleteFunc(m.sends, func(sent letter) bool {
		done := m.finished(sent, 1)
		if done {
			free(sent.data, sent.request)
		}
		return done
	})
	return nil, m.err
}

// Flush waits until all messages have been sent.
func (m *Mailbox) Flush() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for ; m.err == nil && len(m.sends) > 0; m.sends = m.sends[1:] {
		if m.err = m.world.wait(nil, m.sends[0].request); m.err == nil {
			free(m.sends[0].data, m.sends[0].request)
		}
	}
	return m.err
}

func (m *Mailbox) start(f function, data buffer, rank int) letter {
	l, w := letter{data, newBuffer(handleBytes)}, m.world
	if m.err == nil {
		m.err = w.call(f, data.address(), data.count(), w.byteType, uintptr(rank), mailTag, w.mail, l.request.address())
	}
	return l
}

func (m *Mailbox) finished(l letter, tries int) (done bool) {
	if m.err == nil {
		done, m.err = m.world.poll(l.request, tries)
	}
	return done && m.err == nil
}
