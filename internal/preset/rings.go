package preset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

type rings struct {
	copier
	memory             transfer.MemoryKind
	gpus, size         hostInt
	queuePairs, stride int
	details            bool
}

func declareRings(s *Setup) Program {
	p := &rings{}
	s.gpuMemory("MEM_TYPE", &p.memory, transfer.GPUDefault)
	s.gpuCount(&p.gpus)
	s.queuePairs(&p.queuePairs, 0, "Above 0, double each hop with a copy through the nearest NICs, with this many queue pairs.")
	s.add(settings.Int("NUM_SUB_EXEC", &p.subExecutors, settings.Between(0, transfer.MaxSubExecutors),
		"Sub-executors of each transfer. 0 is all that its executor has.").
		EchoEach("Using all available subexecutors/CUs per Transfer", "Using %v subexecutors/CUs per Transfer"))
	p.declareExecutor(s)
	s.ringShape(&p.gpus, &p.size, &p.stride)
	s.add(s.showDetails(&p.details).NoEcho())
	return p.run
}

func (s *Setup) ringShape(gpus, size *hostInt, stride *int) {
	*stride = 1
	everyGPU := func(host *topology.Host) int { return len(s.Cluster) * gpus.on(host) }
	s.add(settings.Int("STRIDE", stride, settings.Any(), "The stride order that the GPUs of all ranks are put in, before they are cut into rings.").
		Echo("Reordering devices by taking %v steps"),
		s.hostInt("RING_SIZE", size, settings.AtLeast(1), everyGPU, "GPUs in each ring. It must divide their number.").
			Default("all").Echo("Building rings of size %v"))
}

func (p *rings) run(b *Bench) error {
	rings, err := b.dealRings(p.memory, &p.gpus, &p.size, p.stride)
	if err != nil {
		return err
	}
	transfers, counts := p.transfers(b, rings)
	b.Printf("GPU-%s Rings benchmark:\n==============================\n", executorName(p.kind))
	b.Printf("[%d bytes per Transfer] [%s:%s] [MemType:%s] [NIC QueuePairs:%d] [#Ranks:%d]\n",
		b.Bytes, executorName(p.kind), strings.ReplaceAll(settings.Join(counts), ",", "/"), p.memory.Name(), p.queuePairs, len(b.Ranks))
	b.Printf("Running %d parallel ring(s) each of %d devices.  All numbers in GB/s:\n", len(rings), p.size.value)
	result, err := b.measureOnce(transfers, p.details)
	if err != nil {
		return err
	}

	// Each member of a ring has a figure for each path.
	paths := []string{executorName(p.kind), "NIC"}[:1+min(1, p.queuePairs)]
	hops := matrix(slices.Collect(slices.Chunk(bandwidths(result), len(paths))))
	byRing := slices.Collect(slices.Chunk(hops, p.size.value))
	b.printTable(ringsTable(rings, byRing, paths, b.ranked()))
	b.Printf("Aggregate bandwidth (CPU Timed): %8.3f GB/s\n", cpuTimed(result))
	b.summarize(append(overall(result, ""), slowestHops(rings, byRing, paths)...)...)
	return nil
}

// transfers also returns the numbers of sub-executors that the GPUs use.
func (p *rings) transfers(b *Bench, rings [][]transfer.Memory) (transfers []transfer.Transfer, counts []int) {
	overNICs := copier{transfer.NearestNIC, p.queuePairs, p.remoteRead}
	for _, ring := range rings {
		for _, hop := range shifted(len(ring), 1) {
			t := p.copy(ring[hop.from], ring[hop.to], b.Bytes)
			if t.SubExecutors == 0 {
				t.SubExecutors = subExecutorsOf(p.kind, &b.Cluster[t.Executor.Rank].GPUs[t.Executor.Index])
			}
			transfers, counts = append(transfers, t), append(counts, t.SubExecutors)
			if p.queuePairs > 0 {
				transfers = append(transfers, overNICs.copy(ring[hop.from], ring[hop.to], b.Bytes))
			}
		}
	}
	slices.Sort(counts)
	return transfers, slices.Compact(counts)
}

func slowestHops(rings [][]transfer.Memory, byRing []matrix, paths []string) []record.Figure {
	var slowest []record.Figure
	for i, hops := range byRing {
		for j, path := range paths {
			slowest = append(slowest, hops.column(j).min().named("ring minimum "+strings.ToLower(path), devicePath(rings[i][0])))
		}
	}
	return slowest
}

// ringsTable sets rings side by side, and continues below when a band of them is full.
func ringsTable(rings [][]transfer.Memory, byRing []matrix, paths []string, ranked bool) *report.Grid {
	const columnsPerBand = 24
	width, size := 1+len(paths), len(rings[0])
	g := &report.Grid{}
	for i, ring := range rings {
		top, left := i*width/columnsPerBand*(size+6), i*width%columnsPerBand
		labels := []string{fmt.Sprintf("Ring%02d", i), "Device"}
		for _, m := range ring {
			label := strconv.Itoa(m.Index)
			if ranked {
				label = fmt.Sprintf("R%02d:%d", m.Rank, m.Index)
			}
			labels = append(labels, label)
		}
		for row, label := range append(labels, "MIN", "AVG", "MAX", "SUM") {
			g.SetText(top+row, left, label)
		}
		for j, path := range paths {
			hops := byRing[i].column(j)
			g.SetText(top, left+1+j, labels[0])
			g.SetText(top+1, left+1+j, path+" BW")
			for row, value := range append(hops, hops.min(), hops.mean(), hops.max(), hops.sum()) {
				g.Set(top+2+row, left+1+j, "%7.2f", value)
			}
		}
		g.RuleBefore(left, report.Last)
		g.RuleAbove(top, top+2, top+2+size, top+5+size, report.Last)
	}
	return g
}
