package transfer_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

const commandLineBytes = 4096

// smallCluster has, on each rank, two NUMA nodes with two GPUs and two NICs each. NIC i is nearest GPU i.
func smallCluster(ranks int) topology.Cluster {
	cluster := make(topology.Cluster, ranks)
	for rank := range cluster {
		host := &cluster[rank]
		host.Nodes = []topology.Node{{CPUs: []int{0}, MemoryBytes: 1 << 30}, {CPUs: []int{1}, MemoryBytes: 1 << 30}}
		for i := range 4 {
			host.GPUs = append(host.GPUs, topology.GPU{Node: i / 2, NICs: []int{i}, XCCs: 2, Engines: 3})
			host.NICs = append(host.NICs, topology.NIC{Node: i / 2, GPUs: []int{i}, Active: true})
		}
	}
	return cluster
}

func expand(t *testing.T, text string, cluster topology.Cluster) []transfer.Transfer {
	t.Helper()
	line, err := transfer.Parse(text)
	require.NoError(t, err, text)
	transfers, err := line.Expand(cluster, commandLineBytes)
	require.NoError(t, err, text)
	return transfers
}

type expansion struct{ line, routes string }

func assertExpansions(t *testing.T, cluster topology.Cluster, cases []expansion) {
	t.Helper()
	for _, c := range cases {
		var routes []string
		for _, tr := range expand(t, c.line, cluster) {
			route := tr.Format(len(cluster) > 1)
			if tr.PingPong != nil {
				route += "+" + tr.PingPong.Reply.Format(len(cluster) > 1)
			}
			routes = append(routes, route)
		}
		assert.Equal(t, c.routes, strings.Join(routes, " "), c.line)
	}
}

func TestExpandOnOneRank(t *testing.T) {
	assertExpansions(t, smallCluster(1), []expansion{
		{"1 4 (G0->G0->G1)", "G0->G0->G1"},
		{"1 4 G0 G0 G1", "G0->G0->G1"},
		{"1 4 g0:g0:g1", "G0->G0->G1"},
		{"2 8 (C1->G2->G2) (G3->D3->C0)", "C1->G2->G2 G3->D3->C0"},
		{"1 4 (G0->G0->G1) (G1->G1->G0)", "G0->G0->G1"},
		{"1 4 (G0->G0->G1) # note", "G0->G0->G1"},
		{"1 2 (G0G1C0->G0->G2G3)", "G0G1C0->G0->G2G3"},
		{"1 16 (N0->G1->G1)", "N->G1->G1"},
		{"1 2 (H1->C1->N)", "H1->C1->N"},
		{"1 1 (P3->D3->F3)", "P3->D3->F3"},
		{"1 1 (D0->B0->B1)", "D0->B0->B1"},
		{"1 1 (G002->T02->M1)", "G2->T2->M1"},
		{"1 4 (G0->G0.1->G1)", "G0->G0.1->G1"},
		{"1 1 (G0->D0.2->G1)", "G0->D0.2->G1"},
		{"-2 (G0->G0->G1 4 1M) (G1->D1->G0 1 2k)", "G0->G0->G1 G1->D1->G0"},
		{"-2 (C0 C0 C1 2 0) (G2 G2 U3 8 4096)", "C0->C0->C1 G2->G2->U3"},
		{"-1 (G0->G0->G[1,2] 6 1G)", "G0->G0->G1 G0->G0->G2"},
		{"1 0 (G0->G0->G1)", "G0->G0->G1"},
		{"1 4 (G0->G0->G*)", "G0->G0->G0 G0->G0->G1 G0->G0->G2 G0->G0->G3"},
		{"1 4 (C*->G0->G0)", "C0->G0->G0 C1->G0->G0"},
		{"1 4 (G0->G*->G1)", "G0->G0->G1 G0->G1->G1 G0->G2->G1 G0->G3->G1"},
		{"1 4 (C*->C*->N)", "C0->C0->N C0->C1->N C1->C0->N C1->C1->N"},
		{"1 4 (G[3,1,1]->G0->N)", "G1->G0->N G3->G0->N"},
		{"1 4 (G[0,2..3]->G1->N)", "G0->G1->N G2->G1->N G3->G1->N"},
		{"1 4 (G[0,1]->G[0,1]->G[2,3])", "G0->G0->G2 G0->G1->G2 G0->G0->G3 G0->G1->G3 G1->G0->G2 G1->G1->G2 G1->G0->G3 G1->G1->G3"},
		{"1 4 (G[0,1]C*->G0->N)", "G0C0->G0->N G0C1->G0->N G1C0->G0->N G1C1->G0->N"},
		{"1 4 (G0->G0->G1G[2,3])", "G0->G0->G1G2 G0->G0->G1G3"},
		{"2 4 (G0->G0->G[1,2]) (G3->G3->C*)", "G0->G0->G1 G0->G0->G2 G3->G3->C0 G3->G3->C1"},
		{"1 1 (G0->D0.*->G1)", "G0->D0.0->G1 G0->D0.1->G1 G0->D0.2->G1"},
		{"1 4 (G0->G0.*->G1)", "G0->G0.0->G1 G0->G0.1->G1"},
		{"1 1 (G0->D[0,1].[0,2]->G1)", "G0->D0.0->G1 G0->D0.2->G1 G0->D1.0->G1 G0->D1.2->G1"},
		{"1 2 (C0->C0.*->C1)", "C0->C0->C1"},
		{"1 2 (G0->I0.3->G3)", "G0->I0.3->G3"},
		{"1 2 (G0->I1.*->G3)", "G0->I1.0->G3 G0->I1.1->G3 G0->I1.2->G3 G0->I1.3->G3"},
		{"1 2 (G0->N0.2->G2)", "G0->N0.2->G2"},
		{"1 2 (G1->N1->G3)", "G1->N1.3->G3"},
		{"1 2 (G1->N->G[2,3])", "G1->N1.2->G2 G1->N1.3->G3"},
		{"1 2 (C1->N->C0)", "C1->N2.0->C0"},
		{"1 2 (G0->N0A.1A->G1)", "G0->N0.1->G1"},
		{"1 2 (G0->N0[A..B].1[a,c]->G1)", "G0->N0.1->G1 G0->N0.1C->G1 G0->N0B.1->G1 G0->N0B.1C->G1"},
		{"1 4 (R0G0->R0G0->R*G1)", "G0->G0->G1"},
		{"1 4 (G7->G0->G1)", "G7->G0->G1"},
		{"0 4", ""},
		{"# 1 4 (G0->G0->G1)", ""},
		{"## Heading", ""},
	})
}

func TestExpandOnTwoRanks(t *testing.T) {
	assertExpansions(t, smallCluster(2), []expansion{
		{"1 4 (G0->G0->G1)", "R0G0->R0G0->R0G1 R1G0->R1G0->R1G1"},
		{"1 4 (R0G0->R0G0->R0G1)", "R0G0->R0G0->R0G1"},
		{"1 4 (R1G0->R1G0->G1)", "R1G0->R1G0->R0G1 R1G0->R1G0->R1G1"},
		{"1 4 (R0G0->G0->R0G1)", "R0G0->R0G0->R0G1 R0G0->R1G0->R0G1"},
		{"1 4 (N->R1G0->R1G0)", "N->R1G0->R1G0"},
		{"1 4 (G0->G0->G[1,2])", "R0G0->R0G0->R0G1 R0G0->R0G0->R0G2 R1G0->R1G0->R1G1 R1G0->R1G0->R1G2"},
		{"2 4 (G0->G0->G1) (G2->G2->G3)", "R0G0->R0G0->R0G1 R1G0->R1G0->R1G1 R0G2->R0G2->R0G3 R1G2->R1G2->R1G3"},
		{"1 4 (G0->G0->R*G1)", "R0G0->R0G0->R0G1 R0G0->R0G0->R1G1 R1G0->R1G0->R0G1 R1G0->R1G0->R1G1"},
		{"1 4 (R*G[0,1]->R0G0->N)", "R0G0->R0G0->N R0G1->R0G0->N R1G0->R0G0->N R1G1->R0G0->N"},
		{"1 4 (R*G0->R*G0->R*G0)", "R0G0->R0G0->R0G0 R0G0->R1G0->R0G0 R0G0->R0G0->R1G0 R0G0->R1G0->R1G0 R1G0->R0G0->R0G0 R1G0->R1G0->R0G0 R1G0->R0G0->R1G0 R1G0->R1G0->R1G0"},
		{"1 4 (R0G0G1->R0G0->N)", "R0G0R0G1->R0G0->N R0G0R1G1->R0G0->N"},
		{"1 2 (R0G1->N->R1G2)", "R0G1->R0N1.2->R1G2"},
		{"1 2 (G0->N->R1G3)", "R0G0->R0N0.3->R1G3 R1G0->R1N0.3->R1G3"},
		{"1 2 (R[0..1]G0->N->R[0,1]G1)", "R0G0->R0N0.1->R0G1 R0G0->R0N0.1->R1G1 R1G0->R1N0.1->R0G1 R1G0->R1N0.1->R1G1"},
		{"1 2 (R0G0->R1N1.0->R1G1)", "R0G0->R1N1.0->R1G1"},
		{"1 2 (R0C0->R0I0.[2..3]->R1C1)", "R0C0->R0I0.2->R1C1 R0C0->R0I0.3->R1C1"},
		{"-1 (r1g2 r1d2 r1c1 1 8m)", "R1G2->R1D2->R1C1"},
		{"1 2 (R0G3->R1N1->R1G1)", "R0G3->R1N1.3->R1G1"},
		{"1 1 (N->G0->G1)+5(N->G1->G0)", "N->R0G0->R0G1+N->R0G1->R0G0 N->R1G0->R1G1+N->R1G1->R1G0"},
	})
}

func TestExpandWildcardsInsideOtherLoops(t *testing.T) {
	assertExpansions(t, smallCluster(1), []expansion{
		{"1 1 (G[0,1]->D0.*->G2)", "G0->D0.0->G2 G0->D0.1->G2 G0->D0.2->G2 G1->D0.0->G2 G1->D0.1->G2 G1->D0.2->G2"},
		{"1 1 (P*->G0->N)", "P0->G0->N P1->G0->N P2->G0->N P3->G0->N"},
		{"1 1 (G[1..1]->G0->N*)", "G1->G0->N"},
		{"1 1 (G[2..3,0..2]->G0->G0N)", "G0->G0->G0 G1->G0->G0 G2->G0->G0 G3->G0->G0"},
		{"1 1 (G2->N2*.3*->G3)", "G2->N2.3->G3"},
		{"1 1 (N->G0->G[1,2])+(N->G[1,2]->G0)", "N->G0->G1+N->G1->G0 N->G0->G1+N->G2->G0 N->G0->G2+N->G1->G0 N->G0->G2+N->G2->G0"},
	})
}

func TestNearestNICIsNotConfusedWithTheGPUOfItsNumber(t *testing.T) {
	cluster := smallCluster(1)
	host := &cluster[0]
	host.GPUs = []topology.GPU{{Node: 1, NICs: []int{3, 2}}, {Node: 0, NICs: []int{1}}, {Node: 0}}
	assertExpansions(t, cluster, []expansion{
		{"1 1 (G0->N->G1)", "G0->N0.1->G1"},
		{"1 1 (P0->N->P1)", "P0->N0.1->P1"},
		{"1 1 (C1->N->G1)", "C1->N0B.1->G1"},
		{"1 1 (G0->N->C0)", "G0->I3.0->C0"},
		{"1 1 (G0->N0*.1->G1)", "G0->N0.1->G1 G0->N0B.1->G1"},
		{"1 1 (G0->N*.1->G1)", "G0->N0.1->G1 G0->N1.1->G1 G0->N2.1->G1"},
		{"1 1 (G*->N->G1)", "G0->N0.1->G1 G1->N1.1->G1"},
	})
	host.GPUs, host.NICs[0].Active = nil, false
	assertExpansions(t, cluster, []expansion{{"1 1 (C0->N->C1)", "C0->I1.2->C1"}})
}

func TestExpandGivesCountsAndSizes(t *testing.T) {
	type load struct {
		subExecutors int
		bytes        int64
	}
	for text, want := range map[string][]load{
		"2 8 (C1->G2->G2) (G3->D3->C0)":                             {{8, commandLineBytes}, {8, commandLineBytes}},
		"-2 (G0->G0->G1 4 1M) (G1->D1->G0 1 2k)":                    {{4, 1 << 20}, {1, 2048}},
		"-2 (C0 C0 C1 2 0) (G2 G2 U3 8 8192)":                       {{2, commandLineBytes}, {8, 8192}},
		"-1 (G0->G0->G[1,2] 6 1G)":                                  {{6, 1 << 30}, {6, 1 << 30}},
		"-3 (G0 G0 G1 1 4MB) (G0 G0 G1 1 1.5M) (G0 G0 G1 +1 0x100)": {{1, 4 << 20}, {1, 3 << 19}, {1, 256}},
		"-2 (G0 G0 G1 1 4 MiB) (M0 G0 G1 2 8 k)":                    {{1, 4 << 20}, {2, 8 << 10}},
		"1 0 (G0->G0->G1)":                                          {{0, commandLineBytes}},
		"-2 (G0 G0 G1 4 1M) (N G0 G0)+500(N G1 G1)":                 {{4, 1 << 20}, {1, 0}},
	} {
		var got []load
		for _, tr := range expand(t, text, smallCluster(1)) {
			got = append(got, load{tr.SubExecutors, tr.Bytes})
		}
		assert.Equal(t, want, got, text)
	}
}

func TestPingPongLaps(t *testing.T) {
	for text, want := range map[string]int{
		"1 1 (N->G0->F1)+1000(N->G1->F0)": 1000, "1 0 N G0 F1+7 N G1 F0": 7, "-1 (N G0 F1) + 9 (N G1 F0)": 9, "1 4 (N G0 F1)+(N G1 F0)": 1,
	} {
		assert.Equal(t, want, expand(t, text, smallCluster(1))[0].PingPong.Laps, text)
	}
}

func TestExpandRefuses(t *testing.T) {
	const tooMany, nothing = "more than the limit of 1048576 transfers", "this entry matches nothing here"
	for text, want := range map[string]string{
		"1 1 (G[0..2000000000]->G0->G0)":                "column 6: the line expands to " + tooMany,
		"1 1 (G[0..999]G[0..999]->G0->G[0..999])":       tooMany,
		"1 1 (G[4..2000000000]G[0..2000000000]->N->G0)": tooMany,
		"2 1 (G0->G0->G0) (G0->B0.*->G1)":               "column 19: " + nothing,
		"1 1 (G0G[0..999999]->N->G[0..999999])":         tooMany,
		"1 1 (R5G*->G0->G0)":                            nothing,
		"1 1 (G7->N->G0)":                               nothing,
	} {
		line, err := transfer.Parse(text)
		require.NoError(t, err, text)
		_, err = line.Expand(smallCluster(1), commandLineBytes)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestLineCheckPointsAtTheEntry(t *testing.T) {
	cluster := smallCluster(1)
	options := transfer.DefaultOptions(&cluster[0])
	line, err := transfer.Parse("3 1 (C*->C0->C0) (C0->C0->C[1,9]) (C0->C0->N)")
	require.NoError(t, err)
	transfers, err := line.Expand(cluster, commandLineBytes)
	require.NoError(t, err)
	assert.ErrorContains(t, line.Check(transfers, &options, cluster), "column 19: transfer 3 (C0->C0->C9)")
}
