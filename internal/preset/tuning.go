package preset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

// tuning sweeps the options of one kind of executor over transfers that the user chooses.
type tuning struct {
	kind    transfer.ExecutorKind
	axes    axes
	columns []int
	// count transfers are written in expression.
	count      int
	expression string
	timing     timing
}

// timing is the clock behind the figures of a tuning.
type timing int

const (
	automatic timing = iota - 1
	byHost
	byExecutor
	byTransfer
)

func (t timing) String() string { return [...]string{"Aggregate-CPU", "HIP-event", "GPU wallclock"}[t] }

func (t timing) figure(result *transfer.Result) figure {
	var highest float64
	switch t {
	case byHost:
		return cpuTimed(result)
	case byExecutor:
		for i := range result.Executors {
			highest = max(highest, result.Executors[i].GBps())
		}
	default:
		highest = bandwidths(result).max().value
	}
	return whole(result, gbps(highest))
}

func declareGFXSweep(s *Setup) Program {
	gfx := transfer.DefaultOptions(s.host()).GFX
	waveOrders := &axis{"WAVE_ORDERS", "GFX_WAVE_ORDER", []int{gfx.WaveOrder}, " WvO ", "  %d  ", "WaveOrder"}
	wordSizes := &axis{"WORDSIZES", "GFX_WORD_SIZE", []int{gfx.WordSize}, " WSz ", "  %d  ", "WordSize"}
	temporal := &axis{"TEMPORAL_MODES", "GFX_TEMPORAL", []int{gfx.Temporal}, " TpM ", "  %d  ", "Temporal Mode"}
	blockSizes := &axis{"BLOCKSIZES", "GFX_BLOCK_SIZE", []int{256, 512, 768, 1024}, " BlkS ", " %4d ", "BlockSize"}
	unrolls := &axis{"UNROLLS", "GFX_UNROLL", []int{1, 2, 4, 8, 16}, " UnR ", " %2d  ", "Unroll"}
	kernels := &axis{"KERNELS", "GFX_KERNEL", []int{int(gfx.Kernel)}, " KrN ", " %2d  ", "Kernel"}
	p := &tuning{
		kind: transfer.GFX, axes: axes{waveOrders, wordSizes, temporal, blockSizes, unrolls, kernels},
		columns: []int{4, 8, 16, 32, 64}, count: 1, expression: "R0G0->R0G0->R0G0", timing: automatic,
	}
	s.add(blockSizes.variable(), kernels.followsOption(), p.countVariable(), p.columnsVariable(),
		temporal.followsOption(), p.timingVariable(), unrolls.variable(),
		waveOrders.followsOption(), wordSizes.followsOption(), p.expressionVariable())
	return p.run
}

func declareTDMSweep(s *Setup) Program {
	orders := &axis{"BLOCK_ORDERS", "TDM_BLOCK_ORDER", []int{0}, " BlkO ", "  %d   ", "BlockOrder"}
	blockSizes := &axis{"BLOCKSIZES", "TDM_BLOCK_SIZE", []int{64, 128, 256, 512, 1024}, "  BlkS  ", "  %4d  ", "BlockSize"}
	shared := &axis{"LDS_BYTES", "TDM_LDS_BYTES", []int{8192, 16384, 32768, 65536, 0}, "  LDSBytes ", "  %8d ", "LDS Bytes"}
	p := &tuning{
		kind: transfer.TDM, axes: axes{orders, blockSizes, shared},
		columns: []int{2, 4, 8, 16, 32, 64}, count: 1, expression: "G0->T0->G0", timing: automatic,
	}
	s.add(blockSizes.variable(), orders.variable().Echo("%v (0=sequential 1=interleaved 2=random)"),
		shared.variable().Echo("%v (0 = device max LDS per block)"),
		p.columnsVariable(), p.countVariable(), p.timingVariable(), p.expressionVariable())
	return p.run
}

func (p *tuning) expressionName() string { return executorName(p.kind) + "_TRANSFER" }

func (p *tuning) expressionVariable() settings.Var {
	return settings.Text(p.expressionName(), &p.expression, "The transfers, as a line writes them after its two numbers.")
}

func (p *tuning) countVariable() settings.Var {
	return settings.Int("NUM_TRANSFERS", &p.count, settings.Between(1, transfer.MaxTransfers),
		"How many transfers `"+p.expressionName()+"` writes out.").Echo("Number of Transfers specified in " + p.expressionName())
}

func (p *tuning) columnsVariable() settings.Var {
	return subExecutorList(&p.columns, "Sub-executors of each transfer: a column for each.")
}

func (p *tuning) timingVariable() settings.Var {
	return settings.Int("TIMING_MODE", &p.timing, settings.Between(automatic, byTransfer),
		"A cell is 0 the CPU-timed total, 1 the fastest executor, 2 the fastest transfer. "+
			"-1 is 2 for one transfer, 1 for one executor, else 0.").Echo("-1=auto 0=Aggregate CPU, 1=Executor Time, 2=Transfer Time")
}

func (p *tuning) run(b *Bench) error {
	transfers, err := p.transfers(b)
	if err := cmp.Or(p.axes.check(b.Options), notEmpty("NUM_SUB_EXECS", p.columns), err); err != nil {
		return err
	}
	// The shared memory that a block can have varies, so a TDM sweep expects holes.
	b.tolerant = p.kind == transfer.TDM
	timing, separator := p.chooseTiming(transfers), b.Display.Separator()
	p.printHeading(b, transfers, timing)

	var best winner
	highest := make(figures, len(p.columns))
	for values, options := range p.axes.settings(b.Options) {
		row := p.axes.fields(separator, values)
		for column, blocks := range p.columns {
			cell, err := p.measure(b, options, transfer.WithSubExecutors(transfers, blocks), timing)
			if err != nil {
				return err
			}
			best.consider(cell, values, blocks)
			highest[column] = figures{highest[column], cell}.max()
			row += fmt.Sprintf("%s%8.2f", separator, cell)
		}
		b.Printf("%s\n", row)
	}
	b.Printf("%s", p.axes.headings(separator))
	for _, cell := range highest {
		b.Printf("%s%8.2f", separator, cell)
	}
	b.Printf("\n%s\n", sweepRule)
	p.printBest(b, &best, timing)
	return nil
}

func (p *tuning) transfers(b *Bench) ([]transfer.Transfer, error) {
	line, err := transfer.Parse(fmt.Sprintf("%d 1 %s", p.count, p.expression))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.expressionName(), err)
	}
	if line.Surplus != nil {
		return nil, fmt.Errorf("%s holds more than NUM_TRANSFERS=%d transfer(s)", p.expressionName(), p.count)
	}
	transfers, err := line.Expand(b.Cluster, b.Bytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.expressionName(), err)
	}
	if len(transfers) == 0 {
		return nil, session.Unfit("%s matches no transfer on this hardware", p.expressionName())
	}
	for _, t := range transfers {
		if t.Executor.Kind != p.kind || t.PingPong != nil {
			return nil, fmt.Errorf("%s: (%s) is not a copy by a %c executor", p.expressionName(), t.Format(b.ranked()), p.kind)
		}
	}
	return transfers, nil
}

func (p *tuning) chooseTiming(transfers []transfer.Transfer) timing {
	switch {
	case p.timing != automatic:
		return p.timing
	case len(transfers) == 1:
		return byTransfer
	case slices.ContainsFunc(transfers, func(t transfer.Transfer) bool { return t.Executor != transfers[0].Executor }):
		return byHost
	}
	return byExecutor
}

func (p *tuning) measure(b *Bench, options transfer.Options, transfers []transfer.Transfer, timing timing) (figure, error) {
	if b.tolerant && slices.ContainsFunc(transfers, func(t transfer.Transfer) bool { return !b.can(&options, t) }) {
		return figure{}, nil
	}
	result, err := b.MeasureWith(options, transfers...)
	if err != nil {
		return figure{}, err
	}
	return timing.figure(result), nil
}

func (p *tuning) printHeading(b *Bench, transfers []transfer.Transfer, timing timing) {
	b.Printf("%s sweep: (%d bytes per Transfer). All values are %s-timed GB/s\n%s\n", executorName(p.kind), b.Bytes, timing, sweepRule)
	for i := range transfers {
		b.Printf("Transfer %5d: (%s)\n", i, transfers[i].Format(b.ranked()))
	}
	b.Printf("%s\n%s", sweepRule, p.axes.headings(b.Display.Separator()))
	for _, blocks := range p.columns {
		b.Printf("%s  SE %03d", b.Display.Separator(), blocks)
	}
	b.Printf("\n")
}

func (p *tuning) printBest(b *Bench, best *winner, timing timing) {
	best.summarize(b, p.axes, "")
	if best.values == nil {
		return
	}
	b.Printf("Highest bandwidth found: %7.2f GB/s (%s-timed)\n", best.figure, timing)
	for i, a := range p.axes {
		b.Printf("          %-13s: %7d  [%s=%[2]d]\n", a.label, best.values[i], a.option)
	}
	b.Printf("          NumSubExec   : %7d\n", best.subExecutors)
	// A comment in the expression may hold anything, and must stay text in a shell.
	expression, _, _ := strings.Cut(p.expression, "#")
	b.Printf("Command to run best result:\n%s ./TransferBench cmdline %d \"%d %d %s\"\n",
		p.axes.assignments(best.values), b.Bytes, p.count, best.subExecutors, expression)
}
