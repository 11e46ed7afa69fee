package preset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type bmaSweep struct {
	executor        int
	local           bool
	blocks, batches []int
	memory          transfer.MemoryKind
	gpus            hostInt
}

func declareBMASweep(s *Setup) Program {
	p := &bmaSweep{batches: []int{1, 2, 4, 8}}
	s.add(settings.Int("EXE_INDEX", &p.executor, settings.AtLeast(0), "The GPU that holds the source and executes.").Echo("Executing on GPU %v"),
		settings.Flag("LOCAL_COPY", &p.local, "Make that GPU a destination too.").EchoEach("Excluding local copy", "Including local copy"),
		settings.IntList("GFX_SUB_EXECS", &p.blocks, subExecutorRange(), "Sub-executors of a GFX copy: a column for each.").Default("none"))
	s.gpuMemory("GPU_MEM_TYPE", &p.memory, transfer.GPUDefault)
	s.gpuCount(&p.gpus)
	s.add(subExecutorList(&p.batches, "Parts that batched DMA splits each copy into: a column for each."))
	return p.run
}

func (p *bmaSweep) run(b *Bench) error {
	gpus, err := b.gpus(&p.gpus, 1)
	if err := cmp.Or(err, checkGPU("EXE_INDEX", p.executor, gpus)); err != nil {
		return err
	}
	source, destinations := b.memory(p.memory, p.executor), rankMajor(p.memory, b.Ranks, gpus)
	if !p.local {
		destinations = slices.Delete(destinations, p.executor, p.executor+1)
	}
	if len(destinations) == 0 {
		return session.Unfit("one GPU has no peer to copy to; LOCAL_COPY=1 lets it copy to itself")
	}
	columns := p.columns()
	g, best := p.newTable(columns), make(figures, len(columns))
	progress := func(text string) {
		if !b.Display.CSV {
			b.Printf("%s", text)
		}
	}
	b.Printf("Performing %d simultaneous DMA Transfers from GPU %d to other GPUs\n", len(destinations), p.executor)
	progress("Executing: ")
	for _, bytes := range p.sizes(b) {
		row := g.AddRow(fmt.Sprintf(" %d ", bytes))
		for i, c := range columns {
			cell, err := b.bandwidth(c.by(source, only(source), destinations, bytes))
			if err != nil {
				return err
			}
			if c.kind != transfer.GFX { // as TransferBench does, so that figures compare
				cell = cell.times(float64(len(destinations)))
			}
			g.Set(row, 1+i, " %6.2f ", cell)
			best[i] = figures{best[i], cell}.max()
		}
		progress(".")
	}
	progress("\n")
	b.printTable(g)
	b.Printf("Reported numbers are all GB/s, normalized for per Transfer for %d Transfers\n", len(destinations))

	summary := make([]record.Figure, len(columns))
	for i, c := range columns {
		summary[i] = best[i].named(fmt.Sprintf("best %s x%d", strings.ToLower(executorName(c.kind)), c.subExecutors), devicePath(source))
	}
	b.summarize(summary...)
	return nil
}

func (p *bmaSweep) sizes(b *Bench) []int64 {
	if b.BytesGiven {
		return []int64{b.Bytes}
	}
	var sizes []int64
	for bytes := int64(1 << 12); bytes <= 1<<30; bytes *= 2 {
		sizes = append(sizes, bytes)
	}
	return sizes
}

func (p *bmaSweep) columns() []copier {
	columns := []copier{{kind: transfer.DMA, subExecutors: 1}}
	for _, parts := range p.batches {
		columns = append(columns, copier{kind: transfer.BatchedDMA, subExecutors: parts})
	}
	for _, blocks := range p.blocks {
		columns = append(columns, copier{kind: transfer.GFX, subExecutors: blocks})
	}
	return columns
}

func (p *bmaSweep) newTable(columns []copier) *report.Grid {
	g := &report.Grid{}
	g.AddRow(" Bytes ", " DMA ")
	for i := 1; i < len(columns); i++ {
		g.Set(0, 1+i, " %s(%02d) ", executorName(columns[i].kind), columns[i].subExecutors)
		if columns[i].kind != columns[i-1].kind {
			g.RuleBefore(1 + i)
		}
	}
	g.RuleBefore(0, 1, report.Last)
	g.RuleAbove(0, 1, report.Last)
	return g
}
