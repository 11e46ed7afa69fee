package executor

import (
	"context"
	"errors"
	"time"

	"transferbench/internal/gpu"
	"transferbench/pkg/transfer"
)

// dma is the DMA and batched DMA executors: a queue for each transfer.
type dma struct {
	queues
	copiers []gpu.Copier
}

func newDMA(_ context.Context, setup *Setup) (Executor, error) {
	d := &dma{queues: newQueues(setup)}
	for j := range setup.Jobs {
		on := d.add(j)
		if err := d.prepare(on, &setup.Jobs[j]); err != nil {
			return nil, errors.Join(d.blame(on, err), d.Close())
		}
	}
	return d, nil
}

func (d *dma) prepare(on *queue, job *Job) error {
	if d.Device.Kind == transfer.DMA && (job.Executor.HasSub || d.Options.DirectDMA) {
		return d.prepareDirect(on, job)
	}
	once := func() error {
		for _, to := range job.To {
			if err := on.stream.Copy(to, job.From[0], job.Bytes); err != nil {
				return err
			}
		}
		return nil
	}
	if d.Device.Kind == transfer.BatchedDMA {
		batch := newBatch(job, d.Options.Data.BlockBytes)
		once = func() error { return on.stream.CopyBatch(batch) }
	}
	on.submit = func(ctx context.Context) error {
		if !d.Options.UseEvents {
			return d.repeat(ctx, once)
		}
		if err := on.stream.MarkStart(); err != nil {
			return err
		}
		// The event is our instrument and no part of the copy.
		on.start = time.Now()
		if err := d.repeat(ctx, once); err != nil {
			return err
		}
		return on.stream.MarkStop()
	}
	return d.openStream(on)
}

func (d *dma) prepareDirect(on *queue, job *Job) error {
	engine := gpu.AnyEngine
	if job.Executor.HasSub {
		engine = job.Executor.Sub
	}
	copier, err := d.device.NewCopier(job.To, job.From[0], engine)
	if err != nil {
		return err
	}
	d.copiers = append(d.copiers, copier)
	once := func() error { return copier.Copy(job.Bytes) }
	on.submit = func(ctx context.Context) error { return d.repeat(ctx, once) }
	return nil
}

func (d *dma) repeat(ctx context.Context, once func() error) error {
	for range d.Options.SubIterations {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := once(); err != nil {
			return err
		}
	}
	return nil
}

// newBatch has an entry for each sub-executor and destination, sub-executor by sub-executor.
func newBatch(job *Job, blockBytes int64) *gpu.Batch {
	batch := new(gpu.Batch)
	for _, span := range transfer.Split(job.Bytes, job.SubExecutors, blockBytes) {
		for _, to := range job.To {
			batch.Destinations = append(batch.Destinations, to+uintptr(span.Offset))
			batch.Sources = append(batch.Sources, job.From[0]+uintptr(span.Offset))
			batch.Bytes = append(batch.Bytes, span.Bytes)
		}
	}
	return batch
}

func (d *dma) Close() error {
	failures := []error{d.queues.Close()}
	for _, copier := range d.copiers {
		failures = append(failures, copier.Close())
	}
	return errors.Join(failures...)
}
