package transfer

import (
	"fmt"
	"slices"

	"transferbench/pkg/topology"
)

// Warning is something that users should know about a test that can run.
type Warning struct {
	Text string
	// Doubted lists the transfers whose figures it calls into question.
	Doubted []int
	// Ranks lists, ascending, those whose executor it is about. A warning about a transfer has none.
	Ranks []int
}

func (p *Plan) warn(doubted []int, format string, args ...any) {
	p.Warnings = append(p.Warnings, Warning{Text: fmt.Sprintf(format, args...), Doubted: doubted})
}

// warnOf gives one warning for all the ranks whose executors earn the same words.
func (p *Plan) warnOf(device Device, doubted []int, format string, args ...any) {
	p.warnOfRank(device.Rank, doubted, fmt.Sprintf("%s %d ", device.Kind.Name(), device.Index)+fmt.Sprintf(format, args...))
}

// warnOfGuesses says where the system did not tell what is near a NIC, if any is used.
func (p *Plan) warnOfGuesses(transfers []Transfer, cluster topology.Cluster) {
	if !slices.ContainsFunc(transfers, func(t Transfer) bool { return t.Executor.Kind.IsNIC() }) {
		return
	}
	for rank := range cluster {
		for _, guess := range cluster[rank].Guesses {
			p.warnOfRank(rank, nil, guess)
		}
	}
}

func (p *Plan) warnOfRank(rank int, doubted []int, text string) {
	position, known := p.warned[text]
	if !known {
		if p.warned == nil {
			p.warned = map[string]int{}
		}
		position, p.warned[text] = len(p.Warnings), len(p.Warnings)
		p.Warnings = append(p.Warnings, Warning{Text: text})
	}
	warning := &p.Warnings[position]
	warning.Doubted, warning.Ranks = append(warning.Doubted, doubted...), append(warning.Ranks, rank)
}

func (p *Plan) warnTransfer(index int, t *Transfer, options *Options) {
	e := &t.Executor
	if workers := t.Workers(options.Data.BlockBytes); workers < t.SubExecutors && e.Kind != DMA {
		p.warn(nil, "Transfer %d is too small for %d sub-executors: with BLOCK_BYTES=%d, %d will work", index, t.SubExecutors, options.Data.BlockBytes, workers)
	}
	if e.Kind != DMA && e.Kind != BatchedDMA {
		return
	}
	// The runtime, not the executor's index, picks the GPU whose engine copies.
	copier := t.Sources[0]
	if !copier.Kind.OnGPU() {
		copier = t.Destinations[0]
	}
	switch {
	case !copier.Kind.OnGPU():
		p.warn([]int{index}, "Transfer %d has no GPU memory at either end, so the runtime may copy it without %s %d", index, e.Kind.Name(), e.Index)
	case copier.Index != e.Index && copier.Rank == e.Rank:
		p.warn(nil, "Transfer %d may be copied by an engine of GPU %d, which has the memory, rather than of GPU %d", index, copier.Index, e.Index)
	}
}
