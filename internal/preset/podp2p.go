package preset

import (
	"slices"
	"strings"

	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type podP2P struct {
	pairwise
	parallel, asMatrix bool
}

func declarePodP2P(s *Setup) Program {
	p := &podP2P{asMatrix: true}
	s.gpuMemory("GPU_MEM_TYPE", &p.gpuMemory, transfer.GPUDefault)
	p.declareLoad(s)
	s.add(settings.Flag("PARALLEL_LVL", &p.parallel, "Measure disjoint pairs of ranks at the same time.").
		Echo("Executing p2p in parallel level %v (0: no parallel, 1: node pairs in parallel)"))
	p.declareExecutor(s)
	s.add(outputFormat(&p.asMatrix).NoEcho())
	return p.run
}

func outputFormat(asMatrix *bool) settings.Var {
	return settings.Flag("OUTPUT_FORMAT", asMatrix, "1 prints a matrix, 0 a row for each pair.").PerRank().
		EchoEach("Printing results in column format", "Printing results in full matrix format")
}

func (p *podP2P) run(b *Bench) error {
	gpus, err := b.gpus(&p.gpus, 1)
	if err != nil {
		return err
	}
	pods, outside := b.pods()
	if len(pods) == 0 {
		return session.Unfit("this preset needs a pod, and no rank is in one; %s", podAdvice)
	}
	if len(outside) > 0 {
		b.Warn("Leaving out the ranks that are in no pod: %s", settings.Join(outside))
	}
	for _, pod := range pods {
		places := rankMajor(p.gpuMemory, pod, gpus)
		b.Printf("Bytes Per Direction%s%d\n", b.Display.Separator(), b.Bytes)
		for _, pass := range p.passes() {
			p.printTitle(b, pass)
			m, err := p.measure(b, places, p.rounds(len(pod), gpus), pass)
			if err != nil {
				return err
			}
			if p.asMatrix {
				b.printTable(p.matrixTable(places, m, pass))
			} else {
				b.printTable(p.listTable(places, m, pass))
			}
			links, name, path := m.offDiagonal(), strings.ToLower(pass.String()), devicePath(places[0])
			b.summarize(links.mean().named(name+" gpu-gpu", path), links.min().named(name+" minimum", path))
		}
	}
	return nil
}

// rounds lists the pairs of a pod's GPUs that are measured together.
func (p *podP2P) rounds(ranks, gpus int) [][]pair {
	if !p.parallel {
		return serially([][]pair{allPairs(ranks*gpus, true)})
	}
	var rounds [][]pair
	for _, rankPairs := range rankRounds(ranks) {
		for _, gpuPair := range allPairs(gpus, true) {
			rounds = append(rounds, combine(rankPairs, []pair{gpuPair}, gpus))
		}
	}
	return rounds
}

func (p *podP2P) measure(b *Bench, places []transfer.Memory, rounds [][]pair, pass pass) (matrix, error) {
	m := newMatrix(len(places), len(places))
	mover := copier{p.executor, p.blocks.on(b.host()), p.remoteRead}
	for _, round := range rounds {
		var cells []pair
		for _, link := range round {
			switch {
			case pass == oneWay:
				cells = append(cells, link)
			case link.from != link.to && m[link.from][link.to].state == absent: // else its reverse brought it along
				cells = append(cells, link, link.reversed())
			}
		}
		if err := m.measure(b, cells, func(link pair) transfer.Transfer {
			return mover.copy(places[link.from], places[link.to], b.Bytes)
		}); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// directions is the figure for each arrow of a pass.
func (m matrix) directions(from, to int, pass pass) figures {
	both := figures{m[from][to], m[to][from]}
	return append(both, both.sum())[:len(pass.arrows())]
}

func (p *podP2P) matrixTable(places []transfer.Memory, m matrix, pass pass) *report.Grid {
	const top, left = 2, 2
	g, height := &report.Grid{}, 1
	if pass == twoWay {
		height = len(pass.arrows()) + 1
		g.SetText(0, 0, ` SRC\DST `)
	} else {
		g.Set(0, 0, " %s ", corner(p.remoteRead))
	}
	g.SetText(1, 1, " Mem Device ")
	for i, place := range places {
		g.SetText(1, left+i, deviceLabel(place))
		for row, arrow := range pass.arrows() {
			label := deviceLabel(place)
			if pass == twoWay {
				label += arrow + " "
			}
			g.SetText(top+i*height+row, 1, label)
			for j := range places {
				g.Set(top+i*height+row, left+j, " %.2f ", m.directions(i, j, pass)[row])
			}
		}
	}
	frameRows(g, places, top, height)
	frameColumns(g, places, left)
	g.RuleAbove(1)
	g.RuleBefore(1)
	return g
}

func (p *podP2P) listTable(places []transfer.Memory, m matrix, pass pass) *report.Grid {
	g := &report.Grid{}
	addRow := func(cells ...string) {
		if pass == oneWay {
			cells = slices.Delete(cells, 2, 3)
		}
		g.AddRow(cells...)
		if g.Rows() == 1 {
			g.RuleBefore(0, len(cells)-3, len(cells)-1, report.Last)
		}
	}
	addRow(" SRC Rank ", " SRC MEM ", " Dir ", " DST Rank ", " DST MEM ", " bw (GB/s) ")
	for i, from := range places {
		g.RuleAbove(g.Rows())
		for j, to := range places {
			for row, value := range m.directions(i, j, pass) {
				arrow := " " + strings.TrimSpace(pass.arrows()[row]) + " "
				addRow(rankLabel(from.Rank), deviceLabel(from), arrow, rankLabel(to.Rank), deviceLabel(to), figureCell(value))
			}
		}
	}
	g.RuleAbove(0, report.Last)
	return g
}
