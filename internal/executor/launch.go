package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"transferbench/internal/gpu"
	"transferbench/internal/kernel"
	"transferbench/pkg/transfer"
)

// kernelShape is what tells the GFX and TDM executors apart.
type kernelShape interface {
	// parts splits a job among its sub-executors.
	parts(job *Job) ([]kernel.Part, error)
	// tileBytes is what a block moves for one ticket, or 0 if this shape draws none.
	tileBytes() int64
	// launch says how to run a table of parts. The launch's Kernel and marks are filled in afterwards.
	launch(parts []kernel.Part, args kernel.TransferArgs) (kernel.ID, gpu.Launch)
}

// kernels is an executor that runs its jobs in one launch, or in one launch each.
type kernels struct {
	queues
	launches []*launch
}

type launch struct {
	*queue
	// table holds the parts, their stamps and the ticket counters. In device memory, reading it costs the kernel nothing.
	table    gpu.Memory
	stampsAt uintptr
	stamps   []kernel.Stamp
	// owners gives the job of each part.
	owners []int
}

type ownedPart struct {
	kernel.Part
	job, member int
}

func newKernels(setup *Setup, shape kernelShape, order transfer.BlockOrder) (Executor, error) {
	k := &kernels{queues: newQueues(setup)}
	positions := make([]int, len(setup.Jobs))
	for j := range positions {
		positions[j] = j
	}
	perLaunch := 1
	if setup.Options.SingleStream {
		perLaunch = len(positions)
	}
	for jobs := range slices.Chunk(positions, perLaunch) {
		l := &launch{queue: k.add(jobs...)}
		k.launches = append(k.launches, l)
		if err := k.prepare(l, shape, order); err != nil {
			return nil, errors.Join(k.blame(l.queue, err), k.Close())
		}
	}
	return k, nil
}

func (k *kernels) arrange(l *launch, shape kernelShape, order transfer.BlockOrder) ([]kernel.Part, error) {
	var owned []ownedPart
	for _, j := range l.jobs {
		parts, err := shape.parts(&k.Jobs[j])
		if err != nil {
			return nil, err
		}
		for member, part := range parts {
			owned = append(owned, ownedPart{part, j, member})
		}
	}
	switch {
	case order == transfer.Interleaved:
		slices.SortStableFunc(owned, func(a, b ownedPart) int { return a.member - b.member })
	case order == transfer.Shuffled && k.Options.SingleStream:
		rand.Shuffle(len(owned), func(a, b int) { owned[a], owned[b] = owned[b], owned[a] })
	}
	parts := make([]kernel.Part, len(owned))
	l.owners = make([]int, len(owned))
	for i := range owned {
		parts[i], l.owners[i] = owned[i].Part, owned[i].job
	}
	return parts, nil
}

func (k *kernels) prepare(l *launch, shape kernelShape, order transfer.BlockOrder) error {
	parts, err := k.arrange(l, shape, order)
	if err != nil {
		return err
	}
	l.stamps = make([]kernel.Stamp, len(parts))
	stampsAt := len(kernel.SliceBytes(parts))
	size := stampsAt + len(kernel.SliceBytes(l.stamps))
	ticketsAt := map[int]int{}
	for _, j := range l.jobs {
		if k.drawsTickets(&k.Jobs[j], shape.tileBytes()) {
			ticketsAt[j], size = size, size+4*k.Options.SubIterations
		}
	}
	if l.table, err = k.device.Alloc(transfer.GPUDefault, int64(size)); err != nil {
		return err
	}
	l.stampsAt = l.table.Address() + uintptr(stampsAt)
	for i, j := range l.owners {
		if at, ok := ticketsAt[j]; ok {
			parts[i].Tickets = l.table.Address() + uintptr(at)
		}
	}
	id, run := shape.launch(parts, kernel.TransferArgs{
		Parts: l.table.Address(), Stamps: l.stampsAt,
		PartCount: uint32(len(parts)), SubIterations: uint32(k.Options.SubIterations),
	})
	table := make([]byte, size)
	copy(table, kernel.SliceBytes(parts))
	if err := k.device.Write(l.table.Address(), table); err != nil {
		return err
	}
	if run.Kernel, err = k.device.Kernel(id); err != nil {
		return err
	}
	run.MarkStart, run.MarkStop = k.Options.UseEvents, k.Options.UseEvents
	l.submit = func(context.Context) error { return l.stream.Launch(&run) }
	if err := k.openStream(l.queue); err != nil {
		return err
	}
	return l.stream.Prepare(&run)
}

// drawsTickets tells whether a job's blocks should take tiles as they become free. That costs each a little,
// and pays once they fill the memory's bandwidth, when some are starved and would finish late.
func (k *kernels) drawsTickets(job *Job, tileBytes int64) bool {
	const leastTilesPerBlock, mostCounters = 4, 1 << 16
	gpu, blocks := &k.Host().GPUs[k.Device.Index], job.Workers(k.Options.Data.BlockBytes)
	if !gpu.Can.BalancedBlocks || tileBytes == 0 || 3*blocks <= gpu.CUs || k.Options.SubIterations > mostCounters {
		return false
	}
	tiles := job.Bytes / tileBytes
	return tiles >= int64(leastTilesPerBlock*blocks) && tiles < math.MaxInt32
}

func (k *kernels) Collect(sample *Sample) (err error) {
	for _, l := range k.launches {
		if err := k.readStamps(l); err != nil {
			return err
		}
		if k.Options.RecordCUs {
			l.listCUs(sample.CUs)
		}
	}
	if !k.Options.SingleStream {
		return k.queues.Collect(sample)
	}
	l := k.launches[0]
	if sample.Executor, err = k.elapsed(l.queue); err != nil {
		return err
	}
	k.timeJobs(l, sample)
	return nil
}

// readStamps also proves that every sub-executor ran, which nothing else does for a read-only transfer.
func (k *kernels) readStamps(l *launch) error {
	previous := slices.Clone(l.stamps)
	if err := k.device.Read(kernel.SliceBytes(l.stamps), l.stampsAt); err != nil {
		return k.blame(l.queue, err)
	}
	for i, stamp := range l.stamps {
		if stamp.Stop == previous[i].Stop {
			return k.Jobs[l.owners[i]].Fail(fmt.Errorf("block %d of the kernel did not run; if it was aimed at an XCC, no block landed there", i))
		}
	}
	return nil
}

func (l *launch) listCUs(byJob [][]transfer.CU) {
	for _, j := range l.jobs {
		byJob[j] = nil
	}
	for i, stamp := range l.stamps {
		byJob[l.owners[i]] = append(byJob[l.owners[i]], transfer.CU{XCC: int(stamp.XCC), Index: int(stamp.CU)})
	}
	for _, j := range l.jobs {
		slices.SortFunc(byJob[j], func(a, b transfer.CU) int { return cmp.Or(a.XCC-b.XCC, a.Index-b.Index) })
		byJob[j] = slices.Compact(byJob[j])
	}
}

// timeJobs gives each job the time from the first start to the last stop of its sub-executors.
func (k *kernels) timeJobs(l *launch, sample *Sample) {
	starts, stops := slices.Repeat([]uint64{math.MaxUint64}, len(k.Jobs)), make([]uint64, len(k.Jobs))
	for i, stamp := range l.stamps {
		j := l.owners[i]
		starts[j], stops[j] = min(starts[j], stamp.Start), max(stops[j], stamp.Stop)
	}
	tick := float64(time.Millisecond) / float64(k.Host().GPUs[k.Device.Index].ClockKHz)
	for j := range k.Jobs {
		// Work shorter than a tick counts as one.
		sample.Jobs[j] = time.Duration(float64(max(stops[j]-starts[j], 1)) * tick)
		const coarseness = 10 * time.Microsecond
		if k.Options.UseEvents && sample.Jobs[j] > sample.Executor+sample.Executor/10+coarseness {
			k.Warn(k.Jobs[j].Index, "the GPU's clock shows more time than the whole launch took: its rate is wrong, or its XCCs disagree")
		}
	}
}

func (k *kernels) Close() error {
	failures := []error{k.queues.Close()}
	for _, l := range k.launches {
		if l.table != nil {
			failures = append(failures, l.table.Free())
		}
	}
	return errors.Join(failures...)
}
