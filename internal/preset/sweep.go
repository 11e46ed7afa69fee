package preset

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type sweep struct {
	candidates
	sets                 func(candidates int, sizes span, random *rand.Rand) iter.Seq[[]int]
	keepGoing, anyBytes  bool
	file                 string
	sizes                span
	seed                 int64
	testLimit, timeLimit int
}

// orderedSets yields every set of each size.
func orderedSets(candidates int, sizes span, _ *rand.Rand) iter.Seq[[]int] {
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

func declareSweep(sets func(int, span, *rand.Rand) iter.Seq[[]int]) func(*Setup) Program {
	return func(s *Setup) Program {
		p := &sweep{
			candidates: candidates{threads: 4, blocks: 4, sources: "CG", executors: "CDG", destinations: "CG", hops: span{0, -1}},
			sets:       sets, file: "/tmp/lastSweep.cfg", sizes: span{1, 24}, seed: s.started.Unix(),
		}
		p.declare(s)
		return p.run
	}
}

func (p *sweep) declare(s *Setup) {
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
		settings.Int("SWEEP_SEED", &p.seed, settings.Any(), "The seed of all random choices.").Default("the time").Echo("Random seed set to %v"),
		letters("SWEEP_SRC", &p.sources, memoryLetters, "The kinds of source memory; N is none."),
		settings.Int("SWEEP_TEST_LIMIT", &p.testLimit, settings.AtLeast(0), "Stop after this many tests; 0 is no limit."),
		settings.Int("SWEEP_TIME_LIMIT", &p.timeLimit, settings.Between(0, math.MaxInt32), "Stop after this many seconds; 0 is no limit."),
		settings.Int("SWEEP_XGMI_MAX", &p.hops.last, settings.AtLeast(-1), "The most XGMI hops of a transfer; -1 is no limit."),
		settings.Int("SWEEP_XGMI_MIN", &p.hops.first, settings.AtLeast(0), "The fewest XGMI hops of a transfer."))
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
	var slowest figure
	defer func() { b.summarize(slowest.named("slowest", b.hostPath())) }()
	for set := range p.sets(len(candidates), sizes, random) {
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

// A replay is a configuration file that holds each test before it runs, in case the test brings the host down.
// The sweep matters more than its replay, so a file that cannot be written is only a warning.
type replay struct {
	bench *Bench
	file  *os.File
}

func openReplay(b *Bench, path string) *replay {
	r := &replay{bench: b}
	if !b.writesFiles {
		return r
	}
	if b.ranked() {
		path += ".R" + strconv.Itoa(b.rank())
	}
	// The default is in a folder that anyone can write to, so it may have been made a link or a pipe.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o644)
	if r.file = file; r.check(err) {
		b.Printf("Sweep configuration saved to: %s\n", path)
	}
	return r
}

func (r *replay) add(number int, transfers []transfer.Transfer) {
	if r.file != nil {
		_, err := fmt.Fprintf(r.file, "# Test %d\n%s\n", number, transfer.FormatLine(transfers))
		r.check(err)
	}
}

func (r *replay) close() {
	if r.file != nil {
		r.check(r.file.Close())
	}
}

func (r *replay) check(err error) bool {
	if err != nil {
		r.bench.Warn("The sweep is not being saved to SWEEP_FILE: %v", err)
	}
	return err == nil
}
