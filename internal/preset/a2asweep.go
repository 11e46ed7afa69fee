package preset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type a2aSweep struct {
	allToAll
	axes                    axes
	columns                 []int
	minOnly, spray, verbose bool
}

func declareA2ASweep(s *Setup) Program {
	blockSizes := &axis{"BLOCKSIZES", "GFX_BLOCK_SIZE", []int{256, 512, 768, 1024}, " BlkS ", "%5d ", "BlockSize"}
	unrolls := &axis{"UNROLLS", "GFX_UNROLL", []int{1, 2, 3, 4, 6, 8}, " UnR ", " %3d ", "Unroll"}
	p := &a2aSweep{axes: axes{blockSizes, unrolls}, columns: []int{4, 8, 12, 16, 24, 32}, minOnly: true}
	p.declareDirect(s)
	p.declareShape(s)
	s.add(blockSizes.variable())
	s.gpuMemory("MEM_TYPE", &p.memory, transfer.GPUUncached)
	s.gpuCount(&p.gpus)
	s.add(subExecutorList(&p.columns, "Sub-executors per peer: a column for each."),
		settings.Flag("SHOW_MIN_ONLY", &p.minOnly, "Show only the slowest GPU. 0 adds a column for the fastest.").PerRank().
			EchoEach("Showing slowest and fastest GPU results", "Showing only slowest GPU results"),
		unrolls.variable())
	s.remoteRead(&p.remoteRead)
	s.add(settings.Flag("USE_SPRAY", &p.spray, "Give each GPU one transfer that covers all its peers.").
		EchoEach("One target per SubExecutor", "All targets per SubExecutor"),
		settings.Flag("VERBOSE", &p.verbose, "Print the table of every test.").PerRank().
			EchoEach("Display summary only", "Display test results"))
	return p.run
}

// a2aSweepCell is one test of the sweep.
type a2aSweepCell struct {
	blockSize, subExecutors, unroll int
	result                          *transfer.Result
}

func (p *a2aSweep) run(b *Bench) error {
	gpus, err := p.check(b)
	if err := cmp.Or(p.axes.check(b.Options), notEmpty("NUM_SUB_EXECS", p.columns), err); err != nil {
		return err
	}
	if p.spray && p.shape.writes > 1 {
		return errors.New("USE_SPRAY needs an A2A_MODE with at most one destination")
	}
	pairs := p.pairs(b.host(), gpus)
	if len(pairs) == 0 {
		return errNoPairs(gpus)
	}
	b.tolerant = true
	separator, showFastest := b.Display.Separator(), !p.minOnly && b.Options.UseEvents
	p.printHeading(b, showFastest)

	var best winner
	var cells []a2aSweepCell
	for values, options := range p.axes.settings(b.Options) {
		row := p.axes.fields(separator, values)
		for _, blocks := range p.columns {
			result, err := b.MeasureWith(options, p.transfers(b, pairs, blocks)...)
			if err != nil {
				return err
			}
			rates := p.rates(result, blocks, options.UseEvents)
			best.consider(rates.min(), values, blocks)
			if row += fmt.Sprintf("%s%8.2f", separator, rates.min()); showFastest {
				row += fmt.Sprintf("%s%8.2f", separator, rates.max())
			}
			if p.verbose {
				cells = append(cells, a2aSweepCell{values[0], blocks, values[1], result})
			}
		}
		b.Printf("%s\n", row)
	}
	b.Printf("%s\n", sweepRule)
	printCells(b, cells)
	p.printBest(b, &best)
	return nil
}

func (p *a2aSweep) transfers(b *Bench, pairs []pair, blocks int) []transfer.Transfer {
	var transfers []transfer.Transfer
	for i, link := range pairs {
		own, peer := b.memory(p.memory, link.from), b.memory(p.memory, link.to)
		t := p.transfer(own, peer, b.Bytes)
		if p.spray && p.remoteRead {
			t = p.transfer(peer, own, b.Bytes)
		}
		t.SubExecutors = blocks
		if !p.spray || i == 0 || link.from != pairs[i-1].from {
			transfers = append(transfers, t)
			continue
		}
		last := &transfers[len(transfers)-1]
		last.Sources, last.Destinations = append(last.Sources, t.Sources...), append(last.Destinations, t.Destinations...)
		last.SubExecutors += blocks
	}
	return transfers
}

// rates is the bandwidth of each GPU, or by the host's clock that of all together. A spray counts once for each peer.
func (p *a2aSweep) rates(result *transfer.Result, blocks int, byEvents bool) figures {
	var rates figures
	var bytes int64
	for _, e := range result.Executors {
		peers := result.Transfers[e.Transfers[0]].Transfer.SubExecutors / blocks
		rates, bytes = append(rates, gbps(e.GBps()*float64(peers))), bytes+e.Bytes*int64(peers)
	}
	if !byEvents {
		return figures{whole(result, gbps(transfer.GBps(bytes, result.Aggregate.MeanNs)))}
	}
	return append(rates, whole(result, figure{}))
}

func (p *a2aSweep) printHeading(b *Bench, showFastest bool) {
	timing, separator := either(b.Options.UseEvents, "GPU-Event-Timed (min over GPUs)", "CPU-Timed"), b.Display.Separator()
	b.Printf("GPU-GFX All-To-All Sweep benchmark (%d bytes, local=%s). All values are %s GB/s\n%s\n%s",
		b.Bytes, either(p.local, "yes", "no"), timing, sweepRule, p.axes.headings(separator))
	for _, blocks := range p.columns {
		if b.Printf("%s  SE %03d", separator, blocks); showFastest {
			b.Printf("%s SE%03dMx", separator, blocks)
		}
	}
	b.Printf("\n")
}

func printCells(b *Bench, cells []a2aSweepCell) {
	slices.SortStableFunc(cells, func(x, y a2aSweepCell) int {
		return cmp.Or(x.blockSize-y.blockSize, x.subExecutors-y.subExecutors, x.unroll-y.unroll)
	})
	for i, cell := range cells {
		b.Printf("BlockSize: %d SubExecs: %d Unroll: %d\n", cell.blockSize, cell.subExecutors, cell.unroll)
		b.printTest(i+1, cell.result)
	}
}

func (p *a2aSweep) printBest(b *Bench, best *winner) {
	best.summarize(b, p.axes, b.hostPath())
	if best.values == nil {
		return
	}
	timing := either(b.Options.UseEvents, "GPU-event-timed (min)", "CPU-timed")
	b.Printf("Highest %s bandwidth found: %7.2f GB/s\n", timing, best.figure)
	for i, a := range p.axes {
		b.Printf("          %-11s: %7d\n", a.label, best.values[i])
	}
	b.Printf("          NumSubExec : %7d\n", best.subExecutors)
}
