package collective

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"transferbench/internal/mpi"
)

const (
	mailInterval = 20 * time.Millisecond
	// abortDelay lets the launcher forward the report, which an abort would otherwise overtake.
	abortDelay = 100 * time.Millisecond
	// rootAbortDelay is how long other ranks leave it to rank 0 to clean up, report and abort.
	rootAbortDelay = 5 * time.Second
	rankBytes      = 4
)

// mpiTransport makes exchanges by MPI's collectives. The monitor's frames go by mail, each after its sender's rank.
type mpiTransport struct {
	world      *mpi.World
	mailbox    *mpi.Mailbox
	monitor    *monitor
	neighbours map[int]*neighbour
	timeout    time.Duration
	stopMail   func()
}

func joinMPI(ctx context.Context, config *Config) (*Group, error) {
	type arrival struct {
		world  *mpi.World
		hellos []hello
	}
	announced := *config
	joined, err := within(ctx, config.JoinTimeout, func() (a arrival, err error) {
		if a.world, err = openWorld(announced); err == nil {
			a.hellos, err = greetWorld(a.world, announced)
		}
		return a, err
	})
	if errors.Is(err, errOverdue) {
		return nil, joinError(config.self(), Lost, "MPI did not start within %v (TB_JOIN_TIMEOUT); some rank never started or is stuck", config.JoinTimeout)
	}
	if err != nil {
		return nil, &Error{Status: config.self().capture(StageJoin, err)}
	}
	config.Rank, config.Size = joined.world.Rank, joined.world.Size
	if config.Size == 1 {
		config.Mode = ModeSingle
		return newGroup(*config, nil, nil), joined.world.Close()
	}
	if config.Rank != 0 && config.invalid == nil {
		config.invalid = newHello(*config).conflict(joined.hellos[0])
	}
	t := newMPITransport(joined.world, *config, joined.hellos)
	return newGroup(*config, t, t.monitor), nil
}

var errOverdue = errors.New("no answer")

// within abandons a call that cannot be cancelled, once it is overdue or the context ends.
func within[T any](ctx context.Context, timeout time.Duration, call func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, interruption(ctx)
	case <-time.After(timeout):
		return none, errOverdue
	}
}

// openWorld checks the library against the launcher: with the wrong one, each process becomes a job of its own.
func openWorld(config Config) (*mpi.World, error) {
	const advice = "set TB_MPI_LIBRARY to the launcher's own library, or TB_NUM_RANKS and TB_MASTER_ADDR to use sockets"
	world, err := mpi.Open(config.MPILibraries)
	if err != nil {
		return nil, fmt.Errorf("started by an MPI launcher, but %w; %s", err, advice)
	}
	if world.Rank != config.Rank || (config.Size != 0 && world.Size != config.Size) {
		mismatch := fmt.Errorf("%s does not belong to this launcher: it makes this rank %d of %d; %s", world.Library, world.Rank, world.Size, advice)
		return nil, errors.Join(mismatch, world.Close())
	}
	return world, nil
}

// greetWorld returns every rank's hello on rank 0, and rank 0's elsewhere.
func greetWorld(world *mpi.World, config Config) ([]hello, error) {
	config.Size = world.Size
	own, err := encodeValue(newHello(config))
	if err != nil {
		return nil, err
	}
	payloads, err := world.Gather(nil, own, maxPayload)
	if err != nil {
		return nil, err
	}
	root, err := world.Broadcast(nil, own, maxPayload)
	if err != nil {
		return nil, err
	}
	if world.Rank != 0 {
		payloads = [][]byte{root}
	}
	hellos := make([]hello, len(payloads))
	for i, payload := range payloads {
		if err := decodeValue(payload, &hellos[i]); err != nil {
			return nil, err
		}
	}
	return hellos, nil
}

func newMPITransport(world *mpi.World, config Config, hellos []hello) *mpiTransport {
	largestMail := rankBytes + frameHeaderBytes + binary.Size(Status{})
	t := &mpiTransport{world: world, mailbox: world.Mailbox(largestMail), monitor: startMonitor(config), neighbours: map[int]*neighbour{}, timeout: config.Timeout}
	for rank, h := range hellos {
		if rank != config.Rank {
			t.neighbours[rank] = &neighbour{member: member{rank, h.Host}, notify: func(f frame) { t.post(rank, f) }}
			t.monitor.watch(t.neighbours[rank])
		}
	}
	t.stopMail = every(mailInterval, t.readMail)
	return t
}

func (t *mpiTransport) post(rank int, f frame) {
	mail := bytes.NewBuffer(binary.LittleEndian.AppendUint32(nil, uint32(t.world.Rank)))
	_ = f.write(mail) // a Buffer cannot fail
	t.mailbox.Send(rank, mail.Bytes())
}

// readMail stops at the last goodbye, so that no message and no receive is left over when MPI is finalised.
func (t *mpiTransport) readMail() {
	for !t.monitor.deserted() {
		mail, err := t.mailbox.Receive()
		if err == nil && mail != nil {
			err = t.deliver(mail)
		}
		if err != nil {
			t.monitor.abandon(err)
		}
		if err != nil || mail == nil {
			return
		}
	}
}

func (t *mpiTransport) deliver(mail []byte) error {
	from := t.neighbours[int(binary.LittleEndian.Uint32(mail))]
	f, err := readFrame(bytes.NewReader(mail[rankBytes:]), len(mail))
	if from == nil || err != nil {
		return errMalformed
	}
	t.monitor.receive(from, f)
	return nil
}

func (t *mpiTransport) reduce(b ballot) (ballot, error) {
	w, err := t.world.Or(t.monitor.ended, [4]uint64{b.Position, b.NotPosition, b.Word, b.NotWord})
	return ballot{w[0], w[1], w[2], w[3]}, err
}

func (t *mpiTransport) collect(payload []byte) ([][]byte, error) {
	return t.world.Gather(t.monitor.ended, payload, maxPayload)
}

func (t *mpiTransport) broadcast(payload []byte) ([]byte, error) {
	return t.world.Broadcast(t.monitor.ended, payload, maxPayload)
}

func (t *mpiTransport) abort(shared bool) {
	if shared && t.world.Rank != 0 {
		time.Sleep(rootAbortDelay)
	}
	time.Sleep(abortDelay)
	t.world.Abort(1)
}

// close does not finalise a broken job, which would wait for the lost rank.
func (t *mpiTransport) close() error {
	t.stopMail()
	if t.monitor.err() != nil {
		return nil
	}
	_, err := within(context.Background(), t.timeout, func() (struct{}, error) {
		return struct{}{}, errors.Join(t.mailbox.Flush(), t.world.Close())
	})
	if errors.Is(err, errOverdue) {
		return fmt.Errorf("MPI_Finalize: no answer in %v (TB_TIMEOUT): %w", t.timeout, ErrLost)
	}
	return err
}
