package kernel

import "time"

// Duration converts ticks of the clock that kernels read.
func Duration(ticks uint64, clockKHz int) time.Duration {
	return time.Duration(float64(ticks) * float64(time.Millisecond) / float64(clockKHz))
}

// Ticks is the inverse of Duration.
func Ticks(d time.Duration, clockKHz int) uint64 {
	return uint64(float64(d) * float64(clockKHz) / float64(time.Millisecond))
}
