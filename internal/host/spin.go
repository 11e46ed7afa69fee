package host

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	pollsPerClockRead = 64
	// politeAfter is when a spinning thread starts to offer its core, in case what it waits for is queued behind it.
	politeAfter = 20 * time.Microsecond
)

// spinUntil polls a condition for a limited time, and reports whether it came true.
func spinUntil(limit time.Duration, condition func() bool) bool {
	start := time.Now()
	for {
		for range pollsPerClockRead {
			if condition() {
				return true
			}
		}
		switch waited := time.Since(start); {
		case waited > limit:
			return false
		case waited > politeAfter:
			unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
	}
}
