package memory

import (
	"context"
	"errors"
	"math"
	"slices"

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

// devicePass is the Fill or Check kernels of one GPU.
type devicePass struct {
	id       kernel.ID
	device   gpu.Device
	blocks   int
	regions  []*Region
	failures []*error

	stream gpu.Stream
	// scratch holds firstWrong, then the unit of a repeated pattern.
	scratch    gpu.Memory
	firstWrong []uint64
	queued     int64
	err        error
}

func (p *devicePass) start() error {
	function, err := p.device.Kernel(p.id)
	if err != nil {
		return err
	}
	if p.stream, err = p.device.NewStream(nil); err != nil {
		return err
	}
	if p.id == kernel.Check {
		p.firstWrong = slices.Repeat([]uint64{nothingWrong}, len(p.regions))
	}
	var scratch uintptr
	// All regions of a test have the same unit.
	if content := slices.Concat(kernel.SliceBytes(p.firstWrong), kernel.SliceBytes(p.regions[0].Pattern.Words)); len(content) > 0 {
		if p.scratch, err = p.device.Alloc(transfer.GPUDefault, int64(len(content))); err != nil {
			return err
		}
		scratch = p.scratch.Address()
		if err := p.device.Write(scratch, content); err != nil {
			return err
		}
	}
	for i, r := range p.regions {
		words := r.bytes() / 4
		args := DataArgs(&r.Pattern)
		args.Data, args.Words = r.address(), uint64(words)
		args.FirstWrong, args.Unit = scratch+uintptr(8*i), scratch+uintptr(8*len(p.firstWrong))
		args.Blocks = uint32(min(int64(p.blocks), (words+kernel.DataTileWords-1)/kernel.DataTileWords))
		p.queued += r.bytes()
		launch := gpu.Launch{Kernel: function, Copies: 1, Blocks: int(args.Blocks), Threads: kernel.DataThreads, Args: kernel.Bytes(&args)}
		if err := p.stream.Launch(&launch); err != nil {
			return err
		}
	}
	return nil
}

// DataArgs describes a pattern to the Fill and Check kernels.
func DataArgs(p *pattern.Pattern) kernel.DataArgs {
	return kernel.DataArgs{
		Mode: uint32(p.Mode), Seed: p.Seed, First: p.First, Count: p.Count, Flip: p.Flip,
		Limits: p.Limits, UnitWords: uint32(len(p.Words)),
	}
}

func (p *devicePass) finish() {
	if p.stream != nil {
		p.err = errors.Join(p.err, p.stream.Wait(p.queued), p.stream.Close())
	}
	if p.err == nil && p.id == kernel.Check {
		p.err = p.device.Read(kernel.SliceBytes(p.firstWrong), p.scratch.Address())
	}
	if p.scratch != nil {
		p.err = errors.Join(p.err, p.scratch.Free())
	}
	for i, failure := range p.failures {
		*failure = p.err
		if p.err == nil && p.id == kernel.Check && p.firstWrong[i] != nothingWrong {
			*failure = p.mismatch(p.regions[i], p.firstWrong[i])
		}
	}
}

func (p *devicePass) mismatch(r *Region, index uint64) error {
	wrong := &pattern.Mismatch{Offset: int64(4 * index), Want: r.Pattern.Word(index)}
	if err := p.device.Read(kernel.Bytes(&wrong.Got), r.address()+uintptr(wrong.Offset)); err != nil {
		return err
	}
	return wrong
}
