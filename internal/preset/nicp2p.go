package preset

import (
	"cmp"
	"fmt"
	"slices"

	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

type nicP2P struct {
	copier
	source, destination                    nicMemory
	asMatrix, parallel, loopback, sameHost bool
	width                                  hostInt
}

func declareNICP2P(s *Setup) Program {
	p := &nicP2P{copier: copier{kind: transfer.NIC, subExecutors: 1}, asMatrix: true, parallel: true, sameHost: true}
	queuePairs := settings.Int("NUM_QUEUE_PAIRS", &p.subExecutors, subExecutorRange(), "Queue pairs of each transfer.")
	s.add(settings.Int("NUM_NIC_SE", &p.subExecutors, subExecutorRange(), "The name under which `NUM_QUEUE_PAIRS` is shown. Either sets it.").
		Echo("Using %v queue pairs per Transfer"), queuePairs.NoEcho())
	s.remoteRead(&p.remoteRead)
	var onCPU bool
	s.derive(func() {
		for _, m := range []*nicMemory{&p.source, &p.destination} {
			m.onCPU = m.onCPU || onCPU && !s.Given(m.placeName)
		}
	})
	s.add(outputFormat(&p.asMatrix), settings.Flag("USE_CPU_MEM", &onCPU, "The default of the next two.").NoEcho(),
		p.source.placeVariable("USE_CPU_SRC_MEM", "Keep sources on each NIC's nearest NUMA node instead of its nearest GPU.").
			EchoEach("Source memory is GPU", "Source memory is CPU"),
		p.destination.placeVariable("USE_CPU_DST_MEM", "Likewise destinations.").
			EchoEach("Destination memory is GPU", "Destination memory is CPU"),
		s.nicMemoryType("SRC_MEM_TYPE", &p.source, 2), s.nicMemoryType("DST_MEM_TYPE", &p.destination, 2),
		settings.Flag("PARALLEL_NODE", &p.parallel, "Measure disjoint pairs of ranks at the same time.").
			EchoEach("Executing p2p node pairs in parallel: no", "Executing p2p node pairs in parallel: yes"),
		s.hostInt("NIC_PARALLEL_LEVEL", &p.width, settings.Any(), countNICs,
			"Pairs of NICs measured at the same time between two ranks. It must divide the NICs of a rank; 0 or less is all.").
			Default("all").Echo("Between a pair of nodes, %v pairs of NIC-NIC transfers executed in parallel"),
		settings.Flag("NIC_LOOPBACK", &p.loopback, "Also measure each NIC with itself, which has been reported to crash hosts.").
			EchoEach("Leaving out each NIC's loopback to itself", "Including each NIC's loopback to itself"),
		settings.Flag("NIC_SAME_HOST", &p.sameHost, "Also measure pairs of NICs within one host.").
			EchoEach("Leaving out pairs within a host", "Including pairs within a host"))
	return p.run
}

func (p *nicP2P) run(b *Bench) error {
	sources, errSources := b.ports(&p.source)
	destinations, err := b.ports(&p.destination)
	if err := cmp.Or(errSources, err); err != nil {
		return err
	}
	m := newMatrix(len(sources), len(destinations))
	for _, round := range p.rounds(b) {
		cells := slices.DeleteFunc(round, func(c pair) bool { return p.leavesOut(b.Cluster, sources[c.from], destinations[c.to]) })
		if err := m.measure(b, cells, func(c pair) transfer.Transfer { return p.send(sources[c.from], destinations[c.to], b.Bytes) }); err != nil {
			return err
		}
	}
	links := slices.Concat(m...)
	if links.max().state == absent {
		return session.Unfit("no pair of NICs is left to measure; add ranks, or see NIC_LOOPBACK and NIC_SAME_HOST")
	}

	b.Printf("Unidirectional copy peak bandwidth GB/s (NIC RDMA Using Nearest Device)\n")
	if p.asMatrix {
		b.printTable(p.matrixTable(sources, destinations, m))
	} else {
		b.printTable(p.listTable(sources, destinations, m))
	}
	b.Printf("Summary of top %d fastest/slowest connection\n", rankedLinks)
	b.printTable(extremesTable(sources, m))
	b.summarize(links.mean().named("average", ""), links.min().named("minimum", ""), links.max().named("maximum", ""))
	return nil
}

// rounds lists the pairs of NICs, numbered rank by rank, that are measured together.
func (p *nicP2P) rounds(b *Bench) [][]pair {
	nics, width := len(b.host().NICs), p.width.value
	switch {
	case width <= 0:
		width = nics
	case nics%width != 0:
		b.Warn("NIC_PARALLEL_LEVEL=%d does not divide the %d NICs of a rank, so they were measured one pair at a time", width, nics)
		width = 1
	}
	ofRanks := rankRounds(len(b.Ranks))
	if !p.parallel {
		ofRanks = serially(ofRanks)
	}
	var rounds [][]pair
	for _, rankPairs := range ofRanks {
		for _, nicPairs := range nicRounds(nics, width) {
			rounds = append(rounds, combine(rankPairs, nicPairs, nics))
		}
	}
	return rounds
}

func (p *nicP2P) leavesOut(cluster topology.Cluster, from, to port) bool {
	a, b := &cluster[from.Rank], &cluster[to.Rank]
	if a.Name != b.Name {
		return false
	}
	// Two ranks on one host see the same cards.
	sameCard := a.NICTransport == topology.Verbs && from.name == to.name && a.NICs[from.nic].PCI.Address != ""
	if sameCard || from.Rank == to.Rank && from.nic == to.nic {
		return !p.loopback
	}
	return !p.sameHost
}

func (p *nicP2P) matrixTable(sources, destinations []port, m matrix) *report.Grid {
	const top, left = 3, 3
	g := &report.Grid{}
	g.SetText(0, 0, corner(p.remoteRead)+" ")
	g.SetText(1, 1, " NIC Device ")
	g.SetText(2, 2, " Mem Device ")
	for i, from := range sources {
		g.Set(1, left+i, " %s ", destinations[i].name)
		g.SetText(2, left+i, deviceLabel(destinations[i].Memory))
		g.Set(top+i, 1, " %s ", from.name)
		g.SetText(top+i, 2, deviceLabel(from.Memory))
		setFigures(g, top+i, left, m[i])
	}
	frameRows(g, memoriesOf(sources), top, 1)
	frameColumns(g, memoriesOf(destinations), left)
	g.RuleAbove(1)
	g.RuleBefore(1)
	return g
}

func (p *nicP2P) listTable(sources, destinations []port, m matrix) *report.Grid {
	g := &report.Grid{}
	g.AddRow(" SRC Rank ", " SRC NIC ", " SRC MEM ", " DST Rank ", " DST NIC ", " DST MEM ", " bw (GB/s) ")
	for i, from := range sources {
		g.RuleAbove(g.Rows())
		for j, to := range destinations {
			g.AddRow(rankLabel(from.Rank), " "+from.name+" ", deviceLabel(from.Memory),
				rankLabel(to.Rank), " "+to.name+" ", deviceLabel(to.Memory), figureCell(m[i][j]))
		}
	}
	g.RuleAbove(0, report.Last)
	g.RuleBefore(0, 3, 6, report.Last)
	return g
}

const rankedLinks = 10

// extremesTable lists the fastest links beside the slowest. One that failed is the slowest of all.
func extremesTable(ports []port, m matrix) *report.Grid {
	links := slices.DeleteFunc(allPairs(len(ports), true), func(c pair) bool { return m[c.from][c.to].state == absent })
	slices.SortStableFunc(links, func(x, y pair) int { return cmp.Compare(m[x.from][x.to].value, m[y.from][y.to].value) })
	cells := func(link pair) []string {
		name := func(p port) string { return fmt.Sprintf(" R%02d:%s ", p.Rank, p.name) }
		return []string{figureCell(m[link.from][link.to]), name(ports[link.from]), name(ports[link.to])}
	}
	g := &report.Grid{}
	g.AddRow(" Fastest Bandwidth (GB/s) ", " Src ", " Dst ", " Slowest Bandwidth (GB/s) ", " Src ", " Dst ")
	for i := range min(rankedLinks, len(links)) {
		g.AddRow(append(cells(links[len(links)-1-i]), cells(links[i])...)...)
	}
	g.RuleAbove(0, 1, report.Last)
	g.RuleBefore(upTo(7)...)
	return g
}
