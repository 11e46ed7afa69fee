package preset

import (
	"cmp"
	"slices"

	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

type nicRings struct{ nicTraffic }

func declareNICRings(s *Setup) Program {
	p := &nicRings{}
	p.declareQueuePairs(s)
	p.declareMemory(s)
	read := p.readVariable()
	read.Silent = len(s.Cluster) == 1
	s.add(read)
	return p.run
}

// A rail is a NIC and a GPU or NUMA node that it is nearest to, on every rank.
type rail struct{ device, nic int }

func (p *nicRings) run(b *Bench) error {
	_, errNICs := b.nics()
	kind, errKind := p.memory.kind(b.host())
	rails, err := p.rails(b)
	if err := cmp.Or(errNICs, errKind, err); err != nil {
		return err
	}
	on := func(r rail, rank int) port {
		return port{transfer.Memory{Kind: kind, Index: r.device, Rank: rank}, r.nic, b.Cluster[rank].NICs[r.nic].Name}
	}
	var transfers []transfer.Transfer
	var columns []port
	var cells []pair
	for column, r := range rails {
		columns = append(columns, on(r, 0))
		for _, hop := range shifted(len(b.Ranks), 1) {
			transfers, cells = append(transfers, p.send(on(r, hop.from), on(r, hop.to), b.Bytes)), append(cells, pair{hop.from, column})
		}
	}

	b.Printf("NIC Rings benchmark\n==============================\n%d parallel RDMA-%s rings(s) using %s memory across %d ranks\n",
		len(rails), either(p.remoteRead, "read", "write"), kind.Name(), len(b.Ranks))
	b.Printf("%d queue pairs per NIC.  %d bytes per Transfer.  All numbers are GB/s\n\n", p.subExecutors, b.Bytes)
	result, err := b.measureOnce(transfers, p.details)
	if err != nil {
		return err
	}
	m, summary := newMatrix(len(b.Ranks), len(rails)), overall(result, "")
	m.fill(cells, bandwidths(result))
	for rank, row := range m {
		m[rank] = append(row, row.sum())
		summary = append(summary, row.sum().named("total", rankPath(rank)))
	}
	b.printTable(p.table(b.Cluster, columns, m))
	b.Printf("\nAggregate bandwidth (CPU Timed): %8.3f GB/s\n", cpuTimed(result))
	b.summarize(summary...)
	return nil
}

// rails lists those that any rank has. A rank that lacks one is refused, unless it is to be marked as failing.
func (p *nicRings) rails(b *Bench) ([]rail, error) {
	var all []rail
	for _, rank := range b.Ranks {
		all = append(all, p.railsOf(&b.Cluster[rank])...)
	}
	slices.SortFunc(all, func(x, y rail) int { return cmp.Or(x.device-y.device, x.nic-y.nic) })
	if all = slices.Compact(all); len(all) == 0 {
		return nil, session.Unfit("no NIC is active")
	}
	for _, rank := range b.Ranks {
		if have := len(p.railsOf(&b.Cluster[rank])); have < len(all) && !b.keepGoing {
			return nil, session.Unfit("the ranks must be alike, but %s has only %d of the %d rings' NICs active and in the same place; %s",
				b.describeRank(rank), have, len(all), nicAdvice)
		}
	}
	return all, nil
}

func (p *nicRings) railsOf(host *topology.Host) []rail {
	var rails []rail
	for i, nic := range host.NICs {
		if p.memory.onCPU && nic.Active {
			rails = append(rails, rail{nic.Node, i})
		}
	}
	for gpu := 0; gpu < len(host.GPUs) && !p.memory.onCPU; gpu++ {
		for _, nic := range host.GPUs[gpu].NICs {
			rails = append(rails, rail{gpu, nic})
		}
	}
	return rails
}

func (p *nicRings) table(cluster topology.Cluster, columns []port, m matrix) *report.Grid {
	const top, left = 3, 2
	g := &report.Grid{}
	g.SetText(2, 0, " Rank ")
	g.SetText(2, 1, " Name ")
	g.AlignColumn(1, report.Left)
	for i, c := range columns {
		if i == 0 || c.Index != columns[i-1].Index {
			g.SetText(0, left+i, deviceLabel(c.Memory))
			g.RuleBefore(left + i)
		}
		g.Set(1, left+i, " NIC %02d ", c.nic)
		g.Set(2, left+i, " %s ", c.name)
	}
	total, bottom := left+len(columns), top+len(m)
	g.SetText(1, total, " TOTAL ")
	g.SetText(2, total, " (GB/s) ")
	for rank, row := range m {
		g.Set(top+rank, 0, " %d ", rank)
		g.Set(top+rank, 1, " %s ", cluster[rank].Name)
		setFigures(g, top+rank, left, row)
	}
	for i, over := range []func(figures) figure{figures.max, figures.mean, figures.min} {
		g.Set(bottom+i, 1, " %s (GB/s) ", []string{"MAX", "AVG", "MIN"}[i])
		g.Align(bottom+i, 1, report.Right)
		for column := range m[0] {
			g.SetText(bottom+i, left+column, figureCell(over(m.column(column))))
		}
	}
	g.RuleBefore(total)
	g.RuleAbove(top, bottom)
	return g
}
