package preset

import (
	"cmp"
	"fmt"
	"strings"

	"transferbench/internal/record"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type schmoo struct {
	memory        transfer.MemoryKind
	local, remote int
	blocks        span
}

func declareSchmoo(s *Setup) Program {
	p := &schmoo{remote: 1}
	s.gpuMemory("GPU_MEM_TYPE", &p.memory, transfer.GPUDefault)
	s.add(settings.Int("LOCAL_IDX", &p.local, settings.AtLeast(0), "The GPU that executes."),
		settings.Int("REMOTE_IDX", &p.remote, settings.AtLeast(0), "The other GPU."))
	s.subExecutorSpan(&p.blocks)
	return p.run
}

func (p *schmoo) run(b *Bench) error {
	gpus := len(b.host().GPUs)
	err := cmp.Or(p.blocks.check(), b.needGPUs(2), checkGPU("LOCAL_IDX", p.local, gpus), checkGPU("REMOTE_IDX", p.remote, gpus))
	if err != nil {
		return err
	}
	local, remote, none := b.memory(p.memory, p.local), b.memory(p.memory, p.remote), b.memory(noMemory, 0)
	columns := []struct {
		name     string
		from, to transfer.Memory
		best     figure
	}{
		{name: "Local Read", from: local, to: none},
		{name: "Local Write", from: none, to: local},
		{name: "Local Copy", from: local, to: local},
		{name: "Remote Read", from: remote, to: none},
		{name: "Remote Write", from: none, to: remote},
		{name: "Remote Copy", from: local, to: remote},
	}
	var names, routes string
	for _, c := range columns {
		names += fmt.Sprintf(" %-12s|", c.name)
		routes += fmt.Sprintf("%c%02d->G%02d->%c%02d|", c.from.Kind, c.from.Index, p.local, c.to.Kind, c.to.Index)
	}
	b.Printf("Bytes to transfer: %d Local GPU: %d Remote GPU: %d\n", b.Bytes, p.local, p.remote)
	b.Printf("       |%s\n  #CUs |%s\n|------|%s\n", names, routes, strings.Repeat("-------------|", len(columns)))

	for blocks := p.blocks.first; blocks <= p.blocks.last; blocks++ {
		row := fmt.Sprintf("   %3d", blocks)
		for i, c := range columns {
			cell, err := b.bandwidth(copier{kind: transfer.GFX, subExecutors: blocks}.by(local, only(c.from), only(c.to), b.Bytes))
			if err != nil {
				return err
			}
			columns[i].best = figures{c.best, cell}.max()
			row += fmt.Sprintf("   %11.3f", cell)
		}
		b.Printf("%s  \n", row)
	}

	summary := make([]record.Figure, len(columns))
	for i, c := range columns {
		summary[i] = c.best.named("best "+strings.ToLower(c.name), devicePath(local))
	}
	b.summarize(summary...)
	return nil
}
