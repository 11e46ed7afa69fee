package preset

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// rawStamps is the SHOW_ITERATIONS from which readings are shown as they are.
const rawStamps = 2

type wallclock struct {
	passes
	gpus, blocks  hostInt
	reads, detail int
	barrier       bool
	mask          int64
}

func declareWallclock(s *Setup) Probe {
	p := &wallclock{passes: passes{s.Options.Warmups, s.Options.Iterations}, reads: 10_000, barrier: true}
	blocksWithoutXCCs := func(host *topology.Host) int {
		if gpu := firstGPU(host); gpu.XCCs == 0 {
			return gpu.CUs
		}
		return 0
	}
	s.add(
		s.gpuCountVariable(&p.gpus).Echo("Limit to using %v GPUs (per rank)"),
		p.timedVariable().Echo("Number of iterations"),
		settings.Int("NUM_TIMESTAMPS", &p.reads, settings.Between(0, 1<<24), "Readings in the loop that finds the cost of one.").
			Echo("Number of timestamps to collect in a loop for cost analysis"),
		p.warmupVariable().Echo("Number of warmup iterations"),
		settings.Custom("SHOW_ITERATIONS", &p.detail, detailLevel(&s.Options.RecordCUs), "1 adds a row for each repetition, and 2 shows its readings as they are.").
			Echo("Showing per iteration details. Set to 2 to see raw wallclock values"),
		settings.Flag("USE_BARRIER", &p.barrier, "Read the clock on a common signal instead of as each block starts.").
			EchoEach("No barrier before timestamp", "Using barrier before timestamp"),
		s.hostInt("USE_BLOCKCOUNT", &p.blocks, settings.Between(0, transfer.MaxSubExecutors-1), blocksWithoutXCCs, "Above 0, compare this many blocks instead of the XCCs.").
			Default("`0`; on NVIDIA the CUs of GPU 0").Echo("If set to non-zero will launch this many blocks instead"),
		settings.Int("XCC_MASK", &p.mask, settings.AtLeast(0), "Each bit that is set leaves out that XCC.").Echo("Mask for disabling XCCs"),
	)
	return p.run
}

// detailLevel reads a general flag, which has been read just before, as a number if it is written as one.
func detailLevel(flag *bool) settings.Syntax[int] {
	return settings.Syntax[int]{Valid: "0 to 2", Format: strconv.Itoa, Parse: func(text string) (int, error) {
		if !*flag {
			return 0, nil
		}
		level, _ := settings.ParseInt(text)
		return int(max(level, 1)), nil
	}}
}

// items is how many XCCs or blocks are compared.
func (p *wallclock) items(b *Bench, gpus int) (int, error) {
	if p.blocks.value > 0 {
		return p.blocks.value, nil
	}
	xccs := firstGPU(b.host()).XCCs
	for at := range product(b.Ranks, upTo(gpus)) {
		if other := b.Cluster[at[0]].GPUs[at[1]].XCCs; other != xccs || xccs == 0 {
			return 0, session.Unfit("GPU %d of %s has %d XCCs and the first GPU %d; USE_BLOCKCOUNT compares blocks instead", at[1], b.describeRank(at[0]), other, xccs)
		}
	}
	if left := len(slices.DeleteFunc(upTo(xccs), p.masks)); left < min(2, xccs) {
		return 0, fmt.Errorf("XCC_MASK=%#x leaves %d of %d XCCs, so there is nothing to compare", p.mask, left, xccs)
	}
	return xccs, nil
}

func (p *wallclock) masks(xcc int) bool { return p.mask>>xcc&1 != 0 }

// readings maps each XCC, or each block, to what it read.
func (p *wallclock) readings(sample coordinator.ClockSample) map[int]uint64 {
	readings := map[int]uint64{}
	for block, ticks := range sample.Ticks {
		if xcc := sample.XCCs[block]; p.blocks.value > 0 {
			readings[block] = ticks
		} else if !p.masks(xcc) {
			readings[xcc] = ticks
		}
	}
	return readings
}

func (p *wallclock) run(ctx context.Context, s *session.Session) error {
	b := probeBench(s)
	gpus, err := b.gpus(&p.gpus, 1)
	if err != nil {
		return err
	}
	items, err := p.items(b, gpus)
	if err != nil {
		return err
	}
	byGPU := make([][][]coordinator.ClockSample, gpus)
	for gpu := range byGPU {
		probe := coordinator.ClockProbe{Blocks: items, Barrier: p.barrier, Reads: p.reads, Warmups: p.warmups, Samples: p.timed}
		if byGPU[gpu], err = s.Probes.ProbeClock(ctx, gpu, probe); err != nil {
			return err
		}
	}
	summary, err := p.print(b, items, byGPU)
	if err != nil {
		return err
	}
	s.WarnOfSharedHosts()
	return s.Record(ctx, summary)
}

func (p *wallclock) print(b *Bench, items int, byGPU [][][]coordinator.ClockSample) (record.Summary, error) {
	kHz := firstGPU(b.host()).ClockKHz
	t := clockTable{wallclock: p, microseconds: 1000 / float64(kHz)}
	if p.detail > 0 && p.blocks.value == 0 {
		t.xccs = items
	}
	t.addHeading()
	for _, rank := range b.Ranks {
		t.grid.RuleAbove(t.grid.Rows())
		for gpu := range byGPU {
			if err := t.addGPU(rank, gpu, byGPU[gpu][rank]); err != nil {
				return t.summary, err
			}
		}
	}
	b.Printf("Running %d iterations on %d items.  Detected wall clock rate of %dKhz = %.2f usec per cycle\n\n", p.timed, items, kHz, t.microseconds)
	b.printTable(&t.grid)
	least, most := t.deltas.min(), t.deltas.max()
	b.Printf("\nMinimum Delta detected: %.2f cycles (%.2f usec)\nMaximum Delta detected: %.2f cycles (%.2f usec)\n",
		least, least*t.microseconds, most, most*t.microseconds)
	return t.summary, nil
}

type clockTable struct {
	*wallclock
	// microseconds is the length of a tick.
	microseconds float64
	// xccs is the number of columns for single readings. Without any, samples get no rows.
	xccs int

	grid report.Grid
	// deltas has the mean of each GPU, in ticks.
	deltas  samples
	summary record.Summary
}

func (t *clockTable) addHeading() {
	cells := []string{"Rank", "GPU", "Iter", "Delta(cycles)", "Delta(usec)"}
	for xcc := range t.xccs {
		cells = append(cells, fmt.Sprintf(" XCC %d ", xcc))
	}
	t.grid.AddRow(append(cells, "TS cost(usec)")...)
	for column := range len(cells) + 1 {
		t.grid.AlignColumn(column, report.Center)
	}
}

func (t *clockTable) addGPU(rank, gpu int, measured []coordinator.ClockSample) error {
	addRow := func(label, ticks string, delta float64, readings []string, readTicks float64) {
		cells := []string{strconv.Itoa(rank), strconv.Itoa(gpu), label, ticks, fmt.Sprintf("%.2f", delta*t.microseconds)}
		t.grid.AddRow(append(append(cells, readings...), fmt.Sprintf("%.4f", readTicks*t.microseconds))...)
	}
	var deltas, costs samples
	for i, sample := range measured {
		readings := t.readings(sample)
		sorted := slices.Sorted(maps.Values(readings))
		if len(sorted) < min(2, len(sample.Ticks)) {
			return fmt.Errorf("the blocks on %s landed on %d of the XCCs to compare, so there is no delta", gpuPath(rank, gpu), len(sorted))
		}
		delta := sorted[len(sorted)-1] - sorted[0]
		deltas, costs = append(deltas, float64(delta)), append(costs, sample.ReadTicks)
		if t.xccs > 0 {
			addRow(strconv.Itoa(i), strconv.FormatUint(delta, 10), float64(delta), t.readingCells(readings, sorted[0]), sample.ReadTicks)
		}
	}
	addRow("AVG", fmt.Sprintf("%.2f", deltas.mean()), deltas.mean(), make([]string, t.xccs), costs.mean())

	t.deltas = append(t.deltas, deltas.mean())
	inNanoseconds := func(name string, ticks float64) record.Figure {
		return record.Figure{Name: name, Path: gpuPath(rank, gpu), Unit: record.Nanoseconds, Value: record.Number(ticks * t.microseconds * nsPerMicrosecond)}
	}
	t.summary.Figures = append(t.summary.Figures, inNanoseconds("clock delta", deltas.mean()), inNanoseconds("clock read", costs.mean()))
	return nil
}

func (t *clockTable) readingCells(readings map[int]uint64, earliest uint64) []string {
	if t.detail >= rawStamps {
		earliest = 0
	}
	cells := slices.Repeat([]string{"SKIP"}, t.xccs)
	for xcc := range cells {
		if ticks, ok := readings[xcc]; ok {
			cells[xcc] = strconv.FormatUint(ticks-earliest, 10)
		}
	}
	return cells
}
