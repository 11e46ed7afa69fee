package memory

import (
	"context"
	"math"

	"transferbench/internal/gpu"
	"transferbench/internal/host"
	"transferbench/internal/kernel"
	"transferbench/internal/pattern"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

const (
	// stagingBytes is how much GPU memory the host checks at a time.
	stagingBytes = 16 << 20
	// blocksPerCU keeps a GPU's memory busy during Fill and Check.
	blocksPerCU  = 16
	nothingWrong = math.MaxUint64
)

// Region is the data of one buffer and what it should hold.
type Region struct {
	Buffer  *Buffer
	Offset  int64
	Pattern pattern.Pattern
}

func (r *Region) address() uintptr { return r.Buffer.Address() + uintptr(r.Offset) }
func (r *Region) bytes() int64     { return r.Buffer.Bytes - r.Offset }
func (r *Region) view() []byte     { return host.View(r.address(), r.bytes()) }

// Contents fills and checks memory where it lives: with a kernel, or on all the cores of its node.
//
// Its methods return an error, or nil, for each region.
type Contents struct {
	Host *topology.Host
	GPUs gpu.Runtime
	Pool *host.Pool
}

// Fill writes each region's pattern.
func (c *Contents) Fill(ctx context.Context, regions []Region) []error {
	return c.visit(regions, kernel.Fill, func(r *Region) bool { return r.Buffer.Kind.OnGPU() }, func(r *Region) error {
		return r.Pattern.Fill(ctx, c.Pool, r.Buffer.Index, r.view())
	})
}

// Check compares each region with its pattern. Wrong data gives a *pattern.Mismatch.
func (c *Contents) Check(ctx context.Context, regions []Region, options *transfer.DataOptions) []error {
	onDevice := func(r *Region) bool { return r.Buffer.Kind.OnGPU() && options.ChecksOnDevice() }
	return c.visit(regions, kernel.Check, onDevice, func(r *Region) error {
		if !r.Buffer.Kind.OnGPU() {
			return r.Pattern.Check(ctx, c.Pool, r.Buffer.Index, r.view(), 0)
		}
		if options.ValidateDirect && c.Host.GPUs[r.Buffer.Index].Can.HostAccess {
			return r.Pattern.Check(ctx, c.Pool, topology.Unknown, r.view(), 0)
		}
		return c.checkCopy(ctx, r)
	})
}

func (c *Contents) checkCopy(ctx context.Context, r *Region) error {
	staging := make([]byte, min(r.bytes(), stagingBytes))
	for offset := int64(0); offset < r.bytes(); offset += stagingBytes {
		piece := staging[:min(r.bytes()-offset, stagingBytes)]
		if err := c.GPUs.Device(r.Buffer.Index).Read(piece, r.address()+uintptr(offset)); err != nil {
			return err
		}
		if err := r.Pattern.Check(ctx, c.Pool, topology.Unknown, piece, offset); err != nil {
			return err
		}
	}
	return nil
}

// visit starts the kernels of every GPU, does the host's share meanwhile, and then waits for the GPUs.
func (c *Contents) visit(regions []Region, id kernel.ID, onDevice func(*Region) bool, onHost func(*Region) error) []error {
	failures := make([]error, len(regions))
	passes := map[int]*devicePass{}
	for i := range regions {
		if r := &regions[i]; onDevice(r) {
			index := r.Buffer.Index
			if passes[index] == nil {
				passes[index] = &devicePass{id: id, device: c.GPUs.Device(index), blocks: c.Host.GPUs[index].CUs * blocksPerCU}
			}
			passes[index].regions = append(passes[index].regions, r)
			passes[index].failures = append(passes[index].failures, &failures[i])
		}
	}
	for _, pass := range passes {
		pass.err = pass.start()
	}
	for i := range regions {
		if !onDevice(&regions[i]) {
			failures[i] = onHost(&regions[i])
		}
	}
	for _, pass := range passes {
		pass.finish()
	}
	return failures
}
