package pod

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"transferbench/internal/guard"
)

// socketPrefix starts the name of a counter. The @ puts it in the abstract namespace, so nothing is left on disk.
const socketPrefix = "@transferbench-"

// counter hands each deposited file descriptor, once, to the local process that shows its key.
type counter struct {
	address  string
	listener *net.UnixListener
	stop     context.CancelFunc
	serving  sync.WaitGroup

	mu        sync.Mutex
	deposited map[[16]byte]int
}

func openCounter(ctx context.Context) (*counter, error) {
	c := &counter{address: socketPrefix + rand.Text(), deposited: map[[16]byte]int{}}
	err := guard.From(ctx).Call("listen for borrowers", func() (err error) {
		c.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: c.address})
		return err
	})
	if err != nil {
		return nil, err
	}
	var open context.Context
	open, c.stop = context.WithCancel(context.Background())
	c.serving.Go(func() {
		for {
			conn, err := c.listener.AcceptUnix()
			if err != nil {
				return
			}
			c.serving.Go(func() { c.serve(open, conn) })
		}
	})
	return c, nil
}

func (c *counter) deposit(fd int) (key [16]byte) {
	rand.Read(key[:])
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deposited[key] = fd
	return key
}

// serve reports nothing: a borrower who gets no descriptor does.
func (c *counter) serve(open context.Context, conn *net.UnixConn) {
	defer conn.Close()
	defer context.AfterFunc(open, func() { conn.Close() })()
	var key [16]byte
	if _, err := io.ReadFull(conn, key[:]); err != nil {
		return
	}
	c.mu.Lock()
	fd, ok := c.deposited[key]
	delete(c.deposited, key)
	c.mu.Unlock()
	if ok {
		_, _, _ = conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(fd), nil)
	}
}

func (c *counter) close() error {
	c.stop()
	defer c.serving.Wait()
	return c.listener.Close()
}

func collect(ctx context.Context, ticket Ticket, timeout time.Duration) (fd int, err error) {
	if !strings.HasPrefix(ticket.Socket, socketPrefix) {
		return 0, fmt.Errorf("%q is not a lender's socket", ticket.Socket)
	}
	err = guard.From(ctx).Call("fetch a descriptor from its owner", func() error {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: ticket.Socket})
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if err := conn.SetDeadline(time.Now().Add(timeout / 2)); err != nil {
			return err
		}
		if _, err := conn.Write(ticket.Key[:]); err != nil {
			return err
		}
		fd, err = receive(conn)
		return err
	})
	return fd, err
}

func receive(conn *net.UnixConn) (int, error) {
	control := make([]byte, syscall.CmsgSpace(4))
	_, length, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return 0, err
	}
	if messages, _ := syscall.ParseSocketControlMessage(control[:length]); len(messages) == 1 {
		if fds, _ := syscall.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return fds[0], nil
		}
	}
	return 0, errors.New("none arrived; check ulimit -n")
}
