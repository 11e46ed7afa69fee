// Package recordtest makes up runs on machines that tests do not have, and sends them through the real Writer.
package recordtest

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Cluster returns hosts node00, node01, ... with two NUMA nodes, and that many GPUs and NICs each.
func Cluster(hosts, devices int) topology.Cluster {
	cluster := make(topology.Cluster, hosts)
	for rank := range cluster {
		node := topology.Node{CPUName: "Model CPU", CPUs: []int{0, 1, 2, 3}, MemoryBytes: 512 << 30}
		host := topology.Host{
			Name: fmt.Sprintf("node%02d", rank), Kernel: "6.8.0", PageSize: 4096, Pod: topology.Unknown, NICTransport: topology.Verbs,
			Runtime: topology.Runtime{Vendor: topology.AMD, Version: "7.0", DriverVersion: "6.14"}, Nodes: []topology.Node{node, node},
		}
		for i := range devices {
			pci := func(device int) topology.PCI {
				return topology.PCI{Address: fmt.Sprintf("0000:%x%x:00.0", i, device), Speed: 32, MaxSpeed: 32, Width: 16, MaxWidth: 16}
			}
			host.GPUs = append(host.GPUs, topology.GPU{Name: "Model MI300X", Arch: "gfx942", PCI: pci(5), Node: 2 * i / devices, CUs: 304})
			host.NICs = append(host.NICs, topology.NIC{
				Name: fmt.Sprintf("mlx5_%d", i), PCI: pci(9), Node: 2 * i / devices, Active: true, LinkLayer: "InfiniBand", RateGbps: 400,
			})
		}
		cluster[rank] = host
	}
	return cluster
}

// Copy is 256 MiB from one GPU to another, by a kernel of the first.
func Copy(rank, from, to int) transfer.Transfer {
	return transfer.Transfer{SubExecutors: 8, Bytes: 256 << 20, Route: transfer.Route{
		Sources:      []transfer.Memory{{Kind: transfer.GPUDefault, Index: from, Rank: rank}},
		Executor:     transfer.Executor{Device: transfer.Device{Kind: transfer.GFX, Index: from, Rank: rank}},
		Destinations: []transfer.Memory{{Kind: transfer.GPUDefault, Index: to, Rank: rank}},
	}}
}

// Send is Copy between ranks, through the NICs that have the GPUs' indices.
func Send(fromRank, from, toRank, to int) transfer.Transfer {
	t := Copy(fromRank, from, to)
	t.Executor.Kind, t.Executor.Sub, t.Executor.HasSub, t.Destinations[0].Rank = transfer.NIC, to, true, toRank
	return t
}

// PingPong is round trips between two GPUs.
func PingPong(from, to int) transfer.Transfer {
	t, reply := Copy(0, from, to), Copy(0, to, from)
	t.Sources, reply.Sources = nil, nil
	t.Bytes, t.SubExecutors, t.PingPong = 0, 1, &transfer.PingPong{Reply: reply.Route, Laps: 1000}
	return t
}

// AllToAll is one test, in which each GPU of each rank copies to the others of its rank.
func AllToAll(ranks, gpus int) [][]transfer.Transfer {
	var test []transfer.Transfer
	for i := range ranks * gpus * gpus {
		if from, to := i/gpus%gpus, i%gpus; from != to {
			test = append(test, Copy(i/gpus/gpus, from, to))
		}
	}
	return [][]transfer.Transfer{test}
}

// NICPairs sends from every NIC to every other, in rounds in which each sends once.
func NICPairs(ranks, nics int) (tests [][]transfer.Transfer) {
	for shift := 1; shift < ranks*nics; shift++ {
		var test []transfer.Transfer
		for from := range ranks * nics {
			to := (from + shift) % (ranks * nics)
			test = append(test, Send(from/nics, from%nics, to/nics, to%nics))
		}
		tests = append(tests, test)
	}
	return tests
}

// Alone makes each transfer a test of its own.
func Alone(transfers ...transfer.Transfer) (tests [][]transfer.Transfer) {
	for i := range transfers {
		tests = append(tests, transfers[i:i+1])
	}
	return tests
}

// Run is a run to make up. Only Cluster and Tests are needed.
type Run struct {
	Cluster  topology.Cluster
	Tests    [][]transfer.Transfer
	Preset   string
	Settings map[string]string
	Seed     uint64
	// Samples is 10 if unset.
	Samples int
	// Model gives the behaviour of a transfer. If unset, each is Steady.
	Model func(*transfer.Transfer) Behaviour
	// Edit may change each result before it is recorded.
	Edit func(*transfer.Result)
	// More follows the tests. End is that of a good run if unset.
	More []record.Record
	End  record.End
}

// Behaviour is how a transfer performs. Noise is relative, and normal in the logarithm.
type Behaviour struct {
	// GBps is the bandwidth. A ping-pong takes as long as 100 kB would.
	GBps                  float64
	SampleNoise, RunNoise float64
}

// Steady is a link that differs more from run to run than from sample to sample, as those of GPUs do.
var Steady = Behaviour{GBps: 50, SampleNoise: 0.002, RunNoise: 0.005}

// Bytes returns the run's result file.
func (r Run) Bytes(tb testing.TB) []byte {
	tb.Helper()
	var file bytes.Buffer
	r.Write(tb, record.NewWriter(record.Lines(&file)))
	return file.Bytes()
}

// Result returns the run as if read from its file.
func (r Run) Result(tb testing.TB) *record.Result {
	tb.Helper()
	result := &record.Result{Name: fmt.Sprintf("run%d.json", r.Seed)}
	r.Write(tb, record.NewWriter(result.Add))
	return result
}

// Write sends the whole run to a writer.
func (r Run) Write(tb testing.TB, w *record.Writer) {
	tb.Helper()
	r.Measure(tb, w)
	if r.End.Status == "" {
		r.End = record.End{Status: record.OK, Errors: []record.Error{}}
	}
	require.NoError(tb, w.Write(r.End))
}

// Measure sends all but the end of the run to a writer.
func (r Run) Measure(tb testing.TB, w *record.Writer) {
	tb.Helper()
	options, random := transfer.DefaultOptions(&r.Cluster[0]), rand.New(rand.NewPCG(r.Seed, 1))
	if r.Settings == nil {
		r.Settings = map[string]string{}
	}
	run := record.Run{
		Version: "model", Started: time.Unix(1_800_000_000, 0).UTC(), Command: []string{"transferbench", r.Preset},
		Preset: r.Preset, Settings: r.Settings, Ranks: record.Ranks(r.Cluster),
	}
	require.NoError(tb, w.Run(run, &options))
	for i, test := range r.Tests {
		result := r.result(test, random)
		if r.Edit != nil {
			r.Edit(result)
		}
		require.NoError(tb, w.Test(i+1, &options, result))
	}
	for _, more := range r.More {
		require.NoError(tb, w.Write(more))
	}
}

func (r Run) result(test []transfer.Transfer, random *rand.Rand) *transfer.Result {
	result := &transfer.Result{Iterations: r.Samples, SampleStride: 1}
	if r.Samples == 0 {
		result.Iterations = 10
	}
	executors := map[transfer.Device]int{}
	for i, t := range test {
		measured := r.measure(t, result.Iterations, random)
		if result.Transfers = append(result.Transfers, measured); t.PingPong != nil {
			continue
		}
		if _, ok := executors[measured.Device]; !ok {
			executors[measured.Device] = len(result.Executors)
			result.Executors = append(result.Executors, transfer.ExecutorResult{Device: measured.Device})
		}
		e := &result.Executors[executors[measured.Device]]
		e.Transfers, e.SumGBps = append(e.Transfers, i), e.SumGBps+measured.GBps()
		e.Timing, result.Aggregate = both(e.Timing, measured.Timing), both(result.Aggregate, measured.Timing)
	}
	return result
}

func (r Run) measure(t transfer.Transfer, samples int, random *rand.Rand) transfer.TransferResult {
	const pingPongBytes = 100_000
	behaviour := Steady
	if r.Model != nil {
		behaviour = r.Model(&t)
	}
	result := transfer.TransferResult{Transfer: t, Device: t.Executor.Device, Validation: transfer.CheckedOnDevice}
	bytes := t.Bytes
	if result.Bytes = bytes; t.PingPong != nil {
		bytes = pingPongBytes
	}
	ns := float64(bytes) / behaviour.GBps * math.Exp(behaviour.RunNoise*random.NormFloat64())
	for range samples {
		sample := math.Round(ns * math.Exp(behaviour.SampleNoise*random.NormFloat64()))
		result.SamplesNs, result.MeanNs = append(result.SamplesNs, sample), result.MeanNs+sample/float64(samples)
	}
	if t.PingPong != nil {
		result.Latency = &transfer.Latency{MedianNs: ns, P99Ns: 1.5 * ns, WorstNs: 3 * ns}
	}
	if t.Executor.Kind == transfer.NIC {
		result.Far = transfer.Device{Kind: transfer.NIC, Index: t.Executor.Sub, Rank: t.Destinations[0].Rank}
	}
	return result
}

// both is the timing of two things that run at once.
func both(a, b transfer.Timing) transfer.Timing {
	if a.MeanNs < b.MeanNs {
		a, b = b, a
	}
	a.Bytes += b.Bytes
	return a
}
