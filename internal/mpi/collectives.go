package mpi

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	wordsBytes   = 4 * 8
	triesPerPoll = 32
	// A waiting rank spins at first, so that ranks leave a barrier together, and then lets others have its core
	// between tries. In the end it naps for a small part of the time it has waited, so as not to disturb what is measured.
	spinTime    = 20 * time.Microsecond
	yieldTime   = time.Millisecond
	napFraction = 64
	longestNap  = time.Millisecond
)

// ErrStopped means that a collective was given up. The World is then good only for mail and Abort.
var ErrStopped = errors.New("stopped waiting for the other ranks")

// Or returns the bitwise OR of every rank's words. Like the other collectives, it gives up when stop is closed.
func (w *World) Or(stop <-chan struct{}, words [4]uint64) ([4]uint64, error) {
	copy(view[uint64](w.words), words[:])
	if err := w.complete(stop, w.iallreduce, w.words.address(), w.merged.address(), wordsBytes, w.byteType, w.bitwiseOr, w.collectives, w.request.address()); err != nil {
		return words, err
	}
	return [4]uint64(view[uint64](w.merged)), nil
}

// Gather returns every rank's payload on rank 0, where it fails if together they exceed limit.
func (w *World) Gather(stop <-chan struct{}, payload []byte, limit int) ([][]byte, error) {
	senders := 0
	if w.Rank == 0 {
		senders = w.Size
	}
	lengths, offsets := newBuffer(senders*intBytes), newBuffer(senders*intBytes)
	view[int32](w.words)[0] = int32(len(payload))
	if err := w.complete(stop, w.igather, w.words.address(), intBytes, w.byteType, lengths.address(), intBytes, w.byteType, 0, w.collectives, w.request.address()); err != nil {
		return nil, err
	}
	total := 0
	for rank, length := range view[int32](lengths) {
		view[int32](offsets)[rank] = int32(total)
		total += int(uint32(length))
	}
	if total > limit {
		return nil, tooLong(total, limit)
	}
	own, all := bufferOf(payload), newBuffer(total)
	if err := w.complete(stop, w.igatherv, own.address(), own.count(), w.byteType, all.address(), lengths.address(), offsets.address(), w.byteType, 0, w.collectives, w.request.address()); err != nil {
		return nil, err
	}
	defer free(lengths, offsets, own, all)
	payloads := make([][]byte, senders)
	for rank, length := range view[int32](lengths) {
		payloads[rank] = slices.Clone(all[view[int32](offsets)[rank]:][:length])
	}
	return payloads, nil
}

// Broadcast returns rank 0's payload, or fails if it exceeds limit.
func (w *World) Broadcast(stop <-chan struct{}, payload []byte, limit int) ([]byte, error) {
	view[int32](w.words)[0] = int32(len(payload))
	if err := w.complete(stop, w.ibcast, w.words.address(), intBytes, w.byteType, 0, w.collectives, w.request.address()); err != nil {
		return nil, err
	}
	length := int(uint32(view[int32](w.words)[0]))
	if length > limit {
		return nil, tooLong(length, limit)
	}
	data := newBuffer(length)
	copy(data, payload)
	if err := w.complete(stop, w.ibcast, data.address(), data.count(), w.byteType, 0, w.collectives, w.request.address()); err != nil {
		return nil, err
	}
	defer data.free()
	return slices.Clone(data), nil
}

func tooLong(bytes, limit int) error {
	return fmt.Errorf("a message of %d bytes is over the limit of %d", bytes, limit)
}

// complete starts a collective on w.request and waits for it.
func (w *World) complete(stop <-chan struct{}, f function, args ...uintptr) error {
	if err := w.call(f, args...); err != nil {
		return err
	}
	return w.wait(stop, w.request)
}

func (l *library) wait(stop <-chan struct{}, request buffer) error {
	var start time.Time
	for {
		if done, err := l.poll(request, triesPerPoll); done || err != nil {
			return err
		}
		select {
		case <-stop:
			return ErrStopped
		default:
		}
		if start.IsZero() {
			start = time.Now()
		}
		rest(time.Since(start))
	}
}

// rest sleeps in the kernel, because Go's timers round short sleeps up to a millisecond.
func rest(waited time.Duration) {
	switch {
	case waited > yieldTime:
		nap := unix.NsecToTimespec(min(waited/napFraction, longestNap).Nanoseconds())
		_ = unix.Nanosleep(&nap, nil) // a signal only shortens it
	case waited > spinTime:
		yieldCPU()
	}
}
