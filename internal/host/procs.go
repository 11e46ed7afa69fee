package host

import (
	"math"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"transferbench/pkg/topology"
)

// unlimited is the procs of a pool that may raise GOMAXPROCS.
const unlimited = math.MaxInt

// atOnce is how many of some threads the CPUs could run at the same time.
func (p *Pool) atOnce(threads int) int { return min(threads, len(p.crew(topology.Unknown).cpus)) }

// reserveProcs lets that many goroutines run at once, beside their caller and the heartbeats.
// The runtime's own choice is 1 when a launcher bound the process to a core.
func (p *Pool) reserveProcs(threads int) {
	if procs := p.atOnce(threads) + 2; p.procs == unlimited && procs > runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(procs)
	}
}

// reserveFutexes keeps waking a thread cheap where there are many. Since 6.17 Linux gives a process about four
// futex slots per CPU, and each wake searches all the sleepers of its slot.
func (p *Pool) reserveFutexes(threads int) {
	const many = 1000
	if p.procs == unlimited && threads+runtime.NumGoroutine() >= many {
		enlargeFutexTable()
	}
}

// enlargeFutexTable takes the kernel some milliseconds. One before 6.17 refuses, and uses its global table.
var enlargeFutexTable = sync.OnceFunc(func() {
	_ = unix.Prctl(unix.PR_FUTEX_HASH, unix.PR_FUTEX_HASH_SET_SLOTS, 2*MaxThreads, 0, 0)
})

// ExpectTouch makes room for the threads with which Touch will fault in that many bytes.
func (p *Pool) ExpectTouch(bytes int64) { p.reserveProcs(len(divide(int(bytes), busiestSpread))) }

// Starves reports whether GOMAXPROCS would make busy threads take turns that the CPUs have room for.
func (p *Pool) Starves(threads int) bool { return p.atOnce(threads) > p.procs }
