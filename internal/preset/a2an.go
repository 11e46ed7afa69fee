package preset

import (
	"transferbench/internal/session"
	"transferbench/pkg/transfer"
)

type a2an struct {
	gpus       hostInt
	queuePairs int
	memory     nicMemory
}

func declareA2AN(s *Setup) Program {
	p := &a2an{queuePairs: 1}
	s.gpuCount(&p.gpus)
	s.queuePairs(&p.queuePairs, 1, "Queue pairs of each transfer.")
	s.add(s.nicMemoryType("MEM_TYPE", &p.memory, 2), p.memory.placeVariable("USE_CPU_MEM", "Keep buffers on each GPU's nearest NUMA node."))
	return p.run
}

func (p *a2an) run(b *Bench) error {
	gpus, err := b.gpus(&p.gpus, 1)
	if err != nil {
		return err
	}
	if len(b.host().NICs) == 0 {
		return errNoNICs(b.host())
	}
	kind, err := p.memory.kind(b.host())
	if err != nil {
		return err
	}
	places := rankMajor(kind, b.Ranks, gpus)
	for gpu := 0; gpu < gpus && p.memory.onCPU; gpu++ {
		if places[gpu].Index = b.host().GPUs[gpu].Node; places[gpu].Index < 0 {
			return session.Unfit("the system does not say which NUMA node is nearest GPU %d", gpu)
		}
	}
	pairs := allPairs(gpus, true)
	transfers := make([]transfer.Transfer, len(pairs))
	for i, link := range pairs {
		transfers[i] = copier{kind: transfer.NearestNIC, subExecutors: p.queuePairs}.copy(places[link.from], places[link.to], b.Bytes)
		transfers[i].Executor.Index, transfers[i].Executor.Sub = link.from, link.to
	}

	b.Printf("GPU-RDMA All-To-All benchmark:\n==========================\n")
	b.Printf("- Copying %d bytes between all pairs of GPUs using %d QPs per Transfer (%d Transfers)\n", b.Bytes, p.queuePairs, len(transfers))
	result, err := b.measureOnce(transfers, true)
	if err != nil {
		return err
	}
	m, all := newMatrix(gpus, gpus), bandwidths(result)
	m.fill(pairs, all)
	m = m.withTotals()
	p.printMatrix(b, m, gpus)
	b.Printf("\nAverage   bandwidth (Tx Thread Timed): %8.3f GB/s\n", all.mean())
	b.Printf("Aggregate bandwidth (Tx Thread Timed): %8.3f GB/s\n", all.sum())
	b.Printf("Aggregate bandwidth       (CPU Timed): %8.3f GB/s\n", cpuTimed(result))
	b.summarize(append(overall(result, b.hostPath()),
		m.deviceTotals(func(gpu int) string { return devicePath(b.memory(transfer.GPUDefault, gpu)) })...)...)
	return nil
}

func (p *a2an) printMatrix(b *Bench, m matrix, gpus int) {
	separator := b.Display.Separator()
	printRow := func(cells, totals figures) {
		for _, cell := range cells {
			b.Printf("%s%8.3f  ", separator, cell)
		}
		for _, total := range totals {
			b.Printf("   %s%8.3f", separator, total)
		}
		b.Printf("\n")
	}
	b.Printf("Summary: [%d bytes per Transfer]\n==========================================================\nSRC\\DST ", b.Bytes)
	for gpu := range gpus {
		b.Printf("%sGPU %02d    ", separator, gpu)
	}
	b.Printf("   %sSTotal     %[1]sActual\n", separator)
	for gpu, row := range m[:gpus] {
		b.Printf("GPU %02d", gpu)
		printRow(row[:gpus], row[gpus:])
	}
	b.Printf("\nRTotal")
	actual := m[:gpus].column(gpus + 1)
	printRow(m[gpus][:gpus], figures{m[gpus][gpus], actual.min(), actual.max()})
}
