package preset

import (
	"fmt"
	"slices"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type p2p struct {
	pairwise
	cpuMemory transfer.MemoryKind
	nodes     hostInt
	threads   int
	spread    bool
}

func declareP2P(s *Setup) Program {
	p := &p2p{threads: 4}
	s.cpuMemory(&p.cpuMemory)
	s.gpuMemory("GPU_MEM_TYPE", &p.gpuMemory, transfer.GPUDefault)
	s.nodeCount(&p.nodes)
	s.add(settings.Int("NUM_CPU_SE", &p.threads, subExecutorRange(), "Threads of a transfer that a CPU executes.").
		Echo("Using %v CPU threads per Transfer"))
	p.declareLoad(s)
	s.add(settings.Flag("SHOW_ITERATIONS", &p.spread, "Add rows for the slowest and fastest iteration, and the standard deviation.").
		EchoEach("Showing compact info", "Showing detailed iteration info"))
	p.declareExecutor(s)
	return p.run
}

func (p *p2p) run(b *Bench) error {
	devices, err := b.hostDevices(p.cpuMemory, p.gpuMemory, &p.nodes, &p.gpus)
	if err != nil {
		return err
	}
	b.Printf("Bytes Per Direction%s%d\n", b.Display.Separator(), b.Bytes)
	for _, pass := range p.passes() {
		table := p2pTable{p2p: p, Bench: b, pass: pass, devices: devices, classes: map[string]figures{}}
		if err := table.measure(); err != nil {
			return err
		}
	}
	return nil
}

// p2pTable is one pass on one host.
type p2pTable struct {
	*p2p
	*Bench
	pass    pass
	devices []transfer.Memory
	// classes holds the figures off the diagonal, by the kinds of their row and column: CPU->GPU.
	classes map[string]figures
}

func (t *p2pTable) measure() error {
	t.printTitle(t.Bench, t.pass)
	corner := either(t.remoteRead, `SRC\EXE+DST`, `SRC+EXE\DST`)
	if t.pass == twoWay {
		corner = `SRC\DST`
	}
	t.printRow(corner, func(column int) string {
		return fmt.Sprintf("%7s %02d", deviceKind(t.devices[column].Kind), t.devices[column].Index)
	})
	for row, from := range t.devices {
		if t.pass == twoWay && row > 0 {
			t.Printf("\n")
		}
		if t.startsGPUs(row) {
			t.Printf("\n")
		}
		cells := make([][]transfer.TransferResult, len(t.devices))
		for column, to := range t.devices {
			var err error
			if cells[column], err = t.measureCell(from, to); err != nil {
				return err
			}
		}
		t.printCells(from, cells)
	}
	t.printAverages()
	return nil
}

// measureCell returns a result for each direction, or none if the pair cannot be measured.
func (t *p2pTable) measureCell(from, to transfer.Memory) ([]transfer.TransferResult, error) {
	transfers := []transfer.Transfer{t.copy(from, to)}
	if t.pass == twoWay {
		transfers = append(transfers, t.copy(to, from))
	}
	// What a CPU cannot do is the nature of the machine. What a GPU cannot do is a fault, and left to be reported.
	beyondCPU := func(tr transfer.Transfer) bool { return tr.Executor.Kind == transfer.CPU && !t.can(&t.Options, tr) }
	if t.pass == twoWay && from == to || t.memoryless(from) || t.memoryless(to) || slices.ContainsFunc(transfers, beyondCPU) {
		return nil, nil
	}
	result, err := t.Measure(transfers...)
	if err != nil {
		return nil, err
	}
	if from != to {
		class := deviceKind(from.Kind) + "->" + deviceKind(to.Kind)
		t.classes[class] = append(t.classes[class], bandwidths(result)...)
	}
	return result.Transfers, nil
}

func (t *p2pTable) copy(from, to transfer.Memory) transfer.Transfer {
	c := copier{t.executor, t.blocks.on(t.host()), t.remoteRead}
	if near, _ := ends(c, from, to); !near.Kind.OnGPU() {
		c.kind, c.subExecutors = transfer.CPU, t.threads
	}
	return c.copy(from, to, t.Bytes)
}

func (t *p2pTable) startsGPUs(i int) bool {
	return i > 0 && t.devices[i].Kind != t.devices[i-1].Kind
}

func (t *p2pTable) printRow(label string, cell func(column int) string) {
	comma := strings.TrimSpace(t.Display.Separator())
	t.Printf("%12s%s", label, comma)
	for column := range t.devices {
		if t.startsGPUs(column) {
			t.Printf("   ")
		}
		t.Printf("%s%s", cell(column), comma)
	}
	t.Printf("\n")
}

func (t *p2pTable) printCells(from transfer.Memory, cells [][]transfer.TransferResult) {
	row := func(tag string, value func([]transfer.TransferResult) figure) {
		t.printRow(fmt.Sprintf("%5s %02d %3s", deviceKind(from.Kind), from.Index, tag), func(column int) string {
			var f figure
			if cells[column] != nil {
				f = value(cells[column])
			}
			return fmt.Sprintf("%10.2f", f)
		})
	}
	for direction, arrow := range t.pass.arrows() {
		if arrow == "<->" {
			row(arrow, func(cell []transfer.TransferResult) figure {
				return bandwidths(&transfer.Result{Transfers: cell}).sum()
			})
			continue
		}
		row(arrow, func(cell []transfer.TransferResult) figure { return bandwidthOf(&cell[direction]) })
		for i, tag := range []string{"min", "max", " sd"} {
			if t.spread {
				row(tag, func(cell []transfer.TransferResult) figure { return spreadOf(&cell[direction])[i] })
			}
		}
	}
}

// spreadOf is the bandwidth of the slowest and of the fastest iteration, and their deviation from the reported one.
func spreadOf(r *transfer.TransferResult) figures {
	if r.Failure != nil {
		return slices.Repeat(figures{{state: failed}}, 3)
	}
	rates := make([]float64, len(r.SamplesNs))
	for i, ns := range r.SamplesNs {
		rates[i] = transfer.GBps(r.Bytes, ns)
	}
	return figures{gbps(slices.Min(rates)), gbps(slices.Max(rates)), gbps(report.Deviation(rates, r.GBps()))}
}

func (t *p2pTable) printAverages() {
	var headings, values string
	var summary []record.Figure
	for _, class := range []string{"CPU->CPU", "CPU->GPU", "GPU->CPU", "GPU->GPU"} {
		mean := t.classes[class].mean()
		headings, values = headings+fmt.Sprintf("%10s", class), values+fmt.Sprintf("%10.2f", mean)
		summary = append(summary, mean.named(strings.ToLower(t.pass.String()+" "+strings.Replace(class, "->", "-", 1)), t.hostPath()))
	}
	t.summarize(summary...)
	if !t.Display.CSV {
		t.Printf("%25s%s\nAverages (During %6s):%s\n\n", "", headings, either(t.pass == twoWay, "BiDir", "UniDir"), values)
	}
}
