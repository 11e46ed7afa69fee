package diagnose

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

func both(part Part, share float64) fault { return fault{part, true, true, share} }

func onPath(from, to Part, change func(Probe, *Reading)) func(Probe, *Reading) {
	return when(func(p Probe) bool { return p.From == from && p.To == to }, change)
}

func when(applies func(Probe) bool, change func(Probe, *Reading)) func(Probe, *Reading) {
	return func(p Probe, r *Reading) {
		if applies(p) {
			change(p, r)
		}
	}
}

func ofKind(kinds ...Kind) func(Probe) bool {
	return func(p Probe) bool { return slices.Contains(kinds, p.Kind) }
}

func scale(share float64) func(Probe, *Reading) { return func(_ Probe, r *Reading) { r.GBps *= share } }
func corrupt(p Probe, r *Reading)               { *r = failure(p, "validate") }
func cut(p Probe, r *Reading)                   { *r = failure(p, "connect") }

func stall(p Probe, r *Reading) {
	r.Stalls, r.UsualNs, r.WorstNs = 1, 2e6, 200e6
	if p.Long {
		r.Stalls = 5
	}
}

// scenario is a cluster with something wrong, or merely unusual, and what must be said of it.
type scenario struct {
	name              string
	hosts, gpus, nics int
	config            Config
	faults            []fault
	tamper            func(Probe, *Reading)
	change            func(*world)
	// findings are patterns for all the lines, in order.
	findings  []string
	badHosts  []string
	note, gap string
}

func (s scenario) run(t *testing.T) {
	w := newWorld(newCluster(s.hosts, s.gpus, s.nics), s.faults...)
	w.noise, w.tamper = 0.01, s.tamper
	if s.change != nil {
		s.change(w)
	}
	verdict := w.diagnose(t, s.config)
	require.Len(t, messages(verdict), len(s.findings))
	for i, finding := range verdict.Findings {
		assert.Regexp(t, s.findings[i], finding.Message)
		assert.NotEmpty(t, finding.Advice)
		assert.NotEmpty(t, finding.Reproduce)
	}
	assert.Equal(t, s.badHosts, verdict.BadHosts())
	if s.note == "" {
		assert.Empty(t, verdict.Notes)
	}
	assert.Contains(t, strings.Join(verdict.Notes, "\n"), s.note)
	assert.Contains(t, strings.Join(verdict.Gaps, "\n"), s.gap)
	if len(s.findings) == 0 {
		assert.Equal(t, record.Pass, verdict.Outcome())
	}
}

func runAll(t *testing.T, scenarios ...scenario) {
	for _, s := range scenarios {
		t.Run(s.name, s.run)
	}
}

func TestNetwork(t *testing.T) {
	farPath := onPath(Part{NIC, 1, 0}, Part{NIC, 6, 0}, scale(0.5))
	runAll(t, scenario{
		name: "healthy", hosts: 8, gpus: 8, nics: 8, gap: "--all-pairs",
	}, scenario{
		name: "a sender", hosts: 6, nics: 2, faults: []fault{{Part{NIC, 0, 1}, true, false, 0.33}},
		findings: []string{`^rank 0 \(node00\) NIC 1 mlx5_1 \(0000:81:00.0\): NIC to NIC, sending: 1\d.\d GB/s, expected 4\d.\d GB/s \(3\d%\)$`},
		badHosts: []string{"node00"},
	}, scenario{
		name: "a receiver among three", hosts: 3, nics: 1, faults: []fault{{Part{NIC, 2, 0}, false, true, 0.7}},
		findings: []string{`^rank 2 .*receiving`}, badHosts: []string{"node02"},
	}, scenario{
		name: "a host", hosts: 7, nics: 4, faults: []fault{both(hostOf(6), 0.5)},
		findings: []string{`^rank 6 \(node06\), all 4 NICs: .*sending`, `^rank 6 \(node06\), all 4 NICs: .*receiving`},
		badHosts: []string{"node06"},
	}, scenario{
		name: "both partners of a healthy host", hosts: 6, nics: 1,
		faults:   []fault{{hostOf(0), true, false, 0.3}, {hostOf(2), true, false, 0.3}},
		findings: []string{`^rank 0 .*sending`, `^rank 2 .*sending`}, badHosts: []string{"node00", "node02"},
	}, scenario{
		name: "a dead NIC and a slow one", hosts: 8, nics: 2, faults: []fault{both(Part{NIC, 3, 0}, 0), {Part{NIC, 5, 1}, true, false, 0.6}},
		findings: []string{`^rank 3 .*NIC 0 .*sending: failed in \d of \d tries, expected none$`, `^rank 3 .*receiving: failed`, `^rank 5 .*NIC 1 .*sending`},
		badHosts: []string{"node03", "node05"},
	}, scenario{
		name: "two ranks", hosts: 2, nics: 1, faults: []fault{{hostOf(1), true, false, 0.5}},
		findings: []string{`^link from rank 1 .* to rank 0 .*; cannot tell which end is at fault$`},
	}, scenario{
		name: "two ranks with many rails", hosts: 2, nics: 8, faults: []fault{{hostOf(1), true, false, 0.5}},
		findings: []string{`^8 links from rank 1 \(node01\) to rank 0 \(node00\): .*; cannot tell which end is at fault$`},
	}, scenario{
		name: "a path that screening takes", hosts: 8, nics: 1, tamper: onPath(Part{NIC, 1, 0}, Part{NIC, 5, 0}, scale(0.5)),
		findings: []string{`^link from rank 1 .* to rank 5 .*\(5\d%\)$|\(4\d%\)$`},
	}, scenario{
		name: "a path that screening leaves out", hosts: 8, nics: 1, tamper: farPath, gap: "most single paths",
	}, scenario{
		name: "that path with all pairs", hosts: 8, nics: 1, tamper: farPath, config: Config{AllPairs: true},
		findings: []string{`^link from rank 1 .* to rank 6 `},
	}, scenario{
		name: "a bad NIC with all pairs", hosts: 33, nics: 2, faults: []fault{{Part{NIC, 9, 1}, true, false, 0.6}}, config: Config{AllPairs: true},
		findings: []string{`^rank 9 .*NIC 1 .*sending`}, badHosts: []string{"node09"},
	}, scenario{
		name: "corruption in one transfer", hosts: 8, nics: 1, tamper: onPath(Part{NIC, 1, 0}, Part{NIC, 5, 0}, corrupt),
		findings: []string{`^link from rank 1 .* to rank 5 .*corrupted data in 1 of 1 tries`},
	}, scenario{
		name: "corruption now and then", hosts: 8, nics: 1, config: Config{AllPairs: true},
		tamper:   when(func(p Probe) bool { return p.From == Part{NIC, 2, 0} && p.To.Rank > 3 }, corrupt),
		findings: []string{`^rank 2 .*sending: corrupted data`}, badHosts: []string{"node02"},
	}, scenario{
		name: "stalls", hosts: 8, nics: 1, tamper: when(func(p Probe) bool { return p.To == Part{NIC, 4, 0} }, stall),
		findings: []string{`^rank 4 .*receiving: 5 stalls of up to 200 ms in 50 transfers, expected 2.00 ms each$`}, badHosts: []string{"node04"},
	}, scenario{
		name: "a stall that does not come back", hosts: 8, nics: 1,
		tamper: when(func(p Probe) bool { return p.To == Part{NIC, 4, 0} && !p.Long }, stall),
	}, scenario{
		name: "NICs of one host", hosts: 1, nics: 4, faults: []fault{{Part{NIC, 0, 2}, true, false, 0.5}},
		findings: []string{`^rank 0 .*NIC 2 .*sending`}, badHosts: []string{"node00"},
	}, scenario{
		name: "NICs of one host on separate rails", hosts: 1, nics: 4, change: func(w *world) { w.railOnly = true },
		gap: "do not reach each other",
	})
}

func TestFabricIsNeverBlamedOnAHost(t *testing.T) {
	across := func(perLeaf int) func(Probe) bool {
		return func(p Probe) bool { return p.Kind == NICLink && p.From.Rank/perLeaf != p.To.Rank/perLeaf }
	}
	onRail := func(p Probe) bool { return p.Kind == NICLink && p.From.Index == 1 && p.To.Index == 1 }
	runAll(t, scenario{
		name: "rail-only", hosts: 8, nics: 4, change: func(w *world) { w.railOnly = true }, note: "rails do not route to each other",
	}, scenario{
		name: "oversubscribed", hosts: 64, nics: 2, change: func(w *world) { oversubscribe(w, 4, false) }, note: "oversubscribed",
	}, scenario{
		name: "oversubscribed, all pairs", hosts: 64, nics: 2, change: func(w *world) { oversubscribe(w, 4, false) },
		config: Config{AllPairs: true}, note: "oversubscribed",
	}, scenario{
		name: "a spine of slower links", hosts: 28, nics: 1, tamper: when(across(7), scale(0.5)), note: "taken to be the wiring",
	}, scenario{
		name: "two islands", hosts: 14, nics: 1, tamper: when(across(7), cut), findings: []string{`^fabric, rail mlx5_0: .*failed`},
	}, scenario{
		name: "a slow rail", hosts: 32, nics: 4, tamper: when(onRail, scale(0.6)), findings: []string{`^fabric, rail mlx5_1: `},
	}, scenario{
		name: "a dead rail", hosts: 32, nics: 2, tamper: when(onRail, cut), findings: []string{`^fabric, rail mlx5_1: .*failed`},
	}, scenario{
		name: "stalls everywhere", hosts: 16, nics: 1, tamper: when(ofKind(NICLink), stall), findings: []string{`^fabric, rail mlx5_0: .*stalls`},
	}, scenario{
		name: "all equally slow", hosts: 8, nics: 2, tamper: when(ofKind(NICLink), scale(0.3)),
		findings: []string{`^fabric, every NIC \(Adapter, 400 Gb/s\): .*expected at least 25.0 GB/s of a ceiling of 50.0 GB/s$`},
	}, scenario{
		name: "slow for want of queue pairs", hosts: 8, nics: 2,
		tamper: when(func(p Probe) bool { return p.Kind == NICLink && !p.Harder }, scale(0.3)), note: "more sub-executors or queue pairs",
	}, scenario{
		name: "slow for a small size", hosts: 8, nics: 2, tamper: when(ofKind(NICLink), scale(0.1)), config: Config{Bytes: 4096},
		gap: "SIZE is too small",
	}, scenario{
		name: "slow over TCP", hosts: 8, nics: 1, tamper: when(ofKind(NICLink), scale(0.1)),
		change: eachHost(func(h *topology.Host) { h.NICTransport = topology.TCP }),
	})
}

func eachHost(change func(*topology.Host)) func(*world) {
	return func(w *world) {
		for rank := range w.cluster {
			change(&w.cluster[rank])
		}
	}
}

func oneRank(rank int, change func(*topology.Host)) func(*world) {
	return func(w *world) { change(&w.cluster[rank]) }
}

func TestGPUs(t *testing.T) {
	gpu := func(index int) Part { return Part{GPU, 0, index} }
	hang := func(p Probe, r *Reading) {
		*r = Reading{Failure: &transfer.Failure{Rank: p.From.Rank, Message: "no answer", Stuck: true}}
	}
	runAll(t, scenario{
		name: "one healthy GPU", hosts: 1, gpus: 1,
	}, scenario{
		name: "a slow GPU", hosts: 1, gpus: 8, faults: []fault{both(gpu(3), 0.7)}, badHosts: []string{"node00"},
		findings: []string{
			`^rank 0 \(node00\) GPU 3 \(0000:13:00.0\): GPU memory: 1\d\d\d GB/s, expected \d{4} GB/s`,
			`GPU 3 .*host to GPU`, `GPU 3 .*GPU to host`, `GPU 3 .*sending`, `GPU 3 .*receiving`,
		},
	}, scenario{
		name: "a slow GPU of two", hosts: 1, gpus: 2, faults: []fault{both(gpu(1), 0.7)}, badHosts: []string{"node00"},
		findings: []string{`GPU 1 .*memory`, `GPU 1 .*host to GPU`, `GPU 1 .*GPU to host`},
	}, scenario{
		name: "one link", hosts: 2, gpus: 8, tamper: onPath(gpu(2), gpu(6), scale(0.7)),
		findings: []string{`^link from rank 0 \(node00\) GPU 2 .* to rank 0 \(node00\) GPU 6 .*%\)$`},
	}, scenario{
		name: "links of two widths", hosts: 1, gpus: 8,
		tamper: when(func(p Probe) bool { return p.Kind == GPULink && p.From.Index/2 == p.To.Index/2 }, scale(4)),
	}, scenario{
		name: "a host that is slow only with all its GPUs", hosts: 4, gpus: 4, badHosts: []string{"node02"},
		tamper:   when(func(p Probe) bool { return p.Kind == ToAllGPUs && p.From.Rank == 2 }, scale(0.6)),
		findings: []string{`^rank 2 \(node02\): host to all GPUs: `},
	}, scenario{
		name: "a lone GPU far under its ceiling", hosts: 1, gpus: 1, tamper: when(ofKind(GPUMemory), scale(0.3)), badHosts: []string{"node00"},
		findings: []string{`GPU 0 .*GPU memory: .* of a ceiling of 2500 GB/s$`},
	}, scenario{
		name: "bad host memory is not the GPUs' fault", hosts: 2, gpus: 4, badHosts: []string{"node01"}, gap: "passes through the bad memory",
		tamper: when(func(p Probe) bool {
			return p.From == Part{Node, 1, 0} || (p.Kind == ToGPU || p.Kind == FromGPU) && p.From.Rank == 1 && p.From.Index < 2
		}, scale(0.2)),
		findings: []string{`^rank 1 \(node01\) NUMA node 0: host memory`},
	}, scenario{
		name: "a hung GPU, and a slow NIC elsewhere", hosts: 6, gpus: 4, nics: 1, faults: []fault{{Part{NIC, 4, 0}, true, false, 0.5}},
		tamper:   when(func(p Probe) bool { return p.From == Part{GPU, 1, 2} }, hang),
		findings: []string{`^rank 1 \(node01\) GPU 2 .*timed out`, `^rank 4 .*sending`}, badHosts: []string{"node01", "node04"}, gap: "the rest of rank 1",
	}, scenario{
		name: "a pod link", hosts: 9, gpus: 4, change: eachHost(func(h *topology.Host) { h.Pod = 0 }), badHosts: []string{"node07"},
		tamper:   when(func(p Probe) bool { return p.Kind == PodLink && p.To == Part{GPU, 7, 1} }, scale(0.7)),
		findings: []string{`^rank 7 .*GPU 1 .*pod link, receiving`},
	}, scenario{
		name: "a rank for each GPU", hosts: 4, gpus: 1, badHosts: []string{"node"},
		change: func(w *world) {
			for rank := range w.cluster {
				h := &w.cluster[rank]
				h.Name, h.Machine, h.GPUs[0].PCI.Address = "node", "node", fmt.Sprintf("0000:1%d:00.0", rank)
			}
		},
		tamper:   when(func(p Probe) bool { return p.Kind == GPULink && p.From.Rank == 2 }, scale(0.5)),
		findings: []string{`^rank 2 \(node\) GPU 0 \(0000:12:00.0\): GPU to GPU, sending`},
	})
}

func TestHostsUnlikeTheOthers(t *testing.T) {
	unlike := func(name string, change func(*topology.Host), findings ...string) scenario {
		return scenario{name: name, hosts: 5, gpus: 4, nics: 4, change: oneRank(2, change), findings: findings, badHosts: []string{"node02"}}
	}
	runAll(t,
		unlike("a missing GPU", func(h *topology.Host) { h.GPUs = slices.Delete(h.GPUs, 1, 2) },
			`^rank 2 \(node02\): GPUs: 3 x Accelerator, expected 4 x Accelerator as on 4 of 5; none at 0000:11:00.0$`),
		unlike("a NIC that is down", func(h *topology.Host) { h.NICs[3].Active = false }, `^rank 2 .*NIC 3 mlx5_3 \(0000:83:00.0\): .*down, expected up`),
		unlike("a NIC at half its rate", func(h *topology.Host) { h.NICs[0].RateGbps = 200 }, `NIC 0 .*200 Gb/s.*expected .*400 Gb/s`),
		unlike("a missing NIC, whose name has gone to the next", func(h *topology.Host) {
			h.NICs = h.NICs[1:]
			for i := range h.NICs {
				h.NICs[i].Name = fmt.Sprintf("mlx5_%d", i)
			}
		}, `^rank 2 \(node02\): rail mlx5_0: no NIC`),
		unlike("another driver", func(h *topology.Host) { h.Runtime.DriverVersion = "6.10" }, `GPU driver: 6.10, expected 6.14`),
		unlike("a missing DIMM", func(h *topology.Host) { h.Nodes[0].MemoryBytes -= 32 << 30 }, `memory: 992 GiB, expected 1024 GiB`),
		unlike("a narrow NIC link", func(h *topology.Host) { h.NICs[1].PCI.Width, h.NICs[1].PCI.MaxWidth = 16, 32 },
			`NIC 1 .*PCIe link: 32 GT/s x16, expected 32 GT/s x32$`),
		scenario{
			name: "a little less memory", hosts: 5, change: oneRank(2, func(h *topology.Host) { h.Nodes[0].MemoryBytes -= 1 << 30 }),
		}, scenario{
			name: "a port that nobody has cabled", hosts: 5, nics: 2, change: eachHost(func(h *topology.Host) { h.NICs[1].Active = false }), gap: "down",
		}, scenario{
			name: "two hosts, two drivers", hosts: 2, gpus: 1, change: oneRank(1, func(h *topology.Host) { h.Runtime.DriverVersion = "6.10" }),
			findings: []string{`^hosts differ: GPU driver: 6.14 on 1, 6.10 on 1; cannot tell`},
		}, scenario{
			name: "an idle GPU's slow link", hosts: 1, gpus: 1, change: oneRank(0, func(h *topology.Host) { h.GPUs[0].PCI.Speed = 2.5 }),
		}, scenario{
			name: "a made-up link", hosts: 1, gpus: 1,
			change: oneRank(0, func(h *topology.Host) {
				h.GPUs[0].PCI = topology.PCI{Speed: 2.5, MaxSpeed: 2.5, Width: 1, MaxWidth: 255}
			}),
		}, scenario{
			name: "a link that is slow under load", hosts: 1, gpus: 1, change: oneRank(0, func(h *topology.Host) { h.GPUs[0].PCI.Width = 8 }),
			tamper: when(ofKind(ToGPU, FromGPU), scale(0.5)), badHosts: []string{"node00"},
			findings: []string{`host to GPU`, `GPU to host`, `GPU 0 \(0000:10:00.0\): PCIe link: 32 GT/s x8, expected 32 GT/s x16$`},
		}, scenario{
			name: "the same slot on every host", hosts: 4, nics: 1, change: eachHost(func(h *topology.Host) { h.NICs[0].PCI.MaxSpeed = 64 }),
			findings: []string{`^fabric, 4 NICs on all 4 hosts: PCIe link`},
		})
}

func TestRanksOfOneMachineShareItsParts(t *testing.T) {
	w := newWorld(newCluster(6, 2, 2))
	for rank := range w.cluster {
		w.cluster[rank].Machine = fmt.Sprint(rank / 2)
	}
	assert.Equal(t, record.Pass, w.diagnose(t, Config{}).Outcome())
	for _, probe := range slices.Concat(w.rounds...) {
		assert.Zero(t, probe.From.Rank%2+probe.To.Rank%2, "%v", probe)
	}
}

func TestContainersOfOneKernelShareItsMemory(t *testing.T) {
	w := newWorld(newCluster(3, 0, 1))
	eachHost(func(h *topology.Host) { h.Boot = "one" })(w)
	parts := collect(w.diagnose(t, Config{}).Figures, func(f Figure) string { return fmt.Sprint(f.Kind, " ", f.Parts) })
	assert.Equal(t, []string{"host memory 2", "NIC to NIC 3"}, parts)
}

func TestLinksOfBadGPUsDoNotPass(t *testing.T) {
	w := newWorld(newCluster(1, 4, 0))
	w.tamper = when(func(p Probe) bool { return p.From.Kind == GPU }, corrupt)
	figures := w.diagnose(t, Config{}).Figures
	assert.Equal(t, Figure{Kind: GPULink, Model: "Accelerator, XGMI", Parts: 4, Outcome: record.Unknown}, figures[len(figures)-1])
}

func TestNothingToJudge(t *testing.T) {
	cluster := newCluster(1, 0, 0)
	cluster[0].Nodes = cluster[0].Nodes[:1]
	assert.Equal(t, record.Unknown, newWorld(cluster).diagnose(t, Config{}).Outcome())
}

func TestNoiseIsNotBlamedOnAPart(t *testing.T) {
	const trials = 200
	var alarms, admitted int
	for trial := range uint64(trials) {
		w := newWorld(newCluster(6+int(trial%2)*26, 0, 1))
		w.noise, w.random = 0.2, rand.New(rand.NewPCG(trial, 0))
		verdict := w.diagnose(t, Config{})
		alarms += min(len(verdict.Findings), 1)
		if strings.Contains(strings.Join(verdict.Gaps, ""), "too much noise to tell which part or end is at fault") {
			admitted++
		}
	}
	t.Logf("%d false alarms; noise admitted %d times", alarms, admitted)
	assert.LessOrEqual(t, alarms, trials/50)
	assert.Greater(t, admitted, trials*3/4)
}

func TestAClusterThatSlowsDownMidwayIsNotBlamedOnItsSuspects(t *testing.T) {
	w := newWorld(newCluster(6, 0, 1))
	w.tamper = when(func(p Probe) bool { return p.Kind == NICLink && (p.From.Rank == 3 || len(w.rounds) > 9) }, scale(0.5))
	assert.Empty(t, messages(w.diagnose(t, Config{})))
}

func TestRoundsAreOfDisjointPairs(t *testing.T) {
	w := newWorld(newCluster(37, 4, 3), both(hostOf(5), 0.5))
	oversubscribe(w, 4, true)
	w.diagnose(t, Config{})
	for _, round := range w.rounds {
		busy := map[Part]bool{}
		for _, probe := range round {
			require.False(t, busy[probe.From] || busy[probe.To], "%v", probe)
			busy[probe.From], busy[probe.To] = true, true
		}
	}
}

func TestAllPairsCoversEveryPathInAboutAsManyRoundsAsHosts(t *testing.T) {
	for _, hosts := range []int{2, 3, 4, 5, 16, 33} {
		w := newWorld(newCluster(hosts, 0, 2))
		w.noise = 0
		verdict := w.diagnose(t, Config{AllPairs: true})
		paths := map[Probe]bool{}
		for _, probe := range slices.Concat(w.rounds...) {
			if probe.Kind == NICLink && probe.From.Index == probe.To.Index {
				paths[probe] = true
			}
		}
		assert.Len(t, paths, 2*hosts*(hosts-1))
		assert.LessOrEqual(t, verdict.Rounds, hosts+7)
	}
}

func TestManyFaultsDoNotMakeTheRoundsGrowWithTheCluster(t *testing.T) {
	w := newWorld(newCluster(512, 0, 1))
	for rank := 0; rank < 512; rank += 5 {
		w.faults = append(w.faults, both(hostOf(rank), 0.5))
	}
	verdict := w.diagnose(t, Config{})
	assert.Less(t, verdict.Rounds, 64)
	assert.NotEmpty(t, verdict.BadHosts())
	for _, finding := range verdict.Findings {
		for _, part := range finding.Parts {
			assert.Zero(t, part.Rank%5, finding.Message)
		}
	}
	assert.Contains(t, strings.Join(verdict.Gaps, "\n"), "could not be retested alone")
}

type failingMeter struct {
	*world
	after int
}

func (m failingMeter) Measure(ctx context.Context, round []Probe) ([]Reading, error) {
	if len(m.rounds) == m.after {
		return nil, errors.New("rank lost")
	}
	return m.world.Measure(ctx, round)
}

func TestARunThatIsCutShortIsNotHealthy(t *testing.T) {
	w := newWorld(newCluster(8, 0, 1))
	verdict, err := Run(t.Context(), w.cluster, failingMeter{w, 3}, Config{})
	require.EqualError(t, err, "rank lost")
	var text strings.Builder
	verdict.Write(&text, report.Display{})
	assert.Contains(t, text.String(), "Verdict: none")
}

func TestTheCommandOfAFindingRunsTheBadTransfer(t *testing.T) {
	w := newWorld(newCluster(6, 0, 2), fault{Part{NIC, 4, 1}, false, true, 0.5})
	verdict := w.diagnose(t, Config{})
	require.Len(t, verdict.Findings, 1)
	assert.Regexp(t, `^transferbench cmdline 64M "1 4 \(R(\d)C1->R\dI1\.1->R4C1\)"$`, verdict.Findings[0].Reproduce)
}

func TestReading(t *testing.T) {
	timed := func(samples ...float64) transfer.TransferResult {
		return transfer.TransferResult{Timing: transfer.Timing{Bytes: 8e6, SamplesNs: samples}}
	}
	assert.Equal(t, Reading{GBps: 8, Stalls: 1, UsualNs: 2e6, WorstNs: 50e6},
		read([]transfer.TransferResult{timed(2e6, 1e6, 50e6, 1e6, 9e6)}))
	assert.Equal(t, Reading{GBps: 4, UsualNs: 4e6, WorstNs: 4e6},
		read([]transfer.TransferResult{timed(1e6, 4e6), timed(4e6, 2e6)}), "transfers at once end with the last")
}
