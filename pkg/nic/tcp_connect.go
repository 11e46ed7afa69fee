package nic

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// handshakeSlack, as bytes at the guard's slowest rate, lets a handshake's own deadline end it before the guard does.
	handshakeSlack = 1 << 20
	// acceptPause is the wait after a failed accept, which is usually for want of descriptors.
	acceptPause = 10 * time.Millisecond
)

// tcpAddress is what the passive end of a flow offers. It is sent as it is laid out here.
type tcpAddress struct {
	Host  [16]byte
	Port  uint16
	Bytes int64
	Lanes uint32
	// Password proves a stream to the listener, and Reply the listener to the stream. Both are random.
	Password, Reply [16]byte
}

// tcpHello opens a stream.
type tcpHello struct {
	Password [16]byte
	Lane     uint32
}

func (e *tcpEndpoint) Address(position int) []byte {
	if !e.Passive {
		return nil
	}
	encoded, _ := binary.Append(nil, binary.BigEndian, e.flows[position].address) // It fails only for a type without a fixed size.
	return encoded
}

// throughInterface keeps a flow's packets on the NIC that its figure is credited to, whatever the routes prefer.
func (e *tcpEndpoint) throughInterface(flow *tcpFlow) func(_, _ string, socket syscall.RawConn) error {
	if flow.SameHost {
		return nil // Linux delivers these over loopback.
	}
	return func(_, _ string, socket syscall.RawConn) error {
		var err error
		controlErr := socket.Control(func(fd uintptr) { err = unix.BindToDevice(int(fd), e.device.name) })
		if errors.Is(err, unix.EPERM) {
			err = nil // Before Linux 5.7 only root may. The socket still has the interface's address.
		}
		return errors.Join(controlErr, err)
	}
}

// listener admits the streams of one flow in the background, and stops when it has them all.
type listener struct {
	stop     context.CancelFunc
	admitted sync.WaitGroup
}

// Close returns when no stream can be added any more.
func (l *listener) Close() error {
	l.stop()
	l.admitted.Wait()
	return nil
}

func (e *tcpEndpoint) listen(flow *tcpFlow) error {
	config := net.ListenConfig{Control: e.throughInterface(flow)}
	config.SetMultipathTCP(false)
	local := e.device.address(e.Options.AddressFamily == 4)
	var socket net.Listener
	err := e.guard.Call("listen", func() (err error) {
		socket, err = config.Listen(context.Background(), "tcp", netip.AddrPortFrom(local, 0).String())
		return err
	})
	if err != nil {
		return err
	}
	port := socket.Addr().(*net.TCPAddr).AddrPort().Port()
	flow.address = tcpAddress{Host: local.As16(), Port: port, Bytes: flow.bytes(), Lanes: uint32(len(flow.lanes))}
	rand.Read(flow.address.Password[:])
	rand.Read(flow.address.Reply[:])

	ctx, stop := context.WithCancel(context.Background())
	l := &listener{stop: stop}
	e.add(l)
	l.admitted.Go(func() {
		<-ctx.Done()
		socket.Close()
	})
	l.admitted.Go(func() { e.accept(ctx, l, socket, flow) })
	return nil
}

func (e *tcpEndpoint) accept(ctx context.Context, l *listener, socket net.Listener, flow *tcpFlow) {
	for ctx.Err() == nil {
		conn, err := socket.Accept()
		if err != nil {
			select {
			case <-ctx.Done():
			case <-time.After(acceptPause):
			}
			continue
		}
		l.admitted.Go(func() {
			// Lanes are dialled in order, so the last one completes the flow.
			if lane, ok := e.admit(ctx, conn, flow); ok && lane == len(flow.lanes)-1 {
				l.stop()
			}
		})
	}
}

// admit makes a connection the stream of the lane that it names. A stranger is dropped without a word.
func (e *tcpEndpoint) admit(ctx context.Context, conn net.Conn, flow *tcpFlow) (lane int, ok bool) {
	defer conn.Close()
	var hello tcpHello
	err := e.within(ctx, conn, func() error { return binary.Read(conn, binary.BigEndian, &hello) })
	if err != nil || !same(hello.Password, flow.address.Password) || hello.Lane >= flow.address.Lanes {
		return 0, false
	}
	stream, err := e.newStream(conn)
	if err != nil {
		return 0, false
	}
	// The stream is in place before the reply, so that it is there when the other end's Connect returns.
	if !flow.lanes[hello.Lane].stream.CompareAndSwap(nil, stream) {
		stream.Close()
		return 0, false
	}
	_, err = conn.Write(flow.address.Reply[:])
	return int(hello.Lane), err == nil
}

func same(a, b [16]byte) bool { return subtle.ConstantTimeCompare(a[:], b[:]) == 1 }

// within lets a step of a handshake take no longer than the timeout or the context.
func (e *tcpEndpoint) within(ctx context.Context, conn net.Conn, step func() error) error {
	if err := conn.SetReadDeadline(time.Now().Add(e.Timeout)); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
	return step()
}

func (e *tcpEndpoint) Connect(ctx context.Context, peers [][]byte) error {
	if e.Passive {
		return nil // Its listeners have been at work since Open.
	}
	return eachFlow(len(e.flows), func(position int) error {
		flow := e.flows[position]
		var peer tcpAddress
		used, err := binary.Decode(peers[position], binary.BigEndian, &peer)
		if err != nil || used != len(peers[position]) || peer.Bytes != flow.bytes() || int(peer.Lanes) != len(flow.lanes) {
			return errOtherFlow
		}
		for lane := range flow.lanes {
			err := e.guard.Wait("connect", handshakeSlack, func() error { return e.dial(ctx, flow, lane, &peer) })
			if err != nil {
				return flow.blame(lane, advise(err, dialCure(err)))
			}
		}
		return nil
	})
}

func (e *tcpEndpoint) dial(ctx context.Context, flow *tcpFlow, lane int, peer *tcpAddress) error {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	dialer := net.Dialer{Control: e.throughInterface(flow)}
	remote := netip.AddrPortFrom(netip.AddrFrom16(peer.Host).Unmap(), peer.Port)
	conn, err := dialer.DialTCP(ctx, "tcp", netip.AddrPortFrom(e.device.address(remote.Addr().Is4()), 0), remote)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := binary.Write(conn, binary.BigEndian, tcpHello{peer.Password, uint32(lane)}); err != nil {
		return err
	}
	var reply [16]byte
	err = e.within(ctx, conn, func() error {
		_, err := io.ReadFull(conn, reply[:])
		return err
	})
	if err != nil {
		return fmt.Errorf("%v did not accept the stream: %w", remote, err)
	}
	if !same(reply, peer.Reply) {
		return fmt.Errorf("what answered at %v is not the other end of this transfer", remote)
	}
	stream, err := e.newStream(conn)
	flow.lanes[lane].stream.Store(stream)
	return err
}

func dialCure(err error) string {
	if errors.Is(err, unix.EMFILE) {
		return "raise the limit on open files (ulimit -n)"
	}
	return "check the route and firewall between the two interfaces, or choose others with TB_NIC_FILTER"
}
