package preset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

const hbmBytes = 1 << 30

type hbm struct {
	passes
	memory                                     transfer.MemoryKind
	gpus                                       []int
	blocks, blockSizes, unrolls, elements      []int
	temporalMask, buffers, prewarmMilliseconds int
	criterion, details                         int
	extra, wallClock                           bool
}

// The figures that CRITERIA numbers.
var hbmCriteria = [...]func(samples) float64{samples.max, samples.mean, samples.min}

func declareHBM(s *Setup) Probe {
	p := &hbm{
		passes: passes{timed: 100}, memory: transfer.GPUDefault, buffers: 2, prewarmMilliseconds: 50, wallClock: true,
		blocks: []int{max(1, firstGPU(s.host()).CUs)}, blockSizes: []int{256, 512}, unrolls: []int{16, 8, 4}, elements: []int{16, 8}, temporalMask: 3,
	}
	s.add(
		inlineList("BLOCKSIZES", &p.blockSizes, settings.Between(128, 1024).MultipleOf(128), "The threads of a block to try.").
			Echo("Threadblock sizes to sweep over (multiple of 128 up to 1024)"),
		settings.Int("CRITERIA", &p.criterion, settings.Between(0, 2), "What picks the best configuration: its 0 fastest, 1 mean or 2 slowest iteration.").
			EchoFunc(func() string {
				return "Reporting highest " + []string{"MAX", "AVG", "MIN"}[p.criterion] + " bandwidth (0=MAX,1=AVG,2=MIN)"
			}),
		inlineList("ELEM_BYTES", &p.elements, settings.OneOf(4, 8, 16), "The bytes of one load to try.").
			Echo("Element sizes in bytes to sweep over (must contain only 4,8 or 16)"),
		inlineList("GPU_INDICES", &p.gpus, settings.AtLeast(0), "The GPUs of this rank to measure.").
			Default("all").PerRank().Echo("GPU indices to test.  Leave empty for all"),
		gpuKinds().variable("MEM_TYPE", &p.memory, "The kind of GPU memory."),
		settings.Int("NUM_BUFFERS", &p.buffers, settings.Between(1, 256), "Buffers that launches take turns on, so that none is read from a cache.").
			Echo("Number of buffers to rotate through (1 per iteration)"),
		p.timedVariable().Echo("Number of iterations to time"),
		inlineList("NUM_SUB_EXECS", &p.blocks, subExecutorRange(), "The numbers of blocks to try.").
			Default("the CUs of GPU 0").Echo("Number of subexecutors to sweep over (default to all available)"),
		settings.Int("PREWARM_MSEC", &p.prewarmMilliseconds, settings.Between(0, 3_600_000), "Milliseconds of untimed launches before each configuration.").
			Echo("Prewarm duration in msec"),
		settings.Int("SHOW_DETAILS", &p.details, settings.Between(0, 2), "With one rank, 1 prints every configuration and 2 every iteration too.").
			Echo("Show sweep details (ignored for multi-rank).  Setting to 2 shows per iteration output"),
		settings.Flag("SHOW_EXTRA", &p.extra, "Add the best configuration to the table.").Echo("Show best sweep config details"),
		settings.Int("TEMPORAL_MASK", &p.temporalMask, settings.Between(1, 3), "The loads to try: 1 ordinary, 2 non-temporal, 3 both.").
			Echo("Temporal mask (1 = temporal, 2 = non-temporal, 3 = both)"),
		inlineList("UNROLLS", &p.unrolls, settings.OneOf(1, 2, 4, 8, 16), "The loads in flight per thread to try.").
			Echo("Unroll factors to sweep over (must contain only 1,2,4,8 or 16)"),
		settings.Flag("USE_WALLCLOCK", &p.wallClock, "Time with the GPU's clock inside the kernel instead of with events around it.").
			EchoEach("Using events for timing", "Using GPU wall-clock for timing"),
	)
	s.derive(func() {
		if p.buffers > p.timed && s.Given("NUM_BUFFERS") {
			s.Warn(fmt.Sprintf("NUM_BUFFERS=%d is more than %d iteration(s) can use", p.buffers, p.timed))
		}
		p.buffers = min(p.buffers, p.timed)
		if len(s.Cluster) > 1 {
			p.details = 0
		}
	})
	return p.run
}

func (p *hbm) probe(s *session.Session) coordinator.ReadProbe {
	probe := coordinator.ReadProbe{
		Kind: p.memory, LeastBytes: hbmBytes, Buffers: p.buffers, Iterations: p.timed,
		Prewarm: time.Duration(p.prewarmMilliseconds) * time.Millisecond, UseEvents: !p.wallClock,
	}
	if s.BytesGiven {
		probe.LeastBytes = s.Bytes
	}
	for c := range product(p.blocks, p.blockSizes, p.unrolls, p.elements, []int{1, 2}) {
		if load := c[4]; p.temporalMask&load != 0 {
			probe.Shapes = append(probe.Shapes, coordinator.ReadShape{Blocks: c[0], Threads: c[1], Unroll: c[2], ElementBytes: c[3], NonTemporal: load == 2})
		}
	}
	return probe
}

// chooseGPUs returns the GPUs that each rank is to measure.
func (p *hbm) chooseGPUs(ctx context.Context, s *session.Session) ([][]int, error) {
	return collective.Gather(ctx, s.Group, collective.StageCheck, func(context.Context) ([]int, error) {
		gpus := len(s.Cluster[s.Group.Rank()].GPUs)
		if len(p.gpus) == 0 {
			return upTo(gpus), nil
		}
		return p.gpus, checkGPU("GPU_INDICES", slices.Max(p.gpus), gpus)
	})
}

func (p *hbm) run(ctx context.Context, s *session.Session) error {
	b := probeBench(s)
	err := errors.Join(notEmpty("BLOCKSIZES", p.blockSizes), notEmpty("ELEM_BYTES", p.elements), notEmpty("NUM_SUB_EXECS", p.blocks), notEmpty("UNROLLS", p.unrolls))
	if err := cmp.Or(err, b.needGPUs(1)); err != nil {
		return err
	}
	chosen, err := p.chooseGPUs(ctx, s)
	if err != nil {
		return err
	}
	rows, err := p.measure(ctx, s, chosen)
	if p.details == 0 {
		b.Printf("\n")
	}
	if err != nil {
		return err
	}
	b.printTable(p.table(rows))
	var summary record.Summary
	for _, row := range rows {
		summary.Figures = append(summary.Figures, row.figure())
		for _, doubt := range row.doubts {
			s.Warn(doubt)
		}
	}
	s.WarnOfSharedHosts()
	return s.Record(ctx, summary)
}

// measure takes the GPUs of a rank one after another, and all ranks at once. Its rows are in the order of ranks.
func (p *hbm) measure(ctx context.Context, s *session.Session, chosen [][]int) ([]hbmRow, error) {
	probe := p.probe(s)
	if p.details == 0 {
		fmt.Fprintf(s.Out, "Testing on at least %d bytes (%d configs per GPU): ", probe.LeastBytes, len(probe.Shapes))
	} else {
		fmt.Fprintln(s.Out, "GPU ## | #SE | BKSZ | UR | EB | TOTALBYTES | #STEP | MAX GB/s | AVG GB/s | MIN GB/s")
	}
	rows := make([][]hbmRow, len(chosen))
	for turn := 0; slices.ContainsFunc(chosen, func(gpus []int) bool { return turn < len(gpus) }); turn++ {
		if err := s.Flush(ctx); err != nil {
			return nil, err
		}
		gpu := coordinator.NoGPU
		if own := chosen[s.Group.Rank()]; turn < len(own) {
			gpu = own[turn]
		}
		answers, err := s.Probes.ProbeReads(ctx, gpu, probe)
		if err != nil {
			return nil, err
		}
		for rank, gpus := range chosen {
			if turn < len(gpus) {
				rows[rank] = append(rows[rank], p.best(s.Out, hbmRow{rank: rank, gpu: gpus[turn]}, &probe, answers[rank]))
			}
		}
		if p.details == 0 {
			fmt.Fprint(s.Out, strings.Repeat(".", len(p.blocks)*len(p.blockSizes)))
		}
	}
	return slices.Concat(rows...), nil
}

// An hbmRow is one configuration on one GPU.
type hbmRow struct {
	rank, gpu int
	shape     coordinator.ReadShape
	bytes     int64
	gbps      samples
	doubts    []string
}

// best returns the first of a GPU's configurations that none beats, and prints those that SHOW_DETAILS asks for.
func (p *hbm) best(out io.Writer, row hbmRow, probe *coordinator.ReadProbe, times coordinator.ReadTimes) (best hbmRow) {
	score := hbmCriteria[p.criterion]
	row.doubts = times.Doubts
	for i, shape := range probe.Shapes {
		row.shape, row.bytes = shape, shape.Bytes(probe.LeastBytes)
		row.gbps = samplesOf(times.Shapes[i], func(d time.Duration) float64 { return transfer.GBps(row.bytes, float64(d)) })
		if i == 0 || score(row.gbps) > score(best.gbps) {
			best = row
		}
		if p.details > 1 {
			for _, gbps := range row.gbps {
				row.printDetail(out, gbps)
			}
		}
		if p.details > 0 {
			row.printDetail(out, row.gbps.max(), row.gbps.mean(), row.gbps.min())
		}
	}
	return best
}

func (r *hbmRow) printDetail(out io.Writer, figures ...float64) {
	s := r.shape
	fmt.Fprintf(out, "GPU %02d | %3d | %4d | %2d | %2d | %10d | %5d", r.gpu, s.Blocks, s.Threads, s.Unroll, s.ElementBytes, r.bytes, r.bytes/s.StepBytes())
	for _, gbps := range figures {
		fmt.Fprintf(out, " | %8.3f", gbps)
	}
	fmt.Fprintln(out)
}

func (r *hbmRow) load() string {
	if r.shape.NonTemporal {
		return "non-temporal"
	}
	return "temporal"
}

func (r *hbmRow) figure() record.Figure {
	s := r.shape
	return record.Figure{
		Name: "read", Path: gpuPath(r.rank, r.gpu), Unit: record.GBps, Value: record.Number(r.gbps.mean()),
		Samples: r.gbps, Validation: transfer.NothingToCheck, Doubts: r.doubts,
		Note: fmt.Sprintf("%d blocks of %d threads, unroll %d, %d-byte %s loads", s.Blocks, s.Threads, s.Unroll, s.ElementBytes, r.load()),
	}
}

func (p *hbm) table(rows []hbmRow) *report.Grid {
	g := &report.Grid{}
	g.AddRow(" Rank ", " GPU ", " MaxBw (GB/s) ", " AvgBw (GB/s) ", " MinBw (GB/s) ")
	for i, r := range rows {
		at := g.AddRow(fmt.Sprintf(" %d ", r.rank), fmt.Sprintf(" %d ", r.gpu))
		for j, figure := range hbmCriteria {
			g.Set(at, 2+j, " %8.2f ", figure(r.gbps))
		}
		if i == 0 || r.rank != rows[i-1].rank {
			g.RuleAbove(at)
		}
		if p.extra {
			for j, value := range []any{r.shape.Blocks, r.shape.Threads, r.shape.Unroll, r.shape.ElementBytes, r.load()} {
				g.Set(0, 5+j, " %s ", []string{"#SE", "Blocksize", "Unroll", "EBytes", "Loads"}[j])
				g.Set(at, 5+j, " %v ", value)
			}
		}
	}
	g.RuleAbove(0, report.Last)
	g.RuleBefore(0, 2, 5, report.Last)
	return g
}
