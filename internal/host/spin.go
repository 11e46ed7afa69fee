package host

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// spin is a way to wait without sleeping.
type spin struct {
	// After eager, the thread offers its core between polls, in case what it waits for is queued behind it.
	eager, limit time.Duration
}

var (
	// atGate waits for the threads of other tasks to wake up. A system call would skew their common start.
	atGate = spin{eager: 20 * time.Microsecond, limit: 2 * time.Millisecond}
	// These spare a worker and the caller a wake-up, which can add 0.1 ms to the time of a round.
	forWork    = spin{eager: time.Microsecond, limit: 500 * time.Microsecond}
	forResults = spin{eager: time.Microsecond, limit: 20 * time.Millisecond}
)

// displacement is a gap between two polls that only the loss of the core explains.
const displacement = time.Millisecond

// until polls a condition, and reports whether it came true in time. It gives up at a displacement, and tells its length.
func (s spin) until(condition func() bool) (met bool, displaced time.Duration) {
	const pollsPerClockRead = 64
	start := time.Now()
	for waited := time.Duration(0); waited <= s.limit; {
		for range pollsPerClockRead {
			if condition() {
				return true, 0
			}
		}
		if waited > s.eager {
			unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
		gap := time.Since(start) - waited
		if gap > displacement {
			return condition(), gap
		}
		waited += gap
	}
	return false, 0
}

// lingering spins between rounds, except for a while after another program has taken the core on offer:
// getting it back takes milliseconds, where a sleeping thread would have been let in at once.
type lingering struct {
	epoch time.Time
	// pausedUntil is a time since the epoch.
	pausedUntil atomic.Int64
}

func (l *lingering) until(s spin, condition func() bool) bool {
	const pausePerLoss, longestPause = 20, 200 * time.Millisecond
	if time.Since(l.epoch) < time.Duration(l.pausedUntil.Load()) {
		return false
	}
	met, displaced := s.until(condition)
	if displaced > 0 {
		l.pausedUntil.Store(int64(time.Since(l.epoch) + min(pausePerLoss*displaced, longestPause)))
	}
	return met
}
