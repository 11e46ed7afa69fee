package probe

import (
	"context"
	"errors"
	"fmt"

	"transferbench/internal/gpu"
	"transferbench/internal/kernel"
	"transferbench/pkg/transfer"
)

const (
	// signalDelay is the ticks that blocks get to start in, before they are told to read the clock.
	signalDelay = 10_000
	// signalBytes keeps the signal's cache line to itself.
	signalBytes = 256
)

// Clock asks what several blocks read from the GPU's clock at one moment. Consecutive blocks land on different XCCs.
type Clock struct {
	Blocks int
	// Barrier makes the moment a common signal instead of the start of each block.
	Barrier bool
	// Reads is the length of the loop that finds the cost of reading the clock.
	Reads            int
	Warmups, Samples int
}

// ClockSample is what the blocks of one launch read.
type ClockSample struct {
	// Ticks and XCCs are indexed by block.
	Ticks []uint64
	XCCs  []int
	// ReadTicks is the mean cost of one reading, from a second launch.
	ReadTicks float64
}

// Measure runs the probe.
func (p Clock) Measure(ctx context.Context, target *Target) (samples []ClockSample, err error) {
	if min(p.Blocks, p.Samples) < 1 || min(p.Reads, p.Warmups) < 0 {
		return nil, outOfRange(p)
	}
	r := clockReader{Clock: p, target: target}
	if r.kernel, err = target.device().Kernel(kernel.ClockSkew); err != nil {
		return nil, err
	}
	r.blank = make([]byte, signalBytes+len(kernel.SliceBytes(make([]kernel.Reading, p.Blocks))))
	if r.memory, err = target.device().Alloc(transfer.GPUDefault, int64(len(r.blank))); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.memory.Free()) }()
	if r.stream, err = target.device().NewStream(nil); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.stream.Close()) }()

	for pass := -p.Warmups; pass < p.Samples; pass++ {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		sample, err := r.sample()
		if err != nil {
			return nil, err
		}
		if pass >= 0 {
			samples = append(samples, sample)
		}
	}
	return samples, nil
}

type clockReader struct {
	Clock
	target *Target
	kernel gpu.Kernel
	stream gpu.Stream
	// memory holds the signal and then the readings. Each launch starts with blank in it.
	memory gpu.Memory
	blank  []byte
}

func (r *clockReader) sample() (sample ClockSample, err error) {
	moments, err := r.launch(r.Barrier, 0)
	if err != nil {
		return sample, err
	}
	loops, err := r.launch(false, r.Reads)
	if err != nil {
		return sample, err
	}
	for block := range r.Blocks {
		sample.Ticks, sample.XCCs = append(sample.Ticks, moments[block].First), append(sample.XCCs, int(moments[block].XCC))
		sample.ReadTicks += float64(loops[block].Last-loops[block].First) / float64(r.Reads+1) / float64(r.Blocks)
	}
	return sample, nil
}

func (r *clockReader) launch(barrier bool, reads int) ([]kernel.Reading, error) {
	args := kernel.ClockArgs{
		Readings: r.memory.Address() + signalBytes, Reads: uint32(reads),
		Delay: signalDelay, Patience: kernel.Ticks(r.target.Timeout/2, r.target.describe().ClockKHz),
	}
	launch := gpu.Launch{Kernel: r.kernel, Copies: 1, Blocks: r.Blocks, Threads: 1, Args: kernel.Bytes(&args)}
	if barrier {
		args.Signal = r.memory.Address()
		launch.Blocks++
	}
	device, readings := r.target.device(), make([]kernel.Reading, r.Blocks)
	if err := device.Write(r.memory.Address(), r.blank); err != nil {
		return nil, err
	}
	// The wait allows each reading the time of a byte.
	if err := errors.Join(r.stream.Launch(&launch), r.stream.Wait(int64(reads)*int64(r.Blocks))); err != nil {
		return nil, err
	}
	if err := device.Read(kernel.SliceBytes(readings), args.Readings); err != nil {
		return nil, err
	}
	for block, reading := range readings {
		if reading.Valid == 0 {
			return nil, fmt.Errorf("block %d did not read the clock: it did not run, or never saw the signal", block)
		}
	}
	return readings, nil
}
