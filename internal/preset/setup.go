package preset

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Setup is where a preset declares its variables, in the order in which they are shown.
// What it puts in Options meanwhile becomes the default of the general variables.
type Setup struct {
	*session.Session

	started time.Time
	vars    []settings.Var
	derived []func()
}

func (s *Setup) add(vars ...settings.Var) { s.vars = append(s.vars, vars...) }

// derive registers what must follow from other variables, once all have been read.
func (s *Setup) derive(settle func()) { s.derived = append(s.derived, settle) }

func (s *Setup) read(ctx context.Context) error {
	if err := s.Read(ctx, s.vars...); err != nil {
		return err
	}
	for _, settle := range s.derived {
		settle()
	}
	return nil
}

// host is the one that defaults are shown for, the same on every rank.
func (s *Setup) host() *topology.Host { return &s.Cluster[0] }

// firstGPU is a host's GPU 0, or a GPU that has and can do nothing.
func firstGPU(host *topology.Host) *topology.GPU {
	if len(host.GPUs) == 0 {
		return &topology.GPU{}
	}
	return &host.GPUs[0]
}

// A hostInt is an integer whose default each host works out for itself.
type hostInt struct {
	name     string
	value    int
	given    bool
	fallback func(*topology.Host) int
}

func (n *hostInt) on(host *topology.Host) int {
	if n.given {
		return n.value
	}
	return n.fallback(host)
}

// hostInt declares such an integer. Its default may also depend on other variables.
func (s *Setup) hostInt(name string, into *hostInt, valid settings.Range, fallback func(*topology.Host) int, help string) settings.Var {
	*into = hostInt{name, fallback(s.host()), s.Given(name), fallback}
	s.derive(func() { into.value = into.on(s.host()) })
	return settings.Int(name, &into.value, valid, help)
}

func countGPUs(host *topology.Host) int  { return len(host.GPUs) }
func countNodes(host *topology.Host) int { return len(host.Nodes) }
func countNICs(host *topology.Host) int  { return len(host.NICs) }

func (s *Setup) gpuCount(into *hostInt) { s.add(s.gpuCountVariable(into).Echo("Using %v GPUs")) }

func (s *Setup) gpuCountVariable(into *hostInt) settings.Var {
	return s.hostInt("NUM_GPU_DEVICES", into, settings.AtLeast(0), countGPUs, "How many GPUs of each host to use, from GPU 0 on.").Default("all")
}

func (s *Setup) nodeCount(into *hostInt) {
	s.add(s.hostInt("NUM_CPU_DEVICES", into, settings.AtLeast(0), countNodes, "How many NUMA nodes to use, from node 0 on.").
		Default("all").Echo("Using %v CPUs"))
}

func subExecutorRange() settings.Range { return settings.Between(1, transfer.MaxSubExecutors) }

func (s *Setup) showDetails(into *bool) settings.Var {
	return settings.Flag("SHOW_DETAILS", into, "Print the table of the test before the summary.").PerRank().
		EchoEach("Hiding full Test details", "Showing full Test details")
}

func (s *Setup) queuePairs(into *int, least int, help string) {
	s.add(settings.Int("NUM_QUEUE_PAIRS", into, settings.Between(least, transfer.MaxSubExecutors), help).
		Echo("Using %v queue pairs for NIC transfers"))
}

func (s *Setup) remoteRead(into *bool) {
	s.add(settings.Flag("USE_REMOTE_READ", into, "Execute at the destination instead of the source.").
		EchoEach("Using SRC as executor", "Using DST as executor"))
}

// gpuExecutor declares the two flags that replace the GFX executor. With both, DMA wins.
func (s *Setup) gpuExecutor(into *transfer.ExecutorKind, dmaName, tdmName string) {
	var dma, tdm bool
	*into = transfer.GFX
	echo := func() string { return "Using " + executorName(*into) + " executor" }
	s.add(settings.Flag(dmaName, &dma, "Copy with DMA engines instead of kernels.").EchoFunc(echo),
		settings.Flag(tdmName, &tdm, "Copy with the TDM executor.").EchoFunc(echo))
	// First, because other defaults depend on the executor.
	s.derived = slices.Insert(s.derived, 0, func() {
		switch {
		case dma:
			*into = transfer.DMA
		case tdm:
			*into = transfer.TDM
		}
		if dma && tdm {
			s.Warn(fmt.Sprintf("%s has no effect, because %s is set too", tdmName, dmaName))
		}
	})
}

// letters declares a list of memory or executor letters, written without commas.
func letters(name string, into *string, valid, help string) settings.Var {
	return settings.Custom(name, into, settings.Syntax[string]{
		Valid:  "letters of `" + valid + "`",
		Parse:  func(text string) (string, error) { return strings.ToUpper(text), nil },
		Format: func(text string) string { return text },
		Check: func(text string) error {
			for i, letter := range text {
				if !strings.ContainsRune(valid, letter) {
					return fmt.Errorf("%q is not one of the letters %s", letter, valid)
				}
				if strings.ContainsRune(text[:i], letter) {
					return fmt.Errorf("%q is there twice", letter)
				}
			}
			return nil
		},
	}, help)
}

// The memory letters of a sweep. N is no memory.
const (
	noMemory      = 'N'
	memoryLetters = "CPBDKHGFUMN"
)

// A span is a range of counts, declared by SWEEP_MIN and SWEEP_MAX.
type span struct{ first, last int }

func (s span) check() error {
	if s.first > s.last {
		return fmt.Errorf("SWEEP_MIN=%d is above SWEEP_MAX=%d", s.first, s.last)
	}
	return nil
}

func (s *Setup) subExecutorSpan(into *span) {
	*into = span{1, 32}
	s.add(settings.Int("SWEEP_MAX", &into.last, subExecutorRange(), "The last number of sub-executors."),
		settings.Int("SWEEP_MIN", &into.first, subExecutorRange(), "The first number of sub-executors."))
}
