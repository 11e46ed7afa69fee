package collective

import (
	"bufio"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// lingerTime is how long a closing rank waits for its last frames to be taken.
const lingerTime = 500 * time.Millisecond

// socketTransport is a star of TCP connections. Each has a goroutine that reads and one that writes,
// so that all peers are watched at once and none can hold up another.
type socketTransport struct {
	star
	conns   []*net.TCPConn
	closing chan struct{}
	pumps   sync.WaitGroup
}

func newSocketTransport(config Config, spokes int) *socketTransport {
	return &socketTransport{
		star:    star{root: config.Rank == 0, spokes: make([]spoke, spokes), monitor: startMonitor(config)},
		closing: make(chan struct{}),
	}
}

// attach makes a connection that has passed the handshake into a spoke.
func (t *socketTransport) attach(index int, peer member, conn *net.TCPConn) {
	inbox, outbox := make(chan frame, inboxDepth), make(chan frame, outboxDepth)
	n := &neighbour{member: peer, notify: func(f frame) { offer(outbox, f) }}
	t.spokes[index] = spoke{inbox, outbox}
	t.conns = append(t.conns, conn)
	t.monitor.watch(n)
	t.pumps.Go(func() { t.read(conn, n, inbox) })
	t.pumps.Go(func() { t.write(conn, outbox) })
}

func (t *socketTransport) read(conn *net.TCPConn, from *neighbour, inbox chan<- frame) {
	defer conn.Close() // which also tells a lingering peer that all has been read
	reader := bufio.NewReader(heardReader{conn, from})
	for {
		f, err := readFrame(reader, maxPayload)
		switch {
		case errors.Is(err, errMalformed):
			t.monitor.lose(from, err.Error())
			return
		case err != nil:
			t.monitor.lose(from, "its connection closed; it was killed or crashed")
			return
		case f.kind != frameData:
			t.monitor.receive(from, f)
		default:
			select {
			case inbox <- f:
			case <-t.monitor.ended:
			case <-t.closing:
			}
		}
	}
}

// write ignores errors: the reader meets them too, but only after the peer's last words.
func (t *socketTransport) write(conn *net.TCPConn, outbox <-chan frame) {
	for {
		select {
		case f := <-outbox:
			_ = f.write(conn)
		case <-t.closing:
			for len(outbox) > 0 {
				_ = (<-outbox).write(conn)
			}
			_ = conn.CloseWrite()
			return
		}
	}
}

func (t *socketTransport) close() error {
	deadline := time.Now().Add(lingerTime)
	for _, conn := range t.conns {
		_ = conn.SetDeadline(deadline) // fails only if it is already closed
	}
	close(t.closing)
	t.pumps.Wait()
	return nil
}

// heardReader counts any bytes as a sign of life, since heartbeats queue behind a long message.
type heardReader struct {
	io.Reader
	from *neighbour
}

func (r heardReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.from.heard.Store(true)
	}
	return n, err
}
