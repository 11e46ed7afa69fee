package preset

import (
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// pairwise is what p2p and podp2p share.
type pairwise struct {
	gpuMemory  transfer.MemoryKind
	gpus       hostInt
	blocks     hostInt
	mode       int
	executor   transfer.ExecutorKind
	remoteRead bool
}

func (p *pairwise) declareLoad(s *Setup) {
	allBlocks := func(host *topology.Host) int { return max(1, subExecutorsOf(p.executor, firstGPU(host))) }
	s.gpuCount(&p.gpus)
	s.add(s.hostInt("NUM_GPU_SE", &p.blocks, subExecutorRange(), allBlocks, "Sub-executors of a transfer that a GPU executes.").
		Default("the CUs of GPU 0; `1` with DMA").Echo("Using %v GPU subexecutors/CUs per Transfer"),
		settings.Int("P2P_MODE", &p.mode, settings.Between(0, 2), "0 measures one way and then both ways at once, 1 only one way, 2 only both.").
			EchoEach("Running Uni + Bi transfers", "Running Unidirectional transfers", "Running Bidirectional transfers"))
}

func (p *pairwise) declareExecutor(s *Setup) {
	s.gpuExecutor(&p.executor, "USE_GPU_DMA", "USE_GPU_TDM")
	s.remoteRead(&p.remoteRead)
}

// subExecutorsOf is how many sub-executors a GPU has for a kind of executor.
func subExecutorsOf(kind transfer.ExecutorKind, gpu *topology.GPU) int {
	if kind == transfer.DMA {
		return 1
	}
	return gpu.CUs
}

// A pass copies each pair one way, or both ways at once.
type pass bool

const oneWay, twoWay pass = false, true

func (p pass) String() string { return either(p == twoWay, "Bidirectional", "Unidirectional") }

// arrows tag the rows of a pass: from the row to the column and, both ways, the reverse and their sum.
func (p pass) arrows() []string {
	if p == twoWay {
		return []string{" ->", "<- ", "<->"}
	}
	return []string{" ->"}
}

func (p *pairwise) passes() []pass { return [][]pass{{oneWay, twoWay}, {oneWay}, {twoWay}}[p.mode] }

func (p *pairwise) printTitle(b *Bench, pass pass) {
	reads := either(p.remoteRead, "Remote read / Local write", "Local read / Remote write")
	b.Printf("%s copy peak bandwidth GB/s [%s] (GPU-Executor: %s)\n", pass, reads, executorName(p.executor))
}
