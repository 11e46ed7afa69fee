package nic

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"transferbench/internal/guard"
)

const (
	// wakeInterval is how long a blocked call waits before the context and the deadline are looked at.
	wakeInterval = 100 * time.Millisecond
	// largestCall is a compromise: on loopback a Xeon was faster with smaller calls, and an EPYC with larger ones.
	largestCall = 512 << 10
	hangUpGrace = time.Second / 2
)

// stream is a connected socket in blocking mode: the kernel wakes the worker's own thread, not Go's poller.
type stream struct {
	fd int
	// ends names both addresses, for errors.
	ends    string
	guard   *guard.Guard
	timeout time.Duration
	chunk   int
	signal  [1]byte
}

// newStream takes over a connection's socket. The connection is still the caller's to close.
func (e *tcpEndpoint) newStream(conn net.Conn) (*stream, error) {
	s := &stream{
		ends:  fmt.Sprintf("%v with %v", conn.LocalAddr(), conn.RemoteAddr()),
		guard: e.guard, timeout: e.Timeout, chunk: int(min(e.Options.ChunkBytes, largestCall)),
	}
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(controlErr, err); err != nil {
		return nil, err
	}
	wake := unix.NsecToTimeval(wakeInterval.Nanoseconds())
	err = errors.Join(
		unix.SetsockoptTimeval(s.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &wake),
		unix.SetsockoptTimeval(s.fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &wake),
		unix.SetNonblock(s.fd, false),
	)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// ask sends a question and receives its answer.
func (s *stream) ask(ctx context.Context, question, answer []byte) error {
	if err := s.send(ctx, question); err != nil {
		return err
	}
	return s.receive(ctx, answer)
}

// answer is the other end of ask.
func (s *stream) answer(ctx context.Context, question, answer []byte) error {
	if err := s.receive(ctx, question); err != nil {
		return err
	}
	return s.send(ctx, answer)
}

func (s *stream) send(ctx context.Context, data []byte) error {
	return s.move(ctx, "send", unix.Write, data)
}

func (s *stream) receive(ctx context.Context, data []byte) error {
	return s.move(ctx, "recv", unix.Read, data)
}

var errHungUp = errors.New("the other end closed the connection")

// move repeats a call until all the data has gone through it, or nothing has moved for the timeout.
func (s *stream) move(ctx context.Context, name string, call func(fd int, data []byte) (int, error), data []byte) error {
	var idle idleness
	for len(data) > 0 {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err := s.guard.Call(name, func() error {
			moved, err := call(s.fd, data[:min(len(data), s.chunk)])
			switch {
			case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
				return idle.check(s)
			case err != nil:
				return err
			case moved == 0:
				return errHungUp
			}
			data, idle = data[moved:], idleness{}
			return nil
		})
		if err != nil {
			return s.fail(ctx, err)
		}
	}
	return nil
}

// fail tells the other end at once. If that end failed first, its own reason gets a moment to end the context.
func (s *stream) fail(ctx context.Context, err error) error {
	_ = unix.Shutdown(s.fd, unix.SHUT_RDWR) // It fails only for a connection that is over already.
	if errors.Is(err, errHungUp) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(hangUpGrace):
		}
	}
	return fmt.Errorf("%s: %w", s.ends, err)
}

// idleness is how long a stream has stood still.
type idleness struct {
	since  time.Time
	unsent int
}

// check counts a draining send buffer as movement: on a slow link it holds many seconds of data.
func (i *idleness) check(s *stream) error {
	unsent, _ := unix.IoctlGetInt(s.fd, unix.SIOCOUTQ)
	if i.since.IsZero() || unsent != i.unsent {
		*i = idleness{time.Now(), unsent}
	}
	if time.Since(i.since) >= s.timeout {
		return fmt.Errorf("nothing moved for %v (TB_TIMEOUT); check the link, and that both interfaces have the same MTU", s.timeout)
	}
	return nil
}

// Close closes the socket.
func (s *stream) Close() error { return unix.Close(s.fd) }
