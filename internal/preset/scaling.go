package preset

import (
	"cmp"
	"fmt"

	"transferbench/internal/record"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type scaling struct {
	cpuMemory, gpuMemory transfer.MemoryKind
	local                int
	nodes, gpus          hostInt
	blocks               span
}

func declareScaling(s *Setup) Program {
	p := &scaling{}
	s.cpuMemory(&p.cpuMemory)
	s.gpuMemory("GPU_MEM_TYPE", &p.gpuMemory, transfer.GPUDefault)
	s.add(settings.Int("LOCAL_IDX", &p.local, settings.AtLeast(0), "The GPU that holds the source and executes."))
	s.nodeCount(&p.nodes)
	s.gpuCount(&p.gpus)
	s.subExecutorSpan(&p.blocks)
	return p.run
}

func (p *scaling) run(b *Bench) error {
	destinations, err := b.hostDevices(p.cpuMemory, p.gpuMemory, &p.nodes, &p.gpus)
	if err := cmp.Or(p.blocks.check(), b.needGPUs(1), err, checkGPU("LOCAL_IDX", p.local, len(b.host().GPUs))); err != nil {
		return err
	}
	separator := b.Display.Separator()
	b.Printf("GPU-GFX Scaling benchmark:\n==========================\n")
	b.Printf("- Copying %d bytes from GPU %d to other devices\n- All numbers reported as GB/sec\n\nNumCUs", b.Bytes, p.local)
	for _, to := range destinations {
		b.Printf("%s  %s%02d     ", separator, deviceKind(to.Kind), to.Index)
	}
	b.Printf("\n")

	source := b.memory(p.gpuMemory, p.local)
	best, bestBlocks := make(figures, len(destinations)), make([]int, len(destinations))
	for blocks := p.blocks.first; blocks <= p.blocks.last; blocks++ {
		row := fmt.Sprintf("%4d  ", blocks)
		for i, to := range destinations {
			var cell figure
			if !b.memoryless(to) {
				if cell, err = b.bandwidth(copier{kind: transfer.GFX, subExecutors: blocks}.copy(source, to, b.Bytes)); err != nil {
					return err
				}
			}
			if cell.beats(best[i]) {
				best[i], bestBlocks[i] = cell, blocks
			}
			row += fmt.Sprintf("%s%7.2f     ", separator, cell)
		}
		b.Printf("%s\n", row)
	}

	b.Printf(" Best ")
	summary := make([]record.Figure, len(destinations))
	for i, to := range destinations {
		b.Printf("%s%7.2f(%3d)", separator, best[i], bestBlocks[i])
		summary[i] = best[i].named("best", copier{kind: transfer.GFX}.copy(source, to, b.Bytes).Format(true))
		summary[i].Note = fmt.Sprintf("%d sub-executor(s)", bestBlocks[i])
	}
	b.Printf("\n")
	b.summarize(summary...)
	return nil
}
