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
	result, err := b.Measure(transfers...)
	if err != nil {
		return err
	}
	if p.details {
		b.printTest(1, result)
		b.Printf("\n")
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

func (p *a2a) table(byRank []matrix, gpus int, cpuTimed figure) *report.Grid {
	var labels []string
	for gpu := range gpus {
		labels = append(labels, fmt.Sprintf("GPU %02d", gpu))
	}
	headings := slices.Clone(labels)
	if p.queuePairs > 0 {
		headings = append(headings, "NIC")
	}
	headings, labels = append(headings, "STotal", "Actual"), append(labels, "RTotal")

	// With extremes, a figure takes a column for its rank and a row for each extreme.
	width, height := 1+min(1, p.extremes), 1+2*p.extremes
	bottom, right := 1+len(labels)*height, 1+len(headings)*width
	g := &report.Grid{}
	g.SetText(0, 0, ` SRC\DST `)
	for i, heading := range headings {
		column := 1 + i*width
		g.Set(0, column, " %s ", heading)
		if p.extremes > 0 {
			g.SetText(0, column+1, "(Rnk)")
			g.AlignColumn(column+1, report.Center)
		}
		if i == 0 || i >= gpus || p.extremes > 0 {
			g.RuleDown(column, 0, bottom)
		}
		for j := range labels {
			overRanks := make(figures, len(byRank))
			for rank, m := range byRank {
				overRanks[rank] = m[j][i]
			}
			p.setCell(g, 1+j*height, column, overRanks)
		}
	}
	for j, label := range labels {
		row := 1 + j*height
		if j == 0 || j == gpus || p.extremes > 0 {
			g.RuleAbove(row)
		}
		if p.extremes == 0 {
			g.Set(row, 0, " %s ", label)
			continue
		}
		for i, tag := range []string{"MAX", "AVG", "MIN"} {
			g.Set(row+i*p.extremes, 0, " %s %s ", label, tag)
		}
	}
	g.RuleAbove(0, bottom)
	g.RuleDown(0, 0, bottom)
	g.RuleBefore(report.Last)

	g.SetText(bottom, right-2, " CPU Timed: ")
	g.Set(bottom, right-1, " %.2f ", cpuTimed)
	g.RuleDown(right-2, bottom, report.Last)
	g.RuleDown(right-1, bottom, report.Last)
	g.RuleAcross(report.Last, right-2, right)
	return g
}

// setCell shows the mean of a figure over the ranks, between the highest and the lowest. A failure is the lowest of all.
func (p *a2a) setCell(g *report.Grid, top, column int, overRanks figures) {
	g.Set(top+p.extremes, column, " %.2f ", overRanks.unlessFailed(overRanks.mean()))
	ranks := slices.DeleteFunc(upTo(len(overRanks)), func(rank int) bool { return overRanks[rank].state == absent })
	slices.SortFunc(ranks, func(a, b int) int { return cmp.Or(cmp.Compare(overRanks[b].gbps, overRanks[a].gbps), b-a) })
	for i := range min(p.extremes, len(ranks)) {
		for row, rank := range map[int]int{top + i: ranks[i], top + 2*p.extremes - i: ranks[len(ranks)-1-i]} {
			g.Set(row, column, " %.2f ", overRanks[rank])
			g.Set(row, column+1, "%d ", rank)
		}
	}
}
