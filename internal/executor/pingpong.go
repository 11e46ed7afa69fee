package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"transferbench/internal/gpu"
	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/internal/kernel"
	"transferbench/pkg/transfer"
)

// slowestLap sizes the wait for a kernel. Ranks that share a GPU take turns on it, and then a lap takes milliseconds.
const slowestLap = 20 * time.Millisecond

// pingPongs runs all of a rank's ends on CPUs and GPUs, so that the failure of one can stop the others at once.
type pingPongs struct {
	*Setup
	// stop is a word of host memory that every end watches once a wait grows long.
	stop    gpu.Memory
	players []*player
}

// player is one thread with its end, or one kernel with all the ends on a GPU.
type player struct {
	device transfer.Device
	// jobs are positions in Setup.Jobs, and ends and stamps are indexed like them.
	jobs   []int
	ends   []kernel.PingPongEnd
	stamps [][]uint64
	// table is the memory of ends, followed by that of stamps.
	table    []uint64
	args     kernel.PingPongArgs
	clockKHz int
	runs     uint64
	// interruptions is how often a thread lost its core during the latest run.
	interruptions int64

	// A GPU works on its own mirror of the table.
	gpu       gpu.Device
	mirror    gpu.Memory
	stream    gpu.Stream
	launch    gpu.Launch
	waitBytes int64
	// busy stays set if an iteration failed with the kernel still on the stream.
	busy bool
}

// newPingPong returns the executor of a rank's ping-pong ends on CPUs and GPUs. Each job is one end.
func newPingPong(ctx context.Context, setup *Setup) (Executor, error) {
	e := &pingPongs{Setup: setup}
	for j := range setup.Jobs {
		device := setup.Jobs[j].End.Device
		at := slices.IndexFunc(e.players, func(p *player) bool { return p.device == device && device.Kind == transfer.GFX })
		if at < 0 {
			at, e.players = len(e.players), append(e.players, &player{device: device, clockKHz: cpuClockKHz})
		}
		e.players[at].jobs = append(e.players[at].jobs, j)
	}
	stop, err := e.allocateStop(ctx)
	if err != nil {
		return nil, err
	}
	e.stop = stop
	e.setStop(0)
	for _, p := range e.players {
		if err := e.prepare(p); err != nil {
			return nil, errors.Join(e.failJobs(p.jobs, err), e.Close())
		}
	}
	return e, nil
}

func (e *pingPongs) allocateStop(ctx context.Context) (gpu.Memory, error) {
	const bytes = 4
	node := e.Host().Nodes[0].ID
	if !slices.ContainsFunc(e.players, func(p *player) bool { return p.device.Kind == transfer.GFX }) {
		return host.Alloc(ctx, node, bytes)
	}
	if strings.ContainsRune(e.Host().GPUs[0].Can.MemoryKinds, rune(transfer.HostCoherent)) {
		return e.GPUs.AllocHost(transfer.HostCoherent, node, bytes)
	}
	return e.GPUs.AllocHost(transfer.HostPinned, node, bytes)
}

func (e *pingPongs) setStop(value uint32) {
	atomic.StoreUint32((*uint32)(unsafe.Pointer(&host.View(e.stop.Address(), 4)[0])), value)
}

func (e *pingPongs) prepare(p *player) (err error) {
	e.makeTable(p)
	table := kernel.SliceBytes(p.table)
	if p.device.Kind == transfer.CPU {
		e.point(p, host.AddressOf(table))
		return nil
	}
	p.gpu, p.clockKHz = e.GPUs.Device(p.device.Index), e.Host().GPUs[p.device.Index].ClockKHz
	if p.mirror, err = p.gpu.Alloc(transfer.GPUDefault, int64(len(table))); err != nil {
		return err
	}
	e.point(p, p.mirror.Address())
	if err := p.gpu.Write(p.mirror.Address(), table); err != nil {
		return err
	}
	p.launch = gpu.Launch{Copies: 1, Blocks: len(p.ends), Threads: 1, Args: kernel.Bytes(&p.args)}
	if p.launch.Kernel, err = p.gpu.Kernel(kernel.PingPong); err != nil {
		return err
	}
	// A stream allows a microsecond for each byte. The kernel's own deadline must pass first.
	longest := slices.MaxFunc(p.ends, func(a, b kernel.PingPongEnd) int { return int(a.Laps) - int(b.Laps) })
	p.waitBytes = (e.Timeout + time.Duration(longest.Laps)*slowestLap).Microseconds()
	p.stream, err = p.gpu.NewStream(nil)
	return err
}

func (e *pingPongs) makeTable(p *player) {
	stampCount := func(j int) int {
		if e.Jobs[j].End.Answers {
			return 0
		}
		return e.Jobs[j].PingPong.Laps + 1
	}
	endWords := len(p.jobs) * int(unsafe.Sizeof(kernel.PingPongEnd{})) / 8
	words := endWords
	for _, j := range p.jobs {
		words += stampCount(j)
	}
	// Writing the table now keeps page faults out of the laps.
	p.table = slices.Repeat([]uint64{1}, words)
	p.ends = unsafe.Slice((*kernel.PingPongEnd)(unsafe.Pointer(&p.table[0])), len(p.jobs))
	rest := p.table[endWords:]
	for _, j := range p.jobs {
		p.stamps, rest = append(p.stamps, rest[:stampCount(j)]), rest[stampCount(j):]
	}
}

// point fills in the records for a table that the player will see at that address.
func (e *pingPongs) point(p *player, table uintptr) {
	options := &e.Options.PingPong
	p.args = kernel.PingPongArgs{
		Ends: table, Stop: e.stop.Address(), Slots: uint64(options.Slots()), Stride: uint64(options.Stride),
		SpinLimit: uint64(options.SpinLimit), Patience: kernel.Ticks(e.Timeout, p.clockKHz),
	}
	stamps := table + uintptr(len(kernel.SliceBytes(p.ends)))
	for i, j := range p.jobs {
		end := e.Jobs[j].End
		p.ends[i] = kernel.PingPongEnd{Source: end.Source, Inbox: end.Inbox, Outbox: end.Outbox, Laps: uint32(e.Jobs[j].PingPong.Laps)}
		if !end.Answers {
			p.ends[i].Stamps = stamps
			stamps += uintptr(len(kernel.SliceBytes(p.stamps[i])))
		}
	}
}

func (e *pingPongs) Tasks() []host.Task {
	tasks := make([]host.Task, len(e.players))
	for i, p := range e.players {
		tasks[i] = host.Task{Node: p.device.Index, Run: func(ctx context.Context) error { return e.run(ctx, p) }}
		if p.gpu != nil {
			tasks[i].Node = e.Host().GPUs[p.device.Index].Node
		}
	}
	return tasks
}

// run returns no error for an end that was stopped by the failure of another.
func (e *pingPongs) run(ctx context.Context, p *player) error {
	stopped := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		e.setStop(1)
		close(stopped)
	})
	err := guard.Recover(p.play)
	if !unwatch() {
		<-stopped // or the word might be freed before it is set
		return context.Cause(ctx)
	}
	if err != nil {
		e.setStop(1)
		return e.failJobs(p.jobs, err)
	}
	var failures []error
	for i, j := range p.jobs {
		if p.ends[i].GaveUp != 0 {
			failures = append(failures, e.Jobs[j].Fail(e.explain(&e.Jobs[j], p.ends[i].Done)))
		}
	}
	return errors.Join(failures...)
}

func (p *player) play() error {
	p.runs++
	if p.gpu == nil {
		p.interruptions = playOnCPU(p.args)
		return nil
	}
	p.busy = true
	if err := p.stream.Launch(&p.launch); err != nil {
		return err
	}
	if err := p.stream.Wait(p.waitBytes); err != nil {
		return err
	}
	p.busy = false
	return p.gpu.Read(kernel.SliceBytes(p.table), p.mirror.Address())
}

func (e *pingPongs) explain(job *Job, done uint64) error {
	waiter, laps := job.End.Device.Format(len(e.Cluster) > 1), uint64(job.PingPong.Laps)
	if lap := done % (laps + kernel.UntimedLaps); lap > 0 {
		return fmt.Errorf("%s saw no flag in lap %d of %d within %d polls (PNP_SPIN_LIMIT) or %v (TB_TIMEOUT)",
			waiter, min(lap, laps), laps, e.Options.PingPong.SpinLimit, e.Timeout)
	}
	return fmt.Errorf("%s saw no first flag within %v (TB_TIMEOUT): the other end did not start, or this memory does not "+
		"show its writes to a running kernel, as fine-grained (F, B) and uncached (U, K) memory do", waiter, e.Timeout)
}

func (e *pingPongs) Collect(sample *Sample) error {
	for _, p := range e.players {
		for i, j := range p.jobs {
			if end := &p.ends[i]; end.Done != p.runs*uint64(end.Laps+kernel.UntimedLaps) {
				return e.Jobs[j].Fail(fmt.Errorf("the end on %s did not run all its laps", p.device.Format(len(e.Cluster) > 1)))
			}
			if p.runs > uint64(e.Options.Warmups) && p.interruptions > int64(p.ends[i].Laps/100) {
				e.Warn(e.Jobs[j].Index, "a ping-pong thread had to share its core, so its round trips include waiting for a turn")
			}
			if stamps := p.stamps[i]; len(stamps) > 0 {
				since := func(lap int) time.Duration { return kernel.Duration(stamps[lap]-stamps[0], p.clockKHz) }
				sample.Laps[j] = sample.Laps[j][:0]
				for lap := range len(stamps) - 1 {
					sample.Laps[j] = append(sample.Laps[j], since(lap+1)-since(lap))
				}
				sample.Jobs[j] = since(len(stamps) - 1)
			}
		}
	}
	return nil
}

func (e *pingPongs) Close() error {
	e.setStop(1)
	var failures []error
	for _, p := range e.players {
		if p.busy {
			_ = p.stream.Wait(0) // its failure has been reported; this only lets the kernel leave
		}
		if p.stream != nil {
			failures = append(failures, p.stream.Close())
		}
		if p.mirror != nil {
			failures = append(failures, p.mirror.Free())
		}
	}
	return errors.Join(append(failures, e.stop.Free())...)
}
