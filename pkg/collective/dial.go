package collective

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"
)

const (
	// dialTimeout replaces the kernel's minutes of back-off when packets are dropped.
	dialTimeout                 = 3 * time.Second
	firstRedial, slowestRedial  = 10 * time.Millisecond, 500 * time.Millisecond
	patienceBeforeSayingWaiting = 5 * time.Second
)

// dial joins rank 0, which may not be listening yet.
func dial(ctx context.Context, config Config) (*Group, error) {
	address := net.JoinHostPort(config.Sockets.Address, strconv.Itoa(config.Sockets.Port))
	joining, cancel := context.WithTimeout(ctx, config.JoinTimeout)
	defer cancel()
	start, said := time.Now(), false
	reason := errors.New("no answer")
	for pause := firstRedial; joining.Err() == nil; pause = min(2*pause, slowestRedial) {
		conn, root, err := knock(joining, address, config)
		if err == nil {
			t := newSocketTransport(config, 1)
			t.attach(0, member{0, root.Host}, conn)
			return newGroup(config, t, t.monitor), nil
		}
		if _, refused := errors.AsType[refusal](err); refused || errors.Is(err, errStranger) {
			return nil, joinError(config.self(), Failed, "cannot join rank 0 at %s: %v", address, err)
		}
		if joining.Err() == nil {
			reason = err
		}
		if !said && time.Since(start) > patienceBeforeSayingWaiting {
			config.Log(fmt.Sprintf("Rank %d is still waiting for rank 0 at %s: %v", config.Rank, address, reason))
			said = true
		}
		select {
		case <-time.After(pause):
		case <-joining.Done():
		}
	}
	if ctx.Err() != nil {
		return nil, &Error{Status: config.self().capture(StageJoin, interruption(ctx))}
	}
	return nil, joinError(member{0, config.Sockets.Address}, Lost, "not reached at %s within %v (TB_JOIN_TIMEOUT): %v", address, config.JoinTimeout, reason)
}

// knock makes one attempt to connect and be admitted.
func knock(ctx context.Context, address string, config Config) (*net.TCPConn, hello, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, hello{}, err
	}
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	root, err := apply(conn, newHello(config), config.Sockets.Token)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, root, err
	}
	return conn.(*net.TCPConn), root, nil
}

func joinError(who member, severity Severity, format string, args ...any) *Error {
	return &Error{Status: who.status(severity, StageJoin, fmt.Sprintf(format, args...))}
}
