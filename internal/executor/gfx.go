package executor

import (
	"context"
	"fmt"
	"slices"

	"transferbench/internal/gpu"
	"transferbench/internal/kernel"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// gfx shapes the transfer kernel as the GFX options say.
type gfx struct {
	*Setup
	gpu *topology.GPU
}

func newGFX(_ context.Context, setup *Setup) (Executor, error) {
	return newKernels(setup, gfx{setup, &setup.Host().GPUs[setup.Device.Index]}, setup.Options.GFX.BlockOrder)
}

func (g gfx) parts(job *Job) ([]kernel.Part, error) {
	options := &g.Options.GFX
	xcc, err := g.wantedXCC(job)
	if err != nil {
		return nil, err
	}
	spans := transfer.Split(job.Bytes, job.SubExecutors, g.Options.Data.BlockBytes)
	team := kernel.Team{Size: 1, Waves: options.BlockSize / g.gpu.WaveSize, Unroll: options.Unroll, WaveOrder: options.WaveOrder}
	if options.WaveSubExecutors {
		team.Waves = 1
	}
	parts := make([]kernel.Part, len(spans))
	for member, span := range spans {
		if options.SingleTeam {
			team.Size = len(spans)
			parts[member] = team.Part(member, job.From, job.To, 0, job.Bytes)
		} else {
			parts[member] = team.Part(0, job.From, job.To, span.Offset, span.Bytes)
		}
		parts[member].XCC = xcc
	}
	return parts, nil
}

func (g gfx) tileBytes() int64 {
	options := &g.Options.GFX
	if options.WaveOrder != transfer.BalancedWaveOrder || !options.SingleTeam || options.WaveSubExecutors {
		return 0
	}
	return int64(options.BlockSize * options.Unroll * options.WordSize * 4)
}

func (g gfx) wantedXCC(job *Job) (uint32, error) {
	table, gpus := g.Options.GFX.XCCTable, len(g.Host().GPUs)
	switch {
	case job.Executor.HasSub:
		return uint32(job.Executor.Sub), nil
	case len(table) == 0 || len(job.Destinations) != 1 || !job.Destinations[0].Kind.OnGPU() || job.Destinations[0].Index >= gpus:
		return kernel.AnyXCC, nil
	case len(table) < gpus*gpus:
		return 0, fmt.Errorf("XCC_PREF_TABLE has %d entries, and %d GPUs need %d", len(table), gpus, gpus*gpus)
	}
	xcc := table[g.Device.Index*gpus+job.Destinations[0].Index]
	if xcc < 0 || xcc >= g.gpu.XCCs {
		return 0, fmt.Errorf("XCC_PREF_TABLE names XCC %d, and GPU %d has %d", xcc, g.Device.Index, g.gpu.XCCs)
	}
	return uint32(xcc), nil
}

func (g gfx) launch(parts []kernel.Part, args kernel.TransferArgs) (kernel.ID, gpu.Launch) {
	options := &g.Options.GFX
	run := gpu.Launch{Copies: 1, Blocks: len(parts), Threads: options.BlockSize}
	if options.WaveSubExecutors {
		waves := options.BlockSize / g.gpu.WaveSize
		args.WavesPerBlock, run.Blocks = uint32(waves), (len(parts)+waves-1)/waves
	}
	// To aim at an XCC, a block is launched on each and all but one leave. Then no part may be content with any.
	if slices.ContainsFunc(parts, func(p kernel.Part) bool { return p.XCC != kernel.AnyXCC }) {
		run.Copies = g.gpu.XCCs
		for i := range parts {
			if parts[i].XCC == kernel.AnyXCC {
				parts[i].XCC = uint32(i % g.gpu.XCCs)
			}
		}
	}
	general := slices.ContainsFunc(parts, func(p kernel.Part) bool { return p.SourceCount != 1 || p.DestinationCount != 1 })
	if options.Kernel != transfer.GeneralKernel && !general {
		args.CopyOnly = 1
	}
	run.Args = kernel.Bytes(&args)

	variant := kernel.Variant{Unroll: options.Unroll, WordSize: options.WordSize, Temporal: options.Temporal, Bound: 256}
	if options.BlockSize > variant.Bound {
		variant.Bound = 1024
	}
	return variant.ID(), run
}
