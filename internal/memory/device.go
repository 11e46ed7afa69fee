package memory

import (
	"errors"
	"slices"

	"transferbench/internal/gpu"
	"transferbench/internal/kernel"
	"transferbench/internal/pattern"
	"transferbench/pkg/transfer"
)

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
