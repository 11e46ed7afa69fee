package collective

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"transferbench/internal/words"
)

const (
	handshakeTimeout = 10 * time.Second
	// spareFiles is the room under the open-file limit that rank 0 needs besides one connection per rank.
	spareFiles = 16
	// maxPending bounds the memory that strangers can take, beyond one handshake per rank.
	maxPending    = 1024
	acceptPause   = 10 * time.Millisecond
	mostRanksSaid = 32
)

// lobby is rank 0 while the others join. Those admitted are watched from then on.
type lobby struct {
	config    Config
	transport *socketTransport
	// unfit, if set, is why rank 0 cannot hold the job. It still listens, to tell each rank so.
	unfit error
	// full is closed when every rank has been answered.
	full chan struct{}

	mu          sync.Mutex
	pending     []*net.TCPConn // in their handshake, oldest first
	arrived     map[int]string // the host of each rank
	lastRefusal string
}

// listen waits for the other ranks. If that fails then so does the group's first step, on all that have joined.
func listen(ctx context.Context, config Config) (*Group, error) {
	if err := advertise(config); err != nil {
		return nil, joinError(config.self(), Failed, "%v", err)
	}
	listener, err := new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", net.JoinHostPort(config.Sockets.Bind, strconv.Itoa(config.Sockets.Port)))
	if err != nil {
		return nil, joinError(config.self(), Failed, "%v; see TB_MASTER_PORT and TB_BIND_ADDR", err)
	}
	t := newSocketTransport(config, config.Size-1)
	l := &lobby{config: config, transport: t, unfit: checkFileLimit(config.Size), full: make(chan struct{}), arrived: map[int]string{}}
	var doorkeeper sync.WaitGroup
	doorkeeper.Go(func() { l.accept(listener.(*net.TCPListener)) })
	select {
	case <-l.full:
	case <-t.monitor.ended:
	case <-ctx.Done():
	case <-time.After(config.JoinTimeout):
	}
	listener.Close()
	doorkeeper.Wait()
	switch {
	case l.unfit != nil:
		t.monitor.abandon(l.unfit)
	case len(l.arrived) == len(t.spokes):
	case ctx.Err() != nil:
		t.monitor.abandon(interruption(ctx))
	default:
		t.monitor.end(l.absence())
	}
	return newGroup(config, t, t.monitor), nil
}

// checkFileLimit looks at the soft limit, which Go has already raised as far as it can.
func checkFileLimit(ranks int) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return fmt.Errorf("getrlimit: %w", err)
	}
	if need := uint64(ranks + spareFiles); limit.Cur < need {
		return fmt.Errorf("rank 0 needs %d open files for %d ranks, but may have only %d (ulimit -n)", need, ranks, limit.Cur)
	}
	return nil
}

// accept runs handshakes side by side until the listener closes, and then drops those that are left.
func (l *lobby) accept(listener *net.TCPListener) {
	var handshakes sync.WaitGroup
	defer handshakes.Wait()
	for {
		conn, err := listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			for l.evictOldest() {
			}
			return
		case err != nil: // most likely strangers hold all the files; a rank that is evicted tries again
			if !l.evictOldest() {
				time.Sleep(acceptPause)
			}
		default:
			if l.enqueue(conn) > l.config.Size+maxPending {
				l.evictOldest()
			}
			handshakes.Go(func() { l.greet(conn) })
		}
	}
}

func (l *lobby) enqueue(conn *net.TCPConn) (pending int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, conn)
	return len(l.pending)
}

func (l *lobby) evictOldest() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) == 0 {
		return false
	}
	l.pending[0].Close()
	l.pending = l.pending[1:]
	return true
}

func (l *lobby) greet(conn *net.TCPConn) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // fails only if it was evicted, and then so does the interview
	own := newHello(l.config)
	worker, err := interview(conn, own, l.config.Sockets.Token)

	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.Index(l.pending, conn)
	if at < 0 {
		return
	}
	l.pending = slices.Delete(l.pending, at, at+1)
	if err == nil {
		err = l.admit(conn, worker, own)
	}
	if reason, ok := errors.AsType[refusal](err); ok {
		_ = writeMessage(conn, admission{Refusal: reason.Error()}) // it is dropped either way
		l.lastRefusal = fmt.Sprintf("rank %d at %v was refused: %v", worker.Rank, conn.RemoteAddr(), reason)
		l.config.Log("Joining: " + l.lastRefusal)
	}
	if err != nil {
		conn.Close()
	}
}

// admit needs l.mu. Its write cannot block, since the socket's buffer is all but empty.
func (l *lobby) admit(conn *net.TCPConn, worker, own hello) error {
	if host, taken := l.arrived[worker.Rank]; taken {
		return refusal{fmt.Errorf("rank %d has already joined from %s (TB_RANK)", worker.Rank, host)}
	}
	if l.unfit != nil {
		l.note(worker)
		return refusal{l.unfit}
	}
	answer := admission{Proof: prove(l.config.Sockets.Token, own, worker)}
	if err := errors.Join(writeMessage(conn, answer), conn.SetDeadline(time.Time{})); err != nil {
		return err
	}
	l.transport.attach(worker.Rank-1, member{worker.Rank, worker.Host}, conn)
	l.note(worker)
	return nil
}

func (l *lobby) note(worker hello) {
	l.arrived[worker.Rank] = worker.Host
	if len(l.arrived) == l.config.Size-1 {
		close(l.full)
	}
}

// absence names the ranks that have not come.
func (l *lobby) absence() Status {
	var missing []int
	for rank := 1; rank < l.config.Size; rank++ {
		if _, ok := l.arrived[rank]; !ok {
			missing = append(missing, rank)
		}
	}
	text := fmt.Sprintf("did not join within %v (TB_JOIN_TIMEOUT)", l.config.JoinTimeout)
	if len(missing) > 1 {
		text += fmt.Sprintf("; %d ranks are missing: %s", len(missing), words.List(missing, mostRanksSaid))
	}
	if l.lastRefusal != "" {
		text += "; " + l.lastRefusal
	}
	return member{rank: missing[0]}.status(Lost, StageJoin, text)
}
