package preset

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"transferbench/pkg/settings"
)

type sweep struct {
	candidates
	shuffled, keepGoing, anyBytes bool
	file                          string
	sizes                         span
	seed                          int64
	testLimit, timeLimit          int
}

// orderedSets yields every set of each size.
func orderedSets(candidates int, sizes span) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for size := sizes.first; size <= sizes.last; size++ {
			for set := range subsets(candidates, size) {
				if !yield(set) {
					return
				}
			}
		}
	}
}

// randomSets draws a size and then a set of that size, without end.
func randomSets(candidates int, sizes span, random *rand.Rand) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for deck := upTo(candidates); ; {
			size := sizes.first + random.IntN(sizes.last-sizes.first+1)
			for i := range size {
				j := i + random.IntN(candidates-i)
				deck[i], deck[j] = deck[j], deck[i]
			}
			if !yield(slices.Sorted(slices.Values(deck[:size]))) {
				return
			}
		}
	}
}

func declareSweep(s *Setup) Program  { return newSweep(s, false).run }
func declareRSweep(s *Setup) Program { return newSweep(s, true).run }

func newSweep(s *Setup, shuffled bool) *sweep {
	p := &sweep{
		candidates: candidates{threads: 4, blocks: 4, sources: "CG", executors: "CDG", destinations: "CG", hops: span{0, -1}},
		shuffled:   shuffled, file: "/tmp/lastSweep.cfg", sizes: span{1, 24},
	}
	s.derive(func() {
		// A seed that changes nothing would only keep two runs from being compared.
		if !s.Given("SWEEP_SEED") && (p.shuffled || p.anyBytes) {
			p.seed = s.started.Unix()
		}
	})
	s.add(settings.Flag("CONTINUE_ON_ERROR", &p.keepGoing, "Go on after a test that fails, as `--keep-going` does.").
		EchoEach("Stop after first error", "Continue on mismatch error"))
	s.nodeCount(&p.nodes)
	s.add(settings.Int("NUM_CPU_SE", &p.threads, subExecutorRange(), "Threads of a transfer that a CPU executes."))
	s.gpuCount(&p.gpus)
	s.add(settings.Int("NUM_GPU_SE", &p.blocks, subExecutorRange(), "Sub-executors of a transfer that a GPU executes."),
		letters("SWEEP_DST", &p.destinations, memoryLetters, "The kinds of destination memory; N is none."),
		letters("SWEEP_EXE", &p.executors, "CGDBT", "The kinds of executor."),
		settings.Text("SWEEP_FILE", &p.file, "The file that each test is written to before it runs.").PerRank(),
		settings.Int("SWEEP_MAX", &p.sizes.last, settings.AtLeast(0), "The most transfers of a test; 0 is no limit."),
		settings.Int("SWEEP_MIN", &p.sizes.first, settings.AtLeast(1), "The fewest transfers of a test."),
		settings.Flag("SWEEP_RAND_BYTES", &p.anyBytes, "Give each transfer a random size, up to the one given.").
			EchoEach("Using constant number of bytes per Transfer", "Using random number of bytes per Transfer"),
		settings.Int("SWEEP_SEED", &p.seed, settings.Any(), "The seed of all random choices.").Default("the time, if there are any").Echo("Random seed set to %v"),
		letters("SWEEP_SRC", &p.sources, memoryLetters, "The kinds of source memory; N is none."),
		settings.Int("SWEEP_TEST_LIMIT", &p.testLimit, settings.AtLeast(0), "Stop after this many tests; 0 is no limit."),
		settings.Int("SWEEP_TIME_LIMIT", &p.timeLimit, settings.Between(0, math.MaxInt32), "Stop after this many seconds; 0 is no limit."),
		settings.Int("SWEEP_XGMI_MAX", &p.hops.last, settings.AtLeast(-1), "The most XGMI hops of a transfer; -1 is no limit."),
		settings.Int("SWEEP_XGMI_MIN", &p.hops.first, settings.AtLeast(0), "The fewest XGMI hops of a transfer."))
	return p
}

func (p *sweep) run(b *Bench) error {
	if err := p.sizes.check(); err != nil && p.sizes.last != 0 {
		return err
	}
	candidates, err := p.list(b, p.sizes.first)
	if err != nil {
		return err
	}
	sizes := p.sizes
	if sizes.last == 0 || sizes.last > len(candidates) {
		sizes.last = len(candidates)
	}
	b.tolerant = p.keepGoing
	if b.Display.CSV {
		b.Printf("\nTest#,Transfer#,NumBytes,Src,Exe,Dst,CUs,BW(GB/s),Time(ms),ExeToSrcLinkType,ExeToDstLinkType,SrcAddr,DstAddr\n")
	}
	replay := openReplay(b, p.file)
	defer replay.close()

	random, number := rand.New(rand.NewPCG(uint64(p.seed), 0)), 0
	sets := orderedSets(len(candidates), sizes)
	if p.shuffled {
		sets = randomSets(len(candidates), sizes, random)
	}
	var slowest figure
	defer func() { b.summarize(slowest.named("slowest", b.hostPath())) }()
	for set := range sets {
		transfers := pick(candidates, set)
		for i := 0; i < len(transfers) && p.anyBytes; i++ {
			transfers[i].Bytes = 4 * (1 + random.Int64N(b.Bytes/4))
		}
		number++
		replay.add(number, transfers)
		result, err := b.Measure(transfers...)
		if err != nil {
			return err
		}
		slowest = append(bandwidths(result), slowest).min()
		b.printTest(number, result)
		b.interlude()
		switch {
		case number == p.testLimit:
			b.Printf("Sweep Test limit reached\n")
			return nil
		case p.timeLimit > 0 && b.elapsed > time.Duration(p.timeLimit)*time.Second:
			b.Printf("Sweep Time limit exceeded\n")
			return nil
		}
	}
	b.Printf("Sweep complete\n")
	return nil
}
