package report_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/report"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// layout is an output whose every space matters, because other tools parse it.
func layout(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "text", name+".txt"))
	require.NoError(t, err)
	return string(text)
}

const ms = 1e6

// timedResult gives each transfer of a line a time, and each executor, made of those transfers, another.
func timedResult(t *testing.T, text string, transferMs []float64, executors [][]int, executorMs []float64, aggregateMs float64) *transfer.Result {
	t.Helper()
	line, err := transfer.Parse(text)
	require.NoError(t, err)
	transfers, err := line.Expand(make(topology.Cluster, 1), 256<<20)
	require.NoError(t, err)
	result := &transfer.Result{Iterations: 348, SampleStride: 1, Aggregate: transfer.Timing{MeanNs: aggregateMs * ms}}
	for i, tr := range transfers {
		result.Transfers = append(result.Transfers, transfer.TransferResult{Transfer: tr, Timing: transfer.Timing{Bytes: tr.Bytes, MeanNs: transferMs[i] * ms}})
	}
	for i, members := range executors {
		e := transfer.ExecutorResult{Device: transfers[members[0]].Executor.Device, Timing: transfer.Timing{MeanNs: executorMs[i] * ms}, Transfers: members}
		for _, member := range members {
			e.Bytes += transfers[member].Bytes
			e.SumGBps += result.Transfers[member].GBps()
		}
		result.Aggregate.Bytes += e.Bytes
		result.Executors = append(result.Executors, e)
	}
	return result
}

func resultText(result *transfer.Result, cluster topology.Cluster, options transfer.Options, display report.Display) string {
	var text strings.Builder
	report.Result{Number: 1, Result: result, Cluster: cluster, Options: &options}.Write(&text, display)
	return text.String()
}

func TestResultLayouts(t *testing.T) {
	three := timedResult(t, "-3 (G0 G0 G1 4 0) (G1 D1.2 C0 1 0) (G0 G0 G2 4 0)", []float64{5.5, 5.7, 5.4}, [][]int{{0, 2}, {1}}, []float64{5.6, 5.8}, 6)
	one := timedResult(t, "1 2 G0 G0 G1", []float64{5.5}, [][]int{{0}}, []float64{5.6}, 5.75)
	cus := []transfer.CU{{XCC: 0, Index: 3}, {XCC: 1, Index: 0}}
	one.Transfers[0].SamplesNs, one.Transfers[0].CUs = []float64{5.6 * ms, 5.4 * ms, 5.5 * ms}, [][]transfer.CU{cus, cus, cus}
	ranks := timedResult(t, "-2 (R0G1 R0N1.3 R1G3 2 0) (N R1G0 R1G0 64 0)", []float64{5.9, 0.2}, [][]int{{0}, {1}}, []float64{6, 0.5}, 6.25)
	ranks.Executors[0].Device = transfer.Device{Kind: transfer.NIC, Index: 2}

	host, borders := topology.Cluster{{}}, report.Display{Borders: true}
	for name, got := range map[string]string{
		"default":     resultText(three, host, transfer.Options{}, borders),
		"no-borders":  resultText(three, host, transfer.Options{}, report.Display{}),
		"csv":         resultText(three, host, transfer.Options{}, report.Display{CSV: true, Borders: true}),
		"iterations":  resultText(one, host, transfer.Options{}, report.Display{Borders: true, Iterations: true}),
		"percentiles": resultText(one, host, transfer.Options{}, report.Display{Borders: true, Percentiles: []int{50, 90, 99}}),
		"csv-samples": resultText(one, host, transfer.Options{}, report.Display{CSV: true, Iterations: true, Percentiles: []int{50}}),
		"timed":       resultText(one, host, transfer.Options{Iterations: -2}, borders),
		"ranks":       resultText(ranks, topology.Cluster{{Name: "node0.example.com"}, {Name: "node1"}}, transfer.Options{}, borders),
	} {
		assert.Equal(t, layout(t, name), got, name)
	}
}

func TestFailedTransfersAndPingPongsHaveNoBandwidth(t *testing.T) {
	result := timedResult(t, "3 1 (C0 C0 C0) (G9 G0 G0) (N C0 C0)+500(N C1 C1)", []float64{10, 0, 0.002}, [][]int{{0}}, []float64{10}, 11)
	result.Transfers[1].Failure = &transfer.Failure{}
	result.Transfers[2].Latency = &transfer.Latency{MedianNs: 1900, P99Ns: 2500, WorstNs: 9000}
	text := resultText(result, topology.Cluster{{}}, transfer.Options{}, report.Display{Borders: true})
	assert.Regexp(t, `Transfer 1 +│ +N/A │ +N/A │ +N/A │ G9 -> G0:1 -> G0`, text)
	assert.Regexp(t, `PingPong 2 +│ +2.000 us │ +1.000 ms │ +500 laps  │ N->C0->C0 <\+> N->C1->C1`, text)
	assert.Regexp(t, `Median │ +1.900 us .*\n +p99 │ +2.500 us .*\n +Worst │ +9.000 us`, text)
	assert.NotContains(t, text, "Aggregate")
}

func exampleHost(name string) topology.Host {
	host := topology.Host{Name: name, Pod: topology.Unknown, NICTransport: topology.Verbs}
	for i, bus := range []string{"0", "8"} {
		host.Nodes = append(host.Nodes, topology.Node{ID: i, CPUName: "Example CPU", CPUs: make([]int, 96), Distances: []int{10 + 22*i, 32 - 22*i}})
		link := topology.Link{Type: "XGMI", Hops: 1}
		host.GPUs = append(host.GPUs, topology.GPU{
			Name: "Example GPU", Arch: "gfx942", PCI: topology.PCI{Address: "0000:" + bus + "c:00.0"},
			Node: i, NICs: []int{0}, CUs: 304, Engines: 16, XCCs: 8, Links: []topology.Link{link, link},
		})
	}
	host.NICs = []topology.NIC{
		{Name: "mlx5_0", PCI: topology.PCI{Address: "0000:0a:00.0"}, GPUs: []int{0, 1}, Active: true, GIDIndex: 3, GIDDescription: "RoCEv2 IPv4-mapped IPv6"},
		{Name: "mlx5_1", PCI: topology.PCI{Address: "0000:8a:00.0"}, Node: 1, GIDIndex: topology.Unknown},
	}
	return host
}

func topologyText(display report.Display, hosts ...topology.Host) string {
	var text strings.Builder
	report.Topology(&text, display, hosts)
	return text.String()
}

func TestTopologyOfOneRank(t *testing.T) {
	host := exampleHost("node0")
	assert.Equal(t, layout(t, "topology"), topologyText(report.Display{}, host))
	assert.Equal(t, layout(t, "topology-csv"), topologyText(report.Display{CSV: true}, host))

	host.Runtime.Vendor, host.NICTransport = topology.NVIDIA, ""
	assert.True(t, strings.HasSuffix(topologyText(report.Display{}, host), "96 | 1\n\n GPU 00 | Example GPU\n GPU 01 | Example GPU\n"))
}

func TestTopologyOfSeveralRanks(t *testing.T) {
	hosts := []topology.Host{exampleHost("node0"), exampleHost("node1"), exampleHost("node2")}
	for i := range hosts {
		hosts[i].NICs = []topology.NIC{
			{Name: "mlx5_0", GPUs: []int{0}, Active: true}, {Name: "mlx5_1", Node: 1, GPUs: []int{1}, Active: true}, {Name: "mlx5_2", Node: 1},
		}
	}
	assert.Equal(t, layout(t, "topology-ranks"), topologyText(report.Display{Borders: true}, hosts[:2]...))

	hosts[1].GPUs[1].Node = topology.Unknown
	text := topologyText(report.Display{Borders: true}, hosts...)
	assert.Contains(t, text, "3 rank(s) in 2 homogeneous group(s)")
	assert.Equal(t, 2, strings.Count(text, "- GPU 01"), "a GPU whose node is unknown is still listed")
}

func TestXCCTableFollowsItsRow(t *testing.T) {
	host := exampleHost("node0")
	options := transfer.DefaultOptions(&host)
	options.GFX.XCCTable = []int{0, 3, 5, 0}
	var text strings.Builder
	report.CommonSettings(&text, report.Display{}, options.Variables(), &options, &host)
	assert.Contains(t, text.String(), "USE_SINGLE_STREAM    =            1 : Using one stream per GFX device\n"+layout(t, "xcc-table"))
}

func TestGridDrawsABoxOffItsCorner(t *testing.T) {
	var grid report.Grid
	grid.AddRow(" a ", " wide ")
	grid.AddRow(" longer ", "x")
	grid.Set(2, 1, " %d ", 7)
	grid.Align(1, 1, report.Center)
	grid.AlignColumn(0, report.Left)
	grid.RuleAbove(0, 2)
	grid.RuleAcross(report.Last, 1, report.Last)
	grid.RuleDown(0, 0, 2)
	grid.RuleBefore(1, report.Last)
	var text strings.Builder
	grid.Write(&text, report.Display{Borders: true})
	assert.Equal(t, ""+
		"┌--------┬------┐\n"+
		"│ a      │ wide │\n"+
		"│ longer │  x   │\n"+
		"└--------┼------┤\n"+
		"         │    7 │\n"+
		"         └------┘\n", text.String())
}

func TestEveryLineOfAnErrorIsTagged(t *testing.T) {
	var text strings.Builder
	report.Error(&text, "one\ntwo\n")
	assert.Equal(t, "[ERROR] one\n[ERROR] two\n", text.String())
}
