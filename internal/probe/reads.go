package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"transferbench/internal/executor"
	"transferbench/internal/memory"
	"transferbench/internal/pattern"
	"transferbench/internal/words"
	"transferbench/pkg/transfer"
)

// Reads asks how fast a GPU reads its own memory, with the transfer kernel in each of several shapes.
type Reads struct {
	Kind transfer.MemoryKind
	// Each launch reads at least LeastBytes, from the next of Buffers buffers.
	LeastBytes int64
	Buffers    int
	Shapes     []ReadShape
	// Prewarm is how long each shape runs before its timed iterations.
	Prewarm    time.Duration
	Iterations int
	// UseEvents times a launch with events instead of the clock inside the kernel.
	UseEvents bool
}

// ReadShape is one way to read: each block takes a contiguous share, and each thread Unroll elements at a time.
type ReadShape struct {
	Blocks, Threads, Unroll, ElementBytes int
	NonTemporal                           bool
}

// StepBytes is what all threads read at a time.
func (s ReadShape) StepBytes() int64 {
	return int64(s.Blocks) * int64(s.Threads) * int64(s.Unroll) * int64(s.ElementBytes)
}

// Bytes is what a launch reads: whole steps, at least one.
func (s ReadShape) Bytes(least int64) int64 {
	return max(1, (least+s.StepBytes()-1)/s.StepBytes()) * s.StepBytes()
}

// ReadTimes is the outcome of Reads.
type ReadTimes struct {
	// Shapes has the time of each iteration of each shape.
	Shapes [][]time.Duration
	// Doubts are the reasons not to trust them.
	Doubts []string
}

// Measure runs the probe.
func (p Reads) Measure(ctx context.Context, target *Target) (times ReadTimes, err error) {
	empty := func(s ReadShape) bool { return s.StepBytes() < 1 }
	if min(p.Buffers, p.Iterations, len(p.Shapes)) < 1 || slices.ContainsFunc(p.Shapes, empty) {
		return times, outOfRange(p)
	}
	r := reader{Reads: p, target: target}
	defer func() {
		for _, buffer := range r.buffers {
			err = errors.Join(err, buffer.Free())
		}
	}()
	if err := r.fillBuffers(ctx); err != nil {
		return times, err
	}
	if cache := target.describe().CacheBytes; p.LeastBytes*int64(p.Buffers) < 2*cache {
		r.doubt(fmt.Sprintf("the buffers are small beside the GPU's cache of %s, so this is not the speed of its memory alone", words.Amount(cache)))
	}
	for _, shape := range p.Shapes {
		samples, err := r.measure(ctx, shape)
		if job, ok := errors.AsType[*executor.JobError](err); ok {
			err = job.Err // there is no transfer to name
		}
		if err != nil {
			return times, err
		}
		times.Shapes = append(times.Shapes, samples)
	}
	times.Doubts = r.doubts
	return times, nil
}

type reader struct {
	Reads
	target  *Target
	buffers []*memory.Buffer
	doubts  []string
}

func (r *reader) doubt(text string) {
	if !slices.Contains(r.doubts, text) {
		r.doubts = append(r.doubts, text)
	}
}

func (r *reader) fillBuffers(ctx context.Context) error {
	request := memory.Request{Kind: r.Kind, Index: r.target.GPU}
	for _, shape := range r.Shapes {
		setup := r.setup(shape, 0)
		if _, err := transfer.Check([]transfer.Transfer{setup.Jobs[0].Transfer}, setup.Options, setup.Cluster); err != nil {
			return err
		}
		request.Bytes = max(request.Bytes, shape.Bytes(r.LeastBytes))
	}
	if _, err := r.target.Allocator.Reserve(slices.Repeat([]memory.Request{request}, r.Buffers)); err != nil {
		return err
	}
	var regions []memory.Region
	for i := range r.Buffers {
		buffer, err := r.target.Allocator.Take(ctx, request)
		if err != nil {
			return err
		}
		r.buffers = append(r.buffers, buffer)
		random := pattern.New(&transfer.DataOptions{FillCompress: []int{100}}, 0, i).Source(0)
		regions = append(regions, memory.Region{Buffer: buffer, Pattern: random})
	}
	return errors.Join(r.target.Contents.Fill(ctx, regions)...)
}

// setup describes a read-only transfer of the buffer at an address.
func (r *reader) setup(shape ReadShape, address uintptr) *executor.Setup {
	const waveUnrollBlock = 2 // the wave order in which neighbouring threads of a block read neighbouring elements
	t := r.target
	options := transfer.DefaultOptions(&t.Cluster[t.Rank])
	options.UseEvents = r.UseEvents
	options.GFX = transfer.GFXOptions{BlockSize: shape.Threads, Unroll: shape.Unroll, WordSize: shape.ElementBytes / 4, WaveOrder: waveUnrollBlock}
	if shape.NonTemporal {
		options.GFX.Temporal = 1
	}
	device := transfer.Device{Kind: transfer.GFX, Index: t.GPU, Rank: t.Rank}
	route := transfer.Route{Sources: []transfer.Memory{{Kind: r.Kind, Index: t.GPU, Rank: t.Rank}}, Executor: transfer.Executor{Device: device}}
	return &executor.Setup{
		Device: device, Options: &options, Cluster: t.Cluster, GPUs: t.Runtime, Timeout: t.Timeout,
		Jobs: []executor.Job{{
			Transfer: transfer.Transfer{Route: route, SubExecutors: shape.Blocks, Bytes: shape.Bytes(r.LeastBytes)}, From: []uintptr{address},
		}},
		Warn: func(_ int, text string) { r.doubt(text) },
	}
}

func (r *reader) measure(ctx context.Context, shape ReadShape) (samples []time.Duration, err error) {
	var executors []executor.Executor
	defer func() {
		for _, e := range executors {
			err = errors.Join(err, e.Close())
		}
	}()
	for _, buffer := range r.buffers {
		e, err := executor.New(ctx, r.setup(shape, buffer.Address()))
		if err != nil {
			return nil, err
		}
		executors = append(executors, e)
	}
	warm := time.Now().Add(r.Prewarm)
	for launch := 0; len(samples) < r.Iterations; launch++ {
		timed := launch > 0 && time.Now().After(warm)
		elapsed, err := r.read(ctx, executors[launch%len(executors)])
		if err != nil {
			return nil, err
		}
		if timed {
			samples = append(samples, elapsed)
		}
	}
	return samples, nil
}

func (r *reader) read(ctx context.Context, e executor.Executor) (time.Duration, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if err := e.Tasks()[0].Run(ctx); err != nil {
		return 0, err
	}
	sample := executor.Sample{Jobs: make([]time.Duration, 1)}
	if err := e.Collect(&sample); err != nil || r.UseEvents {
		return sample.Executor, err
	}
	return sample.Jobs[0], nil
}
