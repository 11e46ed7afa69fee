package diagnose

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Healthy rates of the model, in GB/s.
var healthyRate = map[Kind]float64{
	HostMemory: 100, GPUMemory: 2000, ToGPU: 55, FromGPU: 55, ToAllGPUs: 300, FromAllGPUs: 300, GPULink: 48, NICLink: 48, PodLink: 200,
}

// newCluster has two NUMA nodes on each host, and NICs of 400 Gb/s.
func newCluster(hosts, gpus, nics int) topology.Cluster {
	link := func(bus int) topology.PCI {
		return topology.PCI{Address: fmt.Sprintf("0000:%02x:00.0", bus), Speed: 32, MaxSpeed: 32, Width: 16, MaxWidth: 16}
	}
	cluster := make(topology.Cluster, hosts)
	for rank := range cluster {
		name := fmt.Sprintf("node%02d", rank)
		host := topology.Host{Name: name, Machine: name, Kernel: "6.8.0", Pod: topology.Unknown, NICTransport: topology.Verbs}
		for id := range 2 {
			host.Nodes = append(host.Nodes, topology.Node{ID: id, CPUName: "CPU", CPUs: []int{0, 1, 2, 3}, MemoryBytes: 512 << 30})
		}
		for i := range gpus {
			host.Runtime = topology.Runtime{Version: "7.0", DriverVersion: "6.14"}
			host.GPUs = append(host.GPUs, topology.GPU{
				Name: "Accelerator", PCI: link(0x10 + i), Node: i * 2 / gpus, CUs: 100, MemoryBytes: 128 << 30, PeakMemoryGBps: 5000,
				Links: slices.Repeat([]topology.Link{{Type: "XGMI", Hops: 1, Peer: true}}, gpus),
			})
		}
		for i := range nics {
			host.NICs = append(host.NICs, topology.NIC{
				Name: fmt.Sprintf("mlx5_%d", i), Model: "Adapter", PCI: link(0x80 + i), Node: i * 2 / nics, Active: true, RateGbps: 400,
			})
		}
		cluster[rank] = host
	}
	return cluster
}

// fault slows a part, or every NIC of a host, to a share of its rate.
type fault struct {
	part            Part
	sends, receives bool
	share           float64
}

func (f fault) covers(p Part) bool {
	return f.part == p || f.part.Kind == Host && f.part.Rank == p.Rank && p.Kind == NIC
}

// world is a model of a cluster that answers probes. A transfer is as slow as the slowest thing on its way.
type world struct {
	cluster topology.Cluster
	faults  []fault
	noise   float64
	random  *rand.Rand
	// railOnly makes transfers between NICs of different index fail.
	railOnly bool
	// leaves, if set, gives each rank's leaf switch, whose uplinks carry that many NICs' worth each way on each rail.
	leaves  []int
	uplinks float64
	// tamper, if set, has the last word on each reading.
	tamper func(probe Probe, reading *Reading)
	rounds [][]Probe
}

func newWorld(cluster topology.Cluster, faults ...fault) *world {
	return &world{cluster: cluster, faults: faults, noise: 0.03, random: rand.New(rand.NewPCG(1, 2))}
}

func (w *world) Supports(Probe) error { return nil }

// uplink is one direction of one leaf on one rail.
type uplink struct {
	leaf, rail int
	up         bool
}

func (w *world) uplinksOf(p Probe) []uplink {
	if p.Kind != NICLink || w.leaves == nil || w.leaves[p.From.Rank] == w.leaves[p.To.Rank] {
		return nil
	}
	return []uplink{{w.leaves[p.From.Rank], p.From.Index, true}, {w.leaves[p.To.Rank], p.To.Index, false}}
}

func (w *world) Measure(_ context.Context, round []Probe) ([]Reading, error) {
	w.rounds = append(w.rounds, round)
	flows := map[uplink]float64{}
	for _, probe := range round {
		for _, link := range w.uplinksOf(probe) {
			flows[link]++
		}
	}
	readings := make([]Reading, len(round))
	for i, probe := range round {
		share := 1.0
		for _, link := range w.uplinksOf(probe) {
			share = min(share, w.uplinks/flows[link])
		}
		for _, f := range w.faults {
			if f.sends && f.covers(probe.From) || f.receives && f.covers(probe.To) {
				share = min(share, f.share)
			}
		}
		readings[i].GBps = healthyRate[probe.Kind] * share * max(1+w.noise*w.random.NormFloat64(), 0.05)
		if share == 0 || w.railOnly && probe.Kind == NICLink && probe.From.Index != probe.To.Index {
			readings[i] = failure(probe, "iterate")
		}
		if w.tamper != nil {
			w.tamper(probe, &readings[i])
		}
	}
	return readings, nil
}

func failure(probe Probe, stage string) Reading {
	message := fmt.Sprintf("no answer between rank %d and rank %d", probe.From.Rank, probe.To.Rank)
	return Reading{Failure: &transfer.Failure{Rank: probe.From.Rank, Stage: stage, Message: message}}
}

func (w *world) diagnose(t *testing.T, config Config) *Verdict {
	t.Helper()
	verdict, err := Run(t.Context(), w.cluster, w, config)
	require.NoError(t, err)
	require.Len(t, w.rounds, verdict.Rounds)
	return verdict
}

func messages(v *Verdict) []string {
	return collect(v.Findings, func(f record.Finding) string { return f.Message })
}
