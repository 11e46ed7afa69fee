package executor

import (
	"context"
	"errors"
	"math"
	"time"

	"transferbench/internal/gpu"
	"transferbench/internal/host"
)

// queue is GPU work that one thread submits and waits for in each iteration.
type queue struct {
	// jobs are positions in Setup.Jobs.
	jobs   []int
	submit func(ctx context.Context) error
	// stream is nil where submit itself waits.
	stream gpu.Stream
	bytes  int64

	start, end time.Time
	// busy stays set if an iteration failed with work still on the stream.
	busy bool
}

// queues is what the GPU executors have in common.
type queues struct {
	*Setup
	device gpu.Device
	all    []*queue
}

func newQueues(setup *Setup) queues {
	return queues{Setup: setup, device: setup.GPUs.Device(setup.Device.Index)}
}

// add makes a queue for some jobs.
func (q *queues) add(jobs ...int) *queue {
	var bytes float64
	for _, j := range jobs {
		job := &q.Jobs[j]
		bytes += float64(job.Bytes) * float64(len(job.From)+len(job.To)) * float64(q.Options.SubIterations)
	}
	added := &queue{jobs: jobs, bytes: int64(min(bytes, math.MaxInt64/2))}
	q.all = append(q.all, added)
	return added
}

func (q *queues) openStream(on *queue) (err error) {
	on.stream, err = q.device.NewStream(cuMask(q.Options.GFX.CUMask, q.Host().GPUs[q.Device.Index].XCCs, q.Host().GPUs[q.Device.Index].Can.CUMask))
	return err
}

// cuMask enables each listed compute unit on every XCC.
func cuMask(cus []int, xccs int, supported bool) []uint32 {
	if !supported {
		return nil
	}
	var mask []uint32
	xccs = max(xccs, 1)
	for _, cu := range cus {
		for bit := cu * xccs; bit < (cu+1)*xccs; bit++ {
			for len(mask) <= bit/32 {
				mask = append(mask, 0)
			}
			mask[bit/32] |= 1 << (bit % 32)
		}
	}
	return mask
}

func (q *queues) blame(on *queue, err error) error { return q.failJobs(on.jobs, err) }

func (q *queues) Tasks() []host.Task {
	tasks := make([]host.Task, len(q.all))
	for i, on := range q.all {
		tasks[i] = host.Task{Node: q.Host().GPUs[q.Device.Index].Node, Run: func(ctx context.Context) error {
			return q.blame(on, on.run(ctx))
		}}
	}
	return tasks
}

func (on *queue) run(ctx context.Context) error {
	on.busy = on.stream != nil
	on.start = time.Now()
	err := on.submit(ctx)
	if err == nil && on.busy {
		err = on.stream.Wait(on.bytes)
		on.busy = err != nil
	}
	on.end = time.Now()
	return err
}

// elapsed is a queue's time by its events where they are used, else by the host's clock.
func (q *queues) elapsed(on *queue) (time.Duration, error) {
	if on.stream == nil || !q.Options.UseEvents {
		return on.end.Sub(on.start), nil
	}
	elapsed, err := on.stream.Elapsed()
	return elapsed, q.blame(on, err)
}

// Collect is for one job per queue. The executor's time runs from the first submission to the last completion.
func (q *queues) Collect(sample *Sample) error {
	first, last := q.all[0].start, q.all[0].end
	for _, on := range q.all {
		elapsed, err := q.elapsed(on)
		if err != nil {
			return err
		}
		sample.Jobs[on.jobs[0]] = elapsed
		if on.start.Before(first) {
			first = on.start
		}
		if on.end.After(last) {
			last = on.end
		}
	}
	sample.Executor = last.Sub(first)
	return nil
}

func (q *queues) Close() error {
	var failures []error
	for _, on := range q.all {
		if on.busy {
			_ = on.stream.Wait(on.bytes) // its failure has been reported; this only lets the work drain
		}
		if on.stream != nil {
			failures = append(failures, on.stream.Close())
		}
	}
	return errors.Join(failures...)
}
