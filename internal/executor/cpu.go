package executor

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/cpu"

	"transferbench/internal/host"
	"transferbench/internal/pattern"
	"transferbench/pkg/transfer"
)

// usableCacheBytes is the most of a last-level cache that is counted on: a larger one is shared with many other cores.
const usableCacheBytes = 64 << 20

// cpuExecutor runs each sub-executor as a thread on its NUMA node.
type cpuExecutor struct {
	tasks []host.Task
	// jobs holds the threads of each job.
	jobs [][]cpuThread
}

// cpuThread moves one slice of a transfer, and takes its own times so that waking it is not in them.
type cpuThread struct {
	mover   host.Mover
	slice   transfer.Span
	repeats int

	epoch      time.Time
	start, end time.Duration
	_          cpu.CacheLinePad
}

// newCPU returns the executor of a NUMA node.
func newCPU(_ context.Context, setup *Setup) (Executor, error) {
	e := &cpuExecutor{jobs: make([][]cpuThread, len(setup.Jobs))}
	epoch, cached := time.Now(), fitsCache(setup)
	for i := range setup.Jobs {
		job := &setup.Jobs[i]
		// A GPU's memory is mapped write-combining, and only the fence of a stream waits for such stores.
		toGPU := slices.ContainsFunc(job.Destinations, func(m transfer.Memory) bool { return m.Kind.OnGPU() })
		mover := host.Mover{Sources: job.From, Destinations: job.To, Word: pattern.WriteOnlyWord, Stream: toGPU || !cached}

		spans := transfer.Split(job.Bytes, job.SubExecutors, setup.Options.Data.BlockBytes)
		e.jobs[i] = make([]cpuThread, len(spans))
		for j, span := range spans {
			e.jobs[i][j] = cpuThread{mover: mover, slice: span, repeats: setup.Options.SubIterations, epoch: epoch}
			e.tasks = append(e.tasks, host.Task{Node: setup.Device.Index, Run: e.jobs[i][j].run})
		}
	}
	return e, nil
}

func fitsCache(setup *Setup) bool {
	var bytes int64
	for i := range setup.Jobs {
		job := &setup.Jobs[i]
		bytes += job.Bytes * int64(len(job.From)+len(job.To))
	}
	return bytes <= min(cmp.Or(setup.Host().Nodes[setup.Device.Index].CacheBytes, usableCacheBytes), usableCacheBytes)
}

func (t *cpuThread) run(ctx context.Context) error {
	t.start = time.Since(t.epoch)
	for range t.repeats {
		for done := int64(0); done < t.slice.Bytes; done += host.MaxMoveBytes {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			t.mover.Move(t.slice.Offset+done, min(t.slice.Bytes-done, host.MaxMoveBytes))
		}
	}
	t.end = time.Since(t.epoch)
	return nil
}

func (e *cpuExecutor) Tasks() []host.Task { return e.tasks }

// Collect times each job, and the executor, from the first start of a thread to the last end.
func (e *cpuExecutor) Collect(sample *Sample) error {
	const never = time.Duration(math.MaxInt64)
	first, last := never, -never
	for i, threads := range e.jobs {
		start, end := never, -never
		for j := range threads {
			start, end = min(start, threads[j].start), max(end, threads[j].end)
		}
		sample.Jobs[i] = end - start
		first, last = min(first, start), max(last, end)
	}
	sample.Executor = last - first
	return nil
}

func (e *cpuExecutor) Close() error { return nil }
