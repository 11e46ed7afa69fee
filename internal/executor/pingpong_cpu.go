package executor

/*
#include <sched.h>
#include <stdbool.h>
#include <time.h>

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
#define DEVICE static inline
#define GLOBAL

enum { EagerPolls = 1 << 16 };

DEVICE u64 wallClock(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}
DEVICE u8 loadFlag(const u8 *flag) { return __atomic_load_n(flag, __ATOMIC_RELAXED); }
DEVICE void storeFlag(u8 *flag, u8 value) {
	__atomic_store_n(flag, value, __ATOMIC_RELAXED);
	// Without a fence, a store to a GPU's memory would linger in a write-combining buffer.
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}
DEVICE void giveWay(void) { sched_yield(); }

#include "../kernel/src/pingpong.h"

static void playOnCPU(const void *args) {
	const PingPongArgs own = *(const PingPongArgs *)args;
	play(&own, own.ends);
}
*/
import "C"

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"transferbench/internal/kernel"
)

// cpuClockKHz is the rate of the clock that playOnCPU reads.
const cpuClockKHz = 1_000_000

// playOnCPU runs one end with the kernel's own source, and tells how often the thread lost its core meanwhile.
// In C, the Go scheduler cannot interrupt a lap.
func playOnCPU(args kernel.PingPongArgs) (interruptions int64) {
	var before, after unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &before) // without the counts there is just no warning
	C.playOnCPU(unsafe.Pointer(&args))
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &after)
	return after.Nivcsw - before.Nivcsw
}
