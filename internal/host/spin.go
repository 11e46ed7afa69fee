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
	// betweenRounds waits for work or for its result, which spares both sides a wake-up of tens of microseconds.
	betweenRounds = spin{eager: time.Microsecond, limit: 500 * time.Microsecond}
)

// until polls a condition, and reports whether it came true in time and roughly how long that took.
func (s spin) until(condition func() bool) (met bool, waited time.Duration) {
	const pollsPerClockRead = 64
	start := time.Now()
	for waited <= s.limit {
		for range pollsPerClockRead {
			if condition() {
				return true, waited
			}
		}
		if waited > s.eager {
			unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
		waited = time.Since(start)
	}
	return false, waited
}

// lingering spins between rounds, except for a while after another program has taken the core on offer:
// getting it back takes milliseconds, where a sleeping thread would have been let in at once.
type lingering struct {
	epoch time.Time
	// pausedUntil is a time since the epoch.
	pausedUntil atomic.Int64
}

func (l *lingering) until(condition func() bool) bool {
	const pausePerLoss, longestPause = 20, 200 * time.Millisecond
	if time.Since(l.epoch) < time.Duration(l.pausedUntil.Load()) {
		return false
	}
	met, waited := betweenRounds.until(condition)
	if waited > 2*betweenRounds.limit {
		l.pausedUntil.Store(int64(time.Since(l.epoch) + min(pausePerLoss*waited, longestPause)))
	}
	return met
}
