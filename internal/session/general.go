package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"transferbench/internal/report"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/nic"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// General is what the general variables set: those that every command obeys.
type General struct {
	Options transfer.Options
	Display report.Display

	sweep       sweep
	search      search
	interactive bool

	machine                      coordinator.Config
	dumpPath                     string
	dumpLines                    int
	singleLog, verbose, debugger bool
}

// NewGeneral returns the defaults of a host without GPUs.
func NewGeneral() General {
	return General{
		Options: transfer.DefaultOptions(&topology.Host{}),
		Display: report.Display{Borders: true},
		sweep:   sweep{minPower: 10, maxPower: 29, factor: 1},
		search:  search{fewest: 1},
		machine: coordinator.Config{
			RaiseGOMAXPROCS: true, NIC: nic.Config{Transport: topology.Verbs},
			HardwareQueues: coordinator.DefaultHardwareQueues, ClockKHz: coordinator.DefaultClockKHz,
		},
	}
}

// Variables declares all general variables.
func (g *General) Variables() []settings.Var {
	return slices.Concat(g.Options.Variables(), g.SizeVariables(), g.DisplayVariables(), g.MachineVariables(), g.DebugVariables())
}

// SizeVariables declares the sweep over sizes and the search over sub-executor counts.
func (g *General) SizeVariables() []settings.Var {
	powers := settings.Between(2, 40)
	return []settings.Var{
		settings.Int("SWEEP_MIN_POW2", &g.sweep.minPower, powers, "With a size of 0, the first size is 2 to this power.").NoEcho(),
		settings.Int("SWEEP_MAX_POW2", &g.sweep.maxPower, powers, "With a size of 0, the last power of 2.").NoEcho(),
		settings.Int("SAMPLING_FACTOR", &g.sweep.factor, settings.AtLeast(1), "With a size of 0, the number of sizes per power of 2.").NoEcho(),
		settings.Int("MIN_VAR_SUBEXEC", &g.search.fewest, settings.Between(1, transfer.MaxSubExecutors),
			"The first count tried for a line with 0 sub-executors.").Echo("Searching from %v sub-executor(s)"),
		settings.Int("MAX_VAR_SUBEXEC", &g.search.most, settings.Between(0, transfer.MaxSubExecutors),
			"The last count tried for such a line. 0 goes on until the busiest GPU's compute units are all in use.").
			EchoEach("Searching up to all available sub-executors", "Searching up to %v sub-executor(s)"),
	}
}

// DisplayVariables declares what is printed, and how.
func (g *General) DisplayVariables() []settings.Var {
	return []settings.Var{
		settings.Flag("HIDE_ENV", &g.Display.HideSettings, "Leave out the settings block.").PerRank().NoEcho(),
		settings.Flag("OUTPUT_TO_CSV", &g.Display.CSV, "Print tables with commas instead of rules.").PerRank().NoEcho(),
		settings.Flag("SHOW_BORDERS", &g.Display.Borders, "Draw the rules of tables.").PerRank().
			EchoEach("Hiding the rules of tables", "Showing the rules of tables"),
		settings.IntList("SHOW_PERCENTILES", &g.Display.Percentiles, settings.Between(1, 99),
			"Show these percentiles of each transfer's iteration time.").PerRank(),
		settings.Flag("USE_INTERACTIVE", &g.interactive,
			"List the buffers, and wait for Enter before the warm-ups and before validation. Without a terminal nothing waits.").
			EchoEach("Running in non-interactive mode", "Running in interactive mode"),
		settings.Flag("TB_SINGLE_LOG", &g.singleLog, "Among ranks started by hand, print on rank 0 only, as under a launcher.").PerRank().NoEcho(),
	}
}

// MachineVariables declares which devices are used, and what is assumed of them.
func (g *General) MachineVariables() []settings.Var {
	m := &g.machine
	return []settings.Var{
		settings.Text("TB_NIC_FILTER", &m.NIC.Filter, "A regular expression. Only NICs whose whole name matches exist, numbered from 0.").
			PerRank().NoEcho().Default("all"),
		settings.Custom("TB_NIC_TRANSPORT", &m.NIC.Transport, transportSyntax(),
			"`verbs` uses RDMA devices as NICs; `tcp` uses IP interfaces, for host memory only.").NoEcho(),
		settings.Flag("TB_SHOW_ALL_NUMA", &m.ShowAllNUMA, "Also number the NUMA nodes that have no CPUs.").PerRank().NoEcho(),
		settings.Flag("TB_FORCE_SINGLE_POD", &m.ForceSinglePod, "Treat all ranks as one pod, without asking the hardware.").NoEcho(),
		settings.Int("TB_WALLCLOCK_RATE", &m.ClockKHz, settings.AtLeast(1), "The rate in kHz of a GPU clock that reports none.").
			PerRank().NoEcho(),
		settings.Int("GPU_MAX_HW_QUEUES", &m.HardwareQueues, settings.AtLeast(0),
			"ROCm's hardware queues per GPU. A test with more streams gets a warning.").PerRank().Echo("Up to %v hardware queues per GPU"),
		settings.Custom("HSA_ENABLE_SDMA", &m.SDMADisabled, sdmaSyntax(), "At 0 ROCm copies with kernels instead of DMA engines, and each D executor gets a warning.").
			PerRank().NoEcho(),
	}
}

func transportSyntax() settings.Syntax[topology.NICTransport] {
	return settings.Syntax[topology.NICTransport]{
		Valid:  "`verbs` or `tcp`",
		Format: func(name topology.NICTransport) string { return string(name) },
		Parse: func(text string) (topology.NICTransport, error) {
			name := topology.NICTransport(strings.ToLower(text))
			if name != topology.Verbs && name != topology.TCP {
				return "", errors.New("must be verbs or tcp")
			}
			return name, nil
		},
	}
}

// sdmaSyntax tells whether the engines are off. The variable is ROCm's, which refuses no value.
func sdmaSyntax() settings.Syntax[bool] {
	return settings.Syntax[bool]{
		Valid:  "text",
		Parse:  func(text string) (bool, error) { return text == "0", nil },
		Format: func(off bool) string { return map[bool]string{true: "0"}[off] },
	}
}

// DebugVariables declares the aids to finding faults.
func (g *General) DebugVariables() []settings.Var {
	return []settings.Var{
		settings.Flag("TB_VERBOSE", &g.verbose, "Print details of discovery and set-up to standard error.").PerRank().NoEcho(),
		settings.Text("TB_DUMP_CFG_FILE", &g.dumpPath,
			"Write each test to this file before it runs, as a line that runs it again. Presets do so too.").PerRank().NoEcho(),
		settings.Int("TB_DUMP_LINES", &g.dumpLines, settings.Between(0, 1<<20),
			"With FILL_COMPRESS, print this many 64-byte lines of sample data.").PerRank().NoEcho(),
		settings.Flag("TB_PAUSE", &g.debugger, "Print the process id, and wait until a debugger attaches.").PerRank().NoEcho(),
	}
}

// settle derives what follows from the variables, and holds them to the rules that concern more than one.
func (g *General) settle() error {
	g.Display.Iterations = g.Options.RecordCUs
	slices.Sort(g.Display.Percentiles)
	g.Display.Percentiles = slices.Compact(g.Display.Percentiles)

	listing := &g.machine.NIC
	listing.Port, listing.RoCEVersion, listing.AddressFamily = g.Options.NIC.Port, g.Options.NIC.RoCEVersion, g.Options.NIC.AddressFamily

	if g.search.most != 0 && g.search.fewest > g.search.most {
		return fmt.Errorf("MIN_VAR_SUBEXEC=%d is above MAX_VAR_SUBEXEC=%d", g.search.fewest, g.search.most)
	}
	return nil
}

// echoed is the rows of the settings block in TransferBench's order: by name, but for the NIC rows and the search's two.
func (g *General) echoed(host *topology.Host) []settings.Var {
	places := map[string]string{"MIN_VAR_SUBEXEC": "M", "MAX_VAR_SUBEXEC": "M"}
	const nicPlace = "I"
	for _, v := range g.Options.NIC.Variables() {
		places[v.Name] = nicPlace
	}
	vars := slices.DeleteFunc(g.Variables(), func(v settings.Var) bool { return places[v.Name] == nicPlace && host.NICTransport == "" })
	slices.SortStableFunc(vars, func(a, b settings.Var) int {
		return cmp.Compare(cmp.Or(places[a.Name], a.Name), cmp.Or(places[b.Name], b.Name))
	})
	return vars
}
