package preset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// allToAll is what a2a, a2asweep and poda2a share.
type allToAll struct {
	copier
	direct, local bool
	shape         shape
	memory        transfer.MemoryKind
	gpus          hostInt
	queuePairs    int
}

// A shape is how many buffers a transfer reads and writes.
type shape struct{ reads, writes int }

func numberedShapes() []shape { return []shape{{1, 1}, {1, 0}, {0, 1}} }

func parseShape(text string) (shape, error) {
	numbers, err := settings.ParseList[int](strings.ReplaceAll(text, ":", ","))
	switch {
	case err != nil || len(numbers) != 1+strings.Count(text, ":") || slices.Min(numbers) < 0:
	case len(numbers) == 1 && numbers[0] < len(numberedShapes()):
		return numberedShapes()[numbers[0]], nil
	case len(numbers) == 2 && slices.Max(numbers) >= 1 && slices.Max(numbers) <= transfer.MaxBuffers:
		return shape{numbers[0], numbers[1]}, nil
	}
	return shape{}, fmt.Errorf("must be 0, 1, 2 or SOURCES:DESTINATIONS, with up to %d of each and not 0:0", transfer.MaxBuffers)
}

func (s shape) setting() string {
	if number := slices.Index(numberedShapes(), s); number >= 0 {
		return strconv.Itoa(number)
	}
	return fmt.Sprintf("%d:%d", s.reads, s.writes)
}

func (s shape) describe() string {
	if number := slices.Index(numberedShapes(), s); number >= 0 {
		return []string{"Copy", "Read-Only", "Write-Only"}[number]
	}
	return fmt.Sprintf("%d read(s) %d write(s)", s.reads, s.writes)
}

func (a *allToAll) declareDirect(s *Setup) {
	a.direct = true
	s.add(settings.Flag("A2A_DIRECT", &a.direct, "Only pairs of GPUs that are one hop apart.").
		EchoEach("Full all-to-all", "Only using direct links"))
}

func (a *allToAll) declareShape(s *Setup) {
	a.kind, a.shape = transfer.GFX, shape{1, 1}
	s.add(settings.Flag("A2A_LOCAL", &a.local, "Also copy from each GPU to itself.").
		EchoEach("Exclude local transfers", "Include local transfers"),
		settings.Custom("A2A_MODE", &a.shape, settings.Syntax[shape]{Valid: "0 to 2, or `S:D`", Parse: parseShape, Format: shape.setting},
			"0 copies, 1 only reads, 2 only writes. `S:D` sums S sources into D destinations, the first of them on the peer.").
			EchoFunc(func() string { return a.shape.describe() }))
	s.derive(func() { s.Options.SingleStream = true })
}

// declareLoad declares the variables from the memory to the queue pairs.
func (a *allToAll) declareLoad(s *Setup, memory transfer.MemoryKind) {
	// TransferBench's unroll is its tuning for AMD, which published limits assume. NVIDIA keeps our measured shape.
	if s.host().Runtime.Vendor != topology.NVIDIA {
		s.Options.GFX.Unroll = 2
	}
	s.gpuMemory("MEM_TYPE", &a.memory, memory)
	s.gpuCount(&a.gpus)
	s.queuePairs(&a.queuePairs, 0, "Above 0, add a ring through the GPUs' nearest NICs, with this many queue pairs.")
}

func (a *allToAll) declareBlocks(s *Setup) {
	a.subExecutors = 8
	s.add(settings.Int("NUM_SUB_EXEC", &a.subExecutors, subExecutorRange(), "Sub-executors of each transfer.").
		Echo("Using %v subexecutors/CUs per Transfer"))
}

func (c *copier) declareExecutor(s *Setup) {
	s.gpuExecutor(&c.kind, "USE_DMA_EXEC", "USE_TDM_EXEC")
	s.remoteRead(&c.remoteRead)
}

// check returns how many GPUs of each rank take part.
func (a *allToAll) check(b *Bench) (gpus int, err error) {
	if a.kind != transfer.GFX && a.shape != (shape{1, 1}) {
		return 0, errors.New("the " + a.kind.Name() + " executor only copies, so A2A_MODE must be 0")
	}
	return b.gpus(&a.gpus, 1)
}

// pairs lists those of a host's first GPUs that exchange data.
func (a *allToAll) pairs(host *topology.Host, gpus int) []pair {
	return slices.DeleteFunc(allPairs(gpus, a.local), func(p pair) bool {
		return a.direct && p.from != p.to && host.GPUs[p.from].Links[p.to].Hops != 1
	})
}

func errNoPairs(gpus int) error {
	if gpus == 1 {
		return session.Unfit("one GPU has no peer to exchange data with; A2A_LOCAL=1 lets it copy to itself")
	}
	return session.Unfit("no two GPUs are one hop apart; A2A_DIRECT=0 uses all pairs")
}

// transfer reads from one GPU, and writes once to the other and else beside its sources.
func (a *allToAll) transfer(from, to transfer.Memory, bytes int64) transfer.Transfer {
	t := a.copy(from, to, bytes)
	t.Sources, t.Destinations = slices.Repeat(t.Sources, a.shape.reads), slices.Repeat(t.Sources, a.shape.writes)
	if a.shape.writes > 0 {
		t.Destinations[0] = to
	}
	return t
}

func (a *allToAll) overNICs(from, to transfer.Memory, bytes int64) transfer.Transfer {
	return copier{kind: transfer.NearestNIC, subExecutors: a.queuePairs}.copy(from, to, bytes)
}

func (a *allToAll) printTitle(b *Bench, benchmark string) {
	b.Printf("GPU-%s %s benchmark:\n==============================\n", executorName(a.kind), benchmark)
	b.Printf("[%d bytes per Transfer] [%s:%d] [%d Read(s) %d Write(s)] [MemType:%s] [NIC QueuePairs:%d] [#Ranks:%d]\n",
		b.Bytes, executorName(a.kind), a.subExecutors, a.shape.reads, a.shape.writes, a.memory.Name(), a.queuePairs, len(b.Ranks))
}
