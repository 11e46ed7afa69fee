package preset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

type smoketest struct {
	cpuMemory, gpuMemory transfer.MemoryKind
	blocks               []int
	sizes                []int64
	bytesPerBlock        int64
	parallel, batched    bool
	// tests are numbered by pattern from 1 for DMA, and on from there for GFX.
	tests      []int
	testsGiven bool
}

const smokeTests = 16

func declareSmoketest(s *Setup) Program {
	s.Options.Data.Validate, s.Options.Iterations, s.Options.Warmups = 1, 2, 0
	p := &smoketest{
		blocks: slices.Compact([]int{1, max(1, firstGPU(s.host()).CUs)}), sizes: []int64{1 << 10, 16 << 20, 256 << 20},
		bytesPerBlock: 128 << 20, parallel: true, tests: upTo(smokeTests + 1)[1:], testsGiven: s.Given("TEST_LIST"),
	}
	if len(s.Cluster) > 1 {
		p.tests = []int{1, 2, 3, 4, 9, 10, 11, 12}
	}
	sizes := settings.Between(4, transfer.MaxBytes).MultipleOf(4)
	s.cpuMemory(&p.cpuMemory)
	s.add(settings.IntList("GFX_SE_LIST", &p.blocks, subExecutorRange(), "Sub-executors of the GFX tests: a column for each.").
		Default("`1` and the CUs of GPU 0").Echo("Testing GFX with subexecutor counts: %v"))
	s.gpuMemory("GPU_MEM_TYPE", &p.gpuMemory, transfer.GPUDefault)
	s.add(settings.Flag("RUN_PARALLEL", &p.parallel, "Test all GPUs together. 0 gives each a row of its own.").
		EchoEach("Running GPUs serially", "Running GPUs in parallel"),
		settings.IntList("SIZE_LIST", &p.sizes, sizes, "The sizes: a mark for each. A size on the command line replaces them.").
			Default("`1K,16M,256M`").Echo("Transfer sizes tested: %v"),
		settings.Int("SE_MAX_BYTES", &p.bytesPerBlock, sizes, "Skip a GFX test that gives a sub-executor more than this.").
			Default("`128M`").Echo("Each SubExecutor can work on at most %v bytes"),
		settings.Custom("TEST_LIST", &p.tests, settings.Syntax[[]int]{
			Valid: "numbers and ranges from 1 to 16, `dma`, `gfx`, `fast`", Parse: parseTests, Format: settings.Join[int],
		}, "The tests to run, as in `1-4,9`. `dma` is 1-8, `gfx` 9-16, and `fast` 1,2,7-10,15,16.").
			Default("all; `1-4,9-12` with several ranks").Echo("Running Tests: %v"),
		settings.Flag("USE_BDMA", &p.batched, "Run tests 1 to 8 with batched DMA.").
			EchoEach("Using standard dma executor", "Using batched dma executor"))
	s.derive(func() {
		if s.BytesGiven {
			p.sizes = []int64{s.Bytes}
		}
	})
	return p.run
}

func parseTests(text string) ([]int, error) {
	var tests []int
	named := strings.NewReplacer("dma", "1-8", "gfx", "9-16", "fast", "1,2,7-10,15,16", "all", "1-16")
	for _, item := range settings.Items(named.Replace(strings.ToLower(text))) {
		ends, err := settings.ParseList[int](strings.Replace(item, "-", ",", 1))
		if err != nil || len(ends) != 1+strings.Count(item, "-") || !slices.IsSorted(ends) || ends[0] < 1 || slices.Max(ends) > smokeTests {
			return nil, fmt.Errorf("item %s: must be a number or range from 1 to %d, dma, gfx or fast", settings.Quote(item), smokeTests)
		}
		tests = append(tests, upTo(slices.Max(ends) + 1)[ends[0]:]...)
	}
	slices.Sort(tests)
	return slices.Compact(tests), nil
}

// A smokePattern is what each GPU does in one row of the table.
type smokePattern struct {
	name string
	// peers are the places that a GPU copies to, or with inward from.
	peers  smokePeers
	inward bool
	// atPeer executes on the peer.
	atPeer bool
	// alone gives each GPU a test of its own, and together never does.
	alone, together bool
}

type smokePeers int

const (
	nearestNode smokePeers = iota
	nextGPU
	everyGPU
)

func smokePatterns() []smokePattern {
	return []smokePattern{
		{name: "Copy (H2D)", peers: nearestNode, inward: true},
		{name: "Copy (D2H)", peers: nearestNode},
		{name: "Copy (D2D) (Remote Write)", peers: nextGPU},
		{name: "Copy (D2D) (Remote Read )", peers: nextGPU, atPeer: true},
		{name: "Broadcast  (One to All)", peers: everyGPU, alone: true},
		{name: "Gather     (All to One)", peers: everyGPU, inward: true, alone: true},
		{name: "All To All (Remote Write)", peers: everyGPU, together: true},
		{name: "All To All (Remote Read)", peers: everyGPU, inward: true, together: true},
	}
}

func (p *smoketest) run(b *Bench) error {
	if err := cmp.Or(notEmpty("SIZE_LIST", p.sizes), notEmpty("TEST_LIST", p.tests), p.check(b)); err != nil {
		return err
	}
	b.keepGoing = true
	t := smokeTable{smoketest: p, Bench: b, linked: !b.ranked() || b.needOnePod() == nil}
	for _, rank := range b.Ranks {
		t.gpus = append(t.gpus, rankMajor(p.gpuMemory, []int{rank}, len(b.Cluster[rank].GPUs))...)
	}
	if err := t.fill(); err != nil {
		return err
	}
	// The warnings of tests are about figures, of which none is shown, and their errors number them otherwise.
	b.warnings, b.failures = nil, t.numbered
	if b.ranked() && !p.testsGiven {
		b.Warn("With several ranks, only tests 1-4 and 9-12 run unless TEST_LIST says otherwise")
	}
	if !t.linked {
		b.Warn("Tests between GPUs are skipped, because the ranks are not in one pod; %s", podAdvice)
	}
	switch {
	case t.marks[failMark] > 0:
		b.Printf("[WARN] %d Tests FAILED%s\n", t.marks[failMark], t.writeLog())
	case t.marks[passMark] == 0:
		return session.Unfit("every test was skipped; see TEST_LIST, SIZE_LIST and SE_MAX_BYTES")
	default:
		b.Printf("All tests passed\n")
	}
	return nil
}

func (p *smoketest) check(b *Bench) error {
	if b.Options.Data.Validate < 0 {
		return errors.New("ALWAYS_VALIDATE turns validation off, which is all that smoketest does")
	}
	if err := b.needGPUs(1); err != nil {
		return err
	}
	if pods, _ := b.pods(); len(pods) > 1 {
		return b.needOnePod()
	}
	for _, rank := range b.Ranks {
		for i, gpu := range b.Cluster[rank].GPUs {
			switch first := firstGPU(b.host()); {
			case gpu.CUs != first.CUs:
				return session.Unfit("all GPUs must be alike, but GPU %d of %s has %d CUs and the first has %d", i, b.describeRank(rank), gpu.CUs, first.CUs)
			case p.batched && !gpu.Can.BatchedDMA:
				return session.Unfit("USE_BDMA is set, and batched DMA needs HIP 7.1 or CUDA 12.8")
			case gpu.Node == topology.Unknown:
				return session.Unfit("the system does not say which NUMA node is nearest GPU %d of %s", i, b.describeRank(rank))
			}
		}
	}
	return nil
}
