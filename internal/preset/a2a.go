package preset

import (
	"cmp"
	"fmt"
	"slices"

	"transferbench/internal/report"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type a2a struct {
	allToAll
	// extremes is how many of the best and of the worst ranks each cell shows.
	extremes int
	details  bool
}

func declareA2A(s *Setup) Program {
	p := &a2a{extremes: min(1, len(s.Cluster)/2)}
	p.declareDirect(s)
	p.declareShape(s)
	p.declareLoad(s, transfer.GPUUncached)
	extremes := settings.Int("NUM_RESULTS", &p.extremes, settings.AtLeast(0),
		"Show this many of the best and worst ranks in each cell, up to half the ranks. 0 shows the mean over ranks alone.").
		Default("`1`; `0` with one rank").Echo("Showing top/bottom %v results")
	extremes.Silent = len(s.Cluster) == 1
	s.add(extremes)
	p.declareBlocks(s)
	s.add(s.showDetails(&p.details))
	p.declareExecutor(s)
	return p.run
}

func (p *a2a) run(b *Bench) error {
	gpus, err := p.check(b)
	if err != nil {
		return err
	}
	if p.extremes > len(b.Ranks)/2 {
		return fmt.Errorf("NUM_RESULTS=%d: the best and the worst cannot be more than the %d rank(s)", p.extremes, len(b.Ranks))
	}
	transfers := p.transfers(b, gpus)
	if len(transfers) == 0 {
		return errNoPairs(gpus)
	}
	p.printTitle(b, "All-To-All")
	result, err := b.measureOnce(transfers, p.details)
	if err != nil {
		return err
	}

	byRank, summary := p.matrices(b, gpus, bandwidths(result)), overall(result, "")
	for rank, m := range byRank {
		summary = append(summary, m.deviceTotals(func(gpu int) string {
			return devicePath(transfer.Memory{Kind: p.memory, Index: gpu, Rank: rank})
		})...)
	}
	b.summarize(summary...)
	b.printTable(p.table(byRank, gpus, cpuTimed(result)))
	b.Printf("\nAverage   bandwidth (GPU Timed): %8.3f GB/s\n", bandwidths(result).mean())
	b.Printf("Aggregate bandwidth (GPU Timed): %8.3f GB/s\n", bandwidths(result).sum())
	b.Printf("Aggregate bandwidth (CPU Timed): %8.3f GB/s\n", cpuTimed(result))
	return nil
}

// transfers lists the copies within each rank, and then each rank's ring of NICs.
func (p *a2a) transfers(b *Bench, gpus int) []transfer.Transfer {
	var copies, rings []transfer.Transfer
	for _, rank := range b.Ranks {
		places := rankMajor(p.memory, []int{rank}, gpus)
		for _, link := range p.pairs(&b.Cluster[rank], gpus) {
			copies = append(copies, p.transfer(places[link.from], places[link.to], b.Bytes))
		}
		for _, hop := range shifted(gpus, 1) {
			if p.queuePairs > 0 {
				rings = append(rings, p.overNICs(places[hop.from], places[hop.to], b.Bytes))
			}
		}
	}
	return append(copies, rings...)
}

// matrices gives each rank its figures, with a column for the ring of NICs if there is one, and their totals.
func (p *a2a) matrices(b *Bench, gpus int, values figures) []matrix {
	byRank := make([]matrix, len(b.Ranks))
	for rank := range byRank {
		byRank[rank] = newMatrix(gpus, gpus)
		values = byRank[rank].fill(p.pairs(&b.Cluster[rank], gpus), values)
	}
	for rank, m := range byRank {
		for gpu := 0; gpu < gpus && p.queuePairs > 0; gpu++ {
			m[gpu] = append(m[gpu], values[rank*gpus+gpu])
		}
		byRank[rank] = m.withTotals()
	}
	return byRank
}

// table gives each figure a cell or, with extremes, a column for its rank and a row for each extreme.
func (p *a2a) table(byRank []matrix, gpus int, cpuTimed figure) *report.Grid {
	var devices []string
	for gpu := range gpus {
		devices = append(devices, fmt.Sprintf("GPU %02d", gpu))
	}
	headings, labels := slices.Concat(devices, []string{"STotal", "Actual"}), append(devices, "RTotal")
	if p.queuePairs > 0 {
		headings = slices.Insert(headings, gpus, "NIC")
	}
	width, height := 1+min(1, p.extremes), 1+2*p.extremes
	bottom := 1 + len(labels)*height

	g := &report.Grid{}
	g.SetText(0, 0, ` SRC\DST `)
	for j, label := range labels {
		p.setLabel(g, 1+j*height, label, j == 0 || j == gpus)
	}
	for i, heading := range headings {
		p.setHeading(g, 1+i*width, bottom, heading, i == 0 || i >= gpus)
		for j := range labels {
			overRanks := make(figures, len(byRank))
			for rank, m := range byRank {
				overRanks[rank] = m[j][i]
			}
			p.setCell(g, 1+j*height, 1+i*width, overRanks)
		}
	}
	g.RuleAbove(0, bottom)
	g.RuleDown(0, 0, bottom)
	g.RuleBefore(report.Last)

	// A box hangs from the last two columns.
	last := len(headings) * width
	g.SetText(bottom, last-1, " CPU Timed: ")
	g.SetText(bottom, last, figureCell(cpuTimed))
	g.RuleDown(last-1, bottom, report.Last)
	g.RuleDown(last, bottom, report.Last)
	g.RuleAcross(report.Last, last-1, report.Last)
	return g
}

func (p *a2a) setHeading(g *report.Grid, column, bottom int, heading string, ruled bool) {
	g.Set(0, column, " %s ", heading)
	if p.extremes > 0 {
		g.SetText(0, column+1, "(Rnk)")
		g.AlignColumn(column+1, report.Center)
	}
	if ruled || p.extremes > 0 {
		g.RuleDown(column, 0, bottom)
	}
}

func (p *a2a) setLabel(g *report.Grid, row int, label string, ruled bool) {
	if ruled || p.extremes > 0 {
		g.RuleAbove(row)
	}
	if p.extremes == 0 {
		g.Set(row, 0, " %s ", label)
		return
	}
	for i, tag := range []string{"MAX", "AVG", "MIN"} {
		g.Set(row+i*p.extremes, 0, " %s %s ", label, tag)
	}
}

// setCell shows the mean of a figure over the ranks, between the highest and the lowest. A failure is the lowest of all.
func (p *a2a) setCell(g *report.Grid, top, column int, overRanks figures) {
	g.Set(top+p.extremes, column, " %.2f ", overRanks.unlessFailed(overRanks.mean()))
	ranks := slices.DeleteFunc(upTo(len(overRanks)), func(rank int) bool { return overRanks[rank].state == absent })
	slices.SortFunc(ranks, func(a, b int) int { return cmp.Or(cmp.Compare(overRanks[b].value, overRanks[a].value), b-a) })
	show := func(row, rank int) {
		g.SetText(row, column, figureCell(overRanks[rank]))
		g.Set(row, column+1, "%d ", rank)
	}
	for i := range min(p.extremes, len(ranks)) {
		show(top+i, ranks[i])
		show(top+2*p.extremes-i, ranks[len(ranks)-1-i])
	}
}
