package preset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

type one2all struct {
	gpus, mostPeers                  hostInt
	blocks, executor, fewestPeers    int
	inward                           bool
	sources, executors, destinations string
}

func declareOne2All(s *Setup) Program {
	p := &one2all{blocks: 4, fewestPeers: 1, sources: "G", executors: "G", destinations: "G"}
	s.gpuCount(&p.gpus)
	s.add(settings.Int("NUM_GPU_SE", &p.blocks, subExecutorRange(), "Sub-executors of each transfer.").
		Echo("Using %v subExecutors/CUs per Transfer"),
		settings.Int("EXE_INDEX", &p.executor, settings.AtLeast(0), "The GPU that executes.").Echo("Executing on GPU %v"),
		settings.Flag("SWEEP_DIR", &p.inward, "Copy from the peers to that GPU, instead of from it to them.").
			EchoEach("Copying to the peers", "Copying from the peers"),
		letters("SWEEP_DST", &p.destinations, memoryLetters, "The kinds of destination memory; N is none."),
		letters("SWEEP_EXE", &p.executors, "GD", "The kinds of executor."),
		s.hostInt("SWEEP_MAX", &p.mostPeers, settings.AtLeast(1), func(host *topology.Host) int { return p.gpus.on(host) },
			"The most peers at once.").Default("all"),
		settings.Int("SWEEP_MIN", &p.fewestPeers, settings.AtLeast(1), "The fewest peers at once."),
		letters("SWEEP_SRC", &p.sources, memoryLetters, "The kinds of source memory; N is none."))
	return p.run
}

func (p *one2all) run(b *Bench) error {
	gpus, err := b.gpus(&p.gpus, 2)
	sizes := span{p.fewestPeers, p.mostPeers.on(b.host())}
	if err := cmp.Or(err, checkGPU("EXE_INDEX", p.executor, gpus), sizes.check()); err != nil {
		return err
	}
	peers := slices.Delete(upTo(gpus), p.executor, p.executor+1)
	sizes.last = min(sizes.last, len(peers))
	for _, source := range p.sources {
		for _, executor := range p.executors {
			for _, destination := range p.destinations {
				oneSided := source == noMemory || destination == noMemory
				if source == noMemory && destination == noMemory || oneSided && executor == rune(transfer.DMA) {
					continue
				}
				block := one2allBlock{p, b, transfer.MemoryKind(source), transfer.MemoryKind(destination), transfer.ExecutorKind(executor), peers}
				if err := block.measure(sizes); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// one2allBlock is the table for one kind of source, executor and destination.
type one2allBlock struct {
	*one2all
	*Bench
	source, destination transfer.MemoryKind
	kind                transfer.ExecutorKind
	peers               []int
}

func (k *one2allBlock) measure(sizes span) error {
	separator := k.Display.Separator()
	title := k.title()
	k.Printf("Executing (%s)\n", title)
	for _, peer := range k.peers {
		k.Printf("   GPU %-3d  %s", peer, separator)
	}
	k.Printf("\n")
	if !k.Display.CSV {
		k.Printf("%s\n", strings.Repeat("-", 13*len(k.peers)))
	}
	var best figure
	for size := sizes.first; size <= sizes.last; size++ {
		for set := range subsetsByMask(len(k.peers), size) {
			transfers := make([]transfer.Transfer, size)
			for i, peer := range pick(k.peers, set) {
				transfers[i] = k.transfer(peer)
			}
			result, err := k.Measure(transfers...)
			if err != nil {
				return err
			}
			k.printRow(set, result)
			best = figures{best, bandwidths(result).sum()}.max()
		}
	}
	k.summarize(best.named("best sum "+strings.ReplaceAll(title, " ", ""), k.hostPath()))
	return nil
}

func (k *one2allBlock) title() string {
	side := func(kind transfer.MemoryKind, peers bool) string {
		switch {
		case kind == noMemory:
			return "N"
		case peers:
			return fmt.Sprintf("%c*", kind)
		}
		return fmt.Sprintf("%c%d", kind, k.executor)
	}
	return fmt.Sprintf("%s -> %c%d -> %s", side(k.source, k.inward), k.kind, k.executor, side(k.destination, !k.inward))
}

func (k *one2allBlock) transfer(peer int) transfer.Transfer {
	from, to := k.executor, peer
	if k.inward {
		from, to = to, from
	}
	return copier{kind: k.kind, subExecutors: k.blocks}.by(k.memory(transfer.GPUDefault, k.executor),
		only(k.memory(k.source, from)), only(k.memory(k.destination, to)), k.Bytes)
}

// printRow ends with the test as a line of a configuration file.
func (k *one2allBlock) printRow(set []int, result *transfer.Result) {
	cells := slices.Repeat([]string{strings.Repeat(" ", 12)}, len(k.peers))
	line := fmt.Sprintf("%d %d", len(set), k.blocks)
	for i, position := range set {
		r := &result.Transfers[i]
		cells[position] = fmt.Sprintf("  %8.3f  ", bandwidthOf(r))
		line += " (" + strings.ReplaceAll(r.Transfer.Format(k.ranked()), "->", " ") + ")"
	}
	k.Printf("%s %s\n", strings.Join(append(cells, ""), k.Display.Separator()), line)
}
