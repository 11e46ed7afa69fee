package host

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"transferbench/internal/guard"
	"transferbench/pkg/topology"
)

// MaxThreads is the most tasks that can run at once.
const MaxThreads = 4096

// unwatchedTime is how long tasks run before the guard, whose watch allocates, is asked about them.
const unwatchedTime = time.Second / 2

// Pool runs tasks on long-lived threads that are bound to NUMA nodes. It serves one caller at a time.
type Pool struct {
	// crews has one entry per node, and a last one for tasks that may run anywhere.
	crews    []crew
	assigned []*worker
	round    round
	timer    *time.Timer
	threads  sync.WaitGroup
	// procs is how many goroutines can run at once, where the pool may not raise that.
	procs int
	// abandoned is set for good once a task has been left running.
	abandoned error
}

// crew is the threads of one node.
type crew struct {
	cpus []int
	// cores is this rank's share of the CPUs.
	cores   int
	workers []*worker
	busy    int
}

// round is what the threads of one Run share.
type round struct {
	// gated is set if each task has a core, and linger if the caller has one too.
	gated, linger bool
	lingering     lingering
	// arriving and running count down to the start and to the end.
	arriving, running atomic.Int32
	done              chan struct{}
}

type worker struct {
	wake chan order
	// err is the outcome of the last order.
	err error
}

type order struct {
	ctx context.Context
	run func(context.Context) error
}

// NewPool returns a pool, as yet without threads, for the nodes of a host whose CPUs are shared by that many ranks.
// Unless it may raise GOMAXPROCS, it counts on no more cores than that.
func NewPool(nodes []topology.Node, ranks int, raiseProcs bool) *Pool {
	p := &Pool{round: round{done: make(chan struct{}, 1), lingering: lingering{epoch: time.Now()}}, timer: time.NewTimer(unwatchedTime)}
	p.timer.Stop()
	if p.procs = unlimited; !raiseProcs {
		p.procs = runtime.GOMAXPROCS(0)
	}
	var all []int
	for i := range nodes {
		all = append(all, nodes[i].CPUs...)
	}
	newCrew := func(cpus []int) crew {
		if len(cpus) == 0 {
			cpus = all
		}
		return crew{cpus: cpus, cores: min(len(cpus)/ranks, p.procs)}
	}
	for i := range nodes {
		p.crews = append(p.crews, newCrew(nodes[i].CPUs))
	}
	p.crews = append(p.crews, newCrew(all))
	return p
}

func (p *Pool) crew(node int) *crew {
	if node == topology.Unknown {
		return &p.crews[len(p.crews)-1]
	}
	return &p.crews[node]
}

// Run runs each task on a thread of its own, and joins their errors and panics.
// Where every task has a core, they start within a fraction of a microsecond of each other.
func (p *Pool) Run(ctx context.Context, tasks []Task) error {
	switch {
	case p.abandoned != nil:
		return p.abandoned
	case len(tasks) == 0:
		return nil
	case len(tasks) > MaxThreads:
		return fmt.Errorf("%d host threads are needed at once, and the limit is %d", len(tasks), MaxThreads)
	}
	p.assign(tasks)
	for i, w := range p.assigned {
		w.wake <- order{ctx, tasks[i].Run}
	}
	if p.abandoned = p.await(ctx); p.abandoned != nil {
		return p.abandoned
	}
	var failures []error
	for _, w := range p.assigned {
		if w.err != nil {
			failures = append(failures, w.err)
		}
	}
	return errors.Join(failures...)
}

// Rouse wakes the threads that will run some tasks, if they have the cores to stay awake until then.
func (p *Pool) Rouse(ctx context.Context, tasks []Task) error {
	if len(tasks) >= p.crew(topology.Unknown).cores {
		return nil
	}
	idle := make([]Task, len(tasks))
	for i := range idle {
		idle[i] = Task{tasks[i].Node, func(context.Context) error { return nil }}
	}
	return p.Run(ctx, idle)
}

// assign picks a worker for each task, and sets up the round.
func (p *Pool) assign(tasks []Task) {
	threads := 0
	for i := range p.crews {
		p.crews[i].busy = 0
		threads += len(p.crews[i].workers)
	}
	if threads > MaxThreads {
		// The most that each node ever needed must not add up to the Go runtime's fatal limit.
		p.dismiss()
	}
	anywhere := p.crew(topology.Unknown)
	if len(tasks) > cap(p.assigned) {
		p.assigned = make([]*worker, len(tasks))
		p.reserveProcs(len(tasks))
		p.reserveFutexes(len(tasks))
	}
	fits := len(tasks) <= anywhere.cores
	p.assigned = p.assigned[:0]
	for _, task := range tasks {
		c := p.crew(task.Node)
		if c.busy == len(c.workers) {
			c.workers = append(c.workers, p.hire(c.cpus))
		}
		p.assigned = append(p.assigned, c.workers[c.busy])
		c.busy++
		fits = fits && c.busy <= c.cores
	}
	p.round.gated, p.round.linger = fits, fits && len(tasks) < anywhere.cores
	p.round.arriving.Store(int32(len(tasks)))
	p.round.running.Store(int32(len(tasks)))
}

func (p *Pool) await(ctx context.Context) error {
	done := p.round.done
	if p.round.linger && p.round.lingering.until(forResults, func() bool { return len(done) > 0 }) {
		<-done
		return nil
	}
	p.timer.Reset(unwatchedTime)
	defer p.timer.Stop()
	select {
	case <-done:
		return nil
	case <-p.timer.C:
		return guard.From(ctx).Await(ctx, done)
	}
}

func (p *Pool) hire(cpus []int) *worker {
	w := &worker{wake: make(chan order, 1)}
	p.threads.Go(func() { w.serve(&p.round, cpus) })
	return w
}

func (w *worker) serve(r *round, cpus []int) {
	runtime.LockOSThread() // Never unlocked: a bound thread ends with its goroutine.
	debug.SetPanicOnFault(true)
	bound := false
	for o := range w.wake {
		w.err = nil
		if !bound {
			w.err = guard.From(o.ctx).Call("sched_setaffinity", func() error { return bind(cpus) })
			bound = w.err == nil
		}
		if r.gated && r.arriving.Add(-1) > 0 {
			atGate.until(func() bool { return r.arriving.Load() == 0 })
		}
		if bound {
			w.err = guard.Recover(func() error { return o.run(o.ctx) })
		}
		linger := r.linger // The round is the caller's again after the next line.
		if r.running.Add(-1) == 0 {
			r.done <- struct{}{}
		}
		if linger {
			r.lingering.until(forWork, func() bool { return len(w.wake) > 0 })
		}
	}
}

// Close ends the threads. One that was abandoned ends when its task does.
func (p *Pool) Close() {
	p.dismiss()
	if p.abandoned == nil {
		p.threads.Wait()
	}
}

func (p *Pool) dismiss() {
	for i := range p.crews {
		for _, w := range p.crews[i].workers {
			close(w.wake)
		}
		p.crews[i].workers = nil
	}
}
