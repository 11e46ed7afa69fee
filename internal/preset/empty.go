package preset

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

// largestGrid is also how far an empty GRIDSIZES sweeps.
const largestGrid = 65535

type empty struct {
	passes
	batches, grids, blockSizes []int
	gpus                       hostInt
	attachEvents               bool
}

func declareEmpty(s *Setup) Probe {
	gpu := firstGPU(s.host())
	p := &empty{
		passes:  passes{warmups: s.Options.Warmups, timed: 5},
		batches: []int{0, 1, 16, 256}, grids: []int{max(1, gpu.CUs)}, blockSizes: []int{256}, attachEvents: gpu.Can.AttachedEvents,
	}
	s.add(
		inlineList("BATCHSIZES", &p.batches, settings.Between(0, 1<<20), "The numbers of launches before each wait.").
			Echo("Kernels per batch before hipStreamSynchronize"),
		inlineList("GRIDSIZES", &p.grids, settings.Between(1, largestGrid), "The numbers of blocks of a launch. A lone comma is all of them.").
			Default("the CUs of GPU 0").Echo("Grid X dimension (# threadblocks per kernel launch, set to ',' to sweep all)"),
		inlineList("BLOCKSIZES", &p.blockSizes, settings.Between(1, 1024), "The numbers of threads of a block.").
			Echo("Thread-block width (blockDim.x)"),
		s.gpuCountVariable(&p.gpus).Echo("GPUs per rank to benchmark"),
		p.timedVariable().Echo("Timed passes per cell (HIP and CPU measured separately each pass)"),
		p.warmupVariable().Echo("Untimed warmup iterations"),
		settings.Flag("OUTPUT_TO_CSV", &s.Display.CSV, "Print only the table, with commas.").PerRank().Echo("CSV formatting for result table"),
		settings.Flag("SHOW_ITERATIONS", &s.Options.RecordCUs, "Add a column for each repetition.").
			Echo("Show per-iteration EVT/CPU columns before MIN/AVG/MAX"),
		settings.Flag("USE_EXT_LAUNCH", &p.attachEvents, "Attach the events to the first and last launch instead of recording them around those.").
			Default("`1` on AMD").Echo("Use hipExtLaunchKernelGGL to combine hipEvents with kernel launch"),
	)
	return p.run
}

func (p *empty) check(b *Bench) (gpus int, err error) {
	if err := cmp.Or(notEmpty("BATCHSIZES", p.batches), notEmpty("BLOCKSIZES", p.blockSizes)); err != nil {
		return 0, err
	}
	if gpus, err = b.gpus(&p.gpus, 1); err != nil {
		return 0, err
	}
	for _, rank := range b.Ranks {
		if gpu := firstGPU(&b.Cluster[rank]); p.attachEvents && !gpu.Can.AttachedEvents {
			return 0, fmt.Errorf("USE_EXT_LAUNCH=1: %s cannot attach events to a launch", gpu.Name)
		}
	}
	return gpus, nil
}

func (p *empty) run(ctx context.Context, s *session.Session) error {
	b := probeBench(s)
	gpus, err := p.check(b)
	if err != nil {
		return err
	}
	grids := p.grids
	if len(grids) == 0 {
		grids = upTo(largestGrid + 1)[1:]
	}
	p.printHeading(b)
	for c := range product(p.batches, grids, p.blockSizes) {
		probe := coordinator.LaunchProbe{Batch: c[0], Blocks: c[1], Threads: c[2], Warmups: p.warmups, Passes: p.timed, AttachEvents: p.attachEvents}
		byGPU := make([][]coordinator.LaunchTimes, gpus)
		for gpu := range byGPU {
			if byGPU[gpu], err = s.Probes.ProbeLaunches(ctx, gpu, probe); err != nil {
				return err
			}
		}
		var summary record.Summary
		for at := range product(b.Ranks, upTo(gpus)) {
			rank, gpu := at[0], at[1]
			summary.Figures = append(summary.Figures, printLaunchRow(b, &probe, rank, gpu, byGPU[gpu][rank])...)
		}
		if err := s.Record(ctx, summary); err != nil {
			return err
		}
	}
	s.WarnOfSharedHosts()
	return nil
}

func (p *empty) printHeading(b *Bench) {
	if !b.Display.CSV {
		b.Printf("EmptyKernel preset: times in microseconds per kernel launch (averaged across batch size).\n\n" +
			"Evt = hipEvent measured time\nCpu = CPU wallclock measured time\n\n")
	}
	var suffixes []string
	if b.Display.Iterations {
		for pass := range p.timed {
			suffixes = append(suffixes, fmt.Sprint(pass))
		}
	}
	suffixes = append(suffixes, "Min", "Avg", "Max")
	for _, percent := range b.Display.Percentiles {
		suffixes = append(suffixes, fmt.Sprint("p", percent))
	}
	fields := []string{"BatS", "    GrdS", "BlkS", "Rank", "GPU"}
	for _, clock := range []string{"Evt", "Cpu"} {
		for _, suffix := range suffixes {
			fields = append(fields, fmt.Sprintf("%6s", clock+suffix))
		}
	}
	b.Printf("%s\n", strings.Join(fields, b.Display.Separator()))
}

// printLaunchRow returns the row's figures by events and by the host's clock.
func printLaunchRow(b *Bench, probe *coordinator.LaunchProbe, rank, gpu int, times coordinator.LaunchTimes) (figures []record.Figure) {
	separator := b.Display.Separator()
	b.Printf(strings.Join([]string{"%4d", "%8d", "%4d", "%4d", "%3d"}, separator), probe.Batch, probe.Blocks, probe.Threads, rank, gpu)
	for i, batches := range [][]time.Duration{times.Events, times.Host} {
		ns := samplesOf(batches, func(d time.Duration) float64 { return float64(d) / float64(max(1, probe.Batch)) })
		var columns []float64
		if b.Display.Iterations {
			columns = slices.Clone(ns)
		}
		columns = append(columns, ns.min(), ns.mean(), ns.max())
		for _, percent := range b.Display.Percentiles {
			columns = append(columns, report.Percentile(slices.Sorted(slices.Values(ns)), percent))
		}
		for _, column := range columns {
			b.Printf("%s%6.3f", separator, column/nsPerMicrosecond)
		}
		figures = append(figures, record.Figure{
			Name: fmt.Sprintf("launch %s batch %d grid %d block %d", []string{"event-timed", "cpu-timed"}[i], probe.Batch, probe.Blocks, probe.Threads),
			Path: gpuPath(rank, gpu), Unit: record.Nanoseconds, Value: record.Number(ns.mean()), Samples: ns, Validation: transfer.NothingToCheck,
		})
	}
	b.Printf("\n")
	return figures
}
