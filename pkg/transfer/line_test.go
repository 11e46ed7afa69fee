package transfer_test

import (
	"errors"
	"fmt"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

func ExampleParse() {
	line, err := transfer.Parse("1 4 (G0->G0->G*)")
	if err != nil {
		panic(err)
	}
	transfers, err := line.Expand(topology.Cluster{{GPUs: make([]topology.GPU, 2)}}, 1<<20)
	if err != nil {
		panic(err)
	}
	for _, t := range transfers {
		fmt.Println(t.Format(false), t.SubExecutors, t.Bytes)
	}
	// Output:
	// G0->G0->G0 4 1048576
	// G0->G0->G1 4 1048576
}

func TestParseErrors(t *testing.T) {
	const badList = "write a list like"
	for _, c := range []struct {
		line   string
		column int
		want   string
	}{
		{"1 (G0->G0->G1)", 4, "expected the number of sub-executors, found G0"},
		{"1", 2, "ends before the number of sub-executors"},
		{"2 4 (G0->G0->G1)", 17, "ends after 1 of the 2"},
		{"1 4 (G0->G0)", 13, "ends early"},
		{"-1 (G0->G0->G1 4)", 18, "ends before the size"},
		{"-1 (G0->G0->G1 4 big)", 18, "size big: not a number"},
		{"-1 (G0->G0->G1 4 1e6)", 18, "size 1e6: not a number"},
		{"-1 (G0->G0->G1 4 1022)", 18, "multiple of 4"},
		{"-1 (G0->G0->G1 4 -8)", 18, "must be 0 to 4T"},
		{"-1 (G0->G0->G1 4 99999999999G)", 18, "too large"},
		{"1 -4 G0 G0 G1", 3, "must be 0 to 65535, not -4"},
		{"99999999999 4 G0 G0 G1", 1, "must be 0 to 1048576"},
		{"1 4 (X0->G0->G1)", 6, "X is no kind of memory"},
		{"1 4 (G0,G1->G0->G1)", 6, "unexpected ','"},
		{"1 4 (G->G0->G1)", 6, "G needs an index"},
		{"1 4 (G[2..1]->G0->G1)", 6, badList},
		{"1 4 (G[]->G0->G1)", 6, badList},
		{"1 4 (G[0-3]->G0->G1)", 6, badList},
		{"1 4 (G[0, 1]->G0->G1)", 6, badList},
		{"1 4 (G[1..]->G0->G1)", 6, badList},
		{"1 4 (G[1x]->G0->G1)", 6, badList},
		{"1 4 (G[1.3]->G0->G1)", 6, badList},
		{"1 4 (G4294967296->G0->G1)", 6, "too large"},
		{"1 4 (RG0->G0->G1)", 6, "a rank must follow R"},
		{"1 4 (R0->G0->G1)", 6, "a device must follow the rank"},
		{"1 4 (NG0->G0->G1)", 6, "nothing can follow N"},
		{"1 4 (G0->G0->G0NG1)", 14, "nothing can follow N"},
		{"1 4 (G0G0G0G0G0G0G0G0G0->G0->G1)", 6, "at most 8"},
		{"1 4 (G0->F0->G1)", 10, "F is no kind of executor"},
		{"1 4 (G0->Q0->Z1)", 10, "Q is no kind of executor"},
		{"1 4 (G0->G0->Z1)", 14, "Z is no kind of memory"},
		{"1 4 (G0->G->G1)", 10, "G needs an index"},
		{"1 4 (G0->RxG0->G1)", 10, "a rank must follow R"},
		{"1 4 (G0->G0.->G1)", 10, "a sub-index must follow"},
		{"1 4 (G0->G0G1->G1)", 10, "unexpected G1"},
		{"1 4 (G0->G0.1.2->G1)", 10, "unexpected .2"},
		{"1 4 (G0->G0B->G1)", 10, "unexpected B"},
		{"1 4 (G0->I0->G1)", 10, "name the NIC at the far end"},
		{"1 4 (G0->R0N->G1)", 10, "a bare N"},
		{"1 4 (G0->N0[1].1->G1)", 10, badList},
		{"1 4 (G0->N0.1[A->G1)", 10, badList},
		{"1 4 (G0->N0[C..A].1->G1)", 10, badList},
		{"1 4 (G0->N0[AB].1->G1)", 10, badList},
		{"1 4 (N->N->G1)", 9, "a NIC needs a source and a destination"},
		{"1 4 (G0->I0.*->N)", 10, "a NIC needs a source and a destination"},
		{"1 0 (G0->D0->G1)", 6, "only a G executor"},
		{"-2 (G0 G0 G1 0 0) (G0 G0 G1 4 0)", 20, "all transfers of a test have 0"},
		{"1 1 (N G0 G1)+0(N G1 G0)", 14, "the number of laps must be"},
		{"1 1 (N G0 G1)+10", 17, "ends early"},
		{"-1 (N G0 G1)+10(N G1 G0 1 4K)", 25, "takes no sub-executor count"},
		{"G0->G0->G1", 1, "a test begins with its number"},
		{"l 4 G0 G0 G1", 1, "a test begins with its number"},
		{"- 1 4 (G0->G0->G1)", 3, "a test begins with its number"},
		{"gpu0 -> gpu0 -> gpu1", 1, "a test begins with its number"},
		{"1\u00a04 (G0→G0→Gé)", 12, "G needs an index"},
	} {
		_, err := transfer.Parse(c.line)
		inLine, ok := errors.AsType[*transfer.LineError](err)
		require.True(t, ok, "%s: %v", c.line, err)
		assert.Equal(t, c.column, inLine.Column, c.line)
		assert.ErrorContains(t, err, c.want, c.line)
	}
}

func TestParseTextAsPeopleWriteIt(t *testing.T) {
	want := expand(t, "-2 (G0->G0->G1 4 1M) (C0->D1.2->G0G1 1 2K)", smallCluster(1))
	for _, text := range []string{
		"  \t-2\t(G0->G0->G1 4 1M)\t(C0->D1.2->G0G1 1 2K)  \r",
		"\ufeff-2 (g0 -> g0 -> g1 4 1m), (c0 -> d1.2 -> g0g1 1 2kib) // why",
		"(-2 G0:G0:G1:4:1M C0-D1.2-G0G1-1-2K)#why",
		"–2\u00a0(G0→G0→G1\u202f4\u00a01M) (C0–>D1.2—>G0G1 1 2K)",
		"−2 （G0 ⟶ G0 ➔\u200b G1 4 1M） (C0 ➡️ D1.2‑>G0G1 1 2K)",
	} {
		line, err := transfer.Parse(text)
		require.NoError(t, err, text)
		assert.Nil(t, line.Surplus, text)
		assert.Equal(t, want, expand(t, text, smallCluster(1)), text)
	}
}

func TestLinesWithoutATest(t *testing.T) {
	for _, text := range []string{
		"", " \t", "# 1 4 (G0->G0->G1)", "// 1 4 (G0->G0->G1)", "; 1 4 (G0->G0->G1)", "0", "0 4", "=====", "--- 2 GPUs ---", "Copy from G0 to G1",
		"TransferBench v1.70.00 (go-0.1.0:b123456) (with MPI+NIC+POD support) (Single-node mode)",
	} {
		line, err := transfer.Parse(text)
		require.NoError(t, err, text)
		assert.False(t, line.IsTest(), text)
		assert.Empty(t, line.Heading, text)
	}
	line, err := transfer.Parse("  ## G0 → G1 ")
	require.NoError(t, err)
	assert.Equal(t, "## G0 → G1 ", line.Heading)
}

func TestSurplusIsReported(t *testing.T) {
	for text, column := range map[string]int{"1 4 (G0->G0->G1) (G1->G1->G0)": 19, "0 4 G0 G0 G1": 5} {
		line, err := transfer.Parse(text)
		require.NoError(t, err)
		require.NotNil(t, line.Surplus, text)
		assert.Equal(t, column, line.Surplus.Column, text)
	}
}

func TestWhatALineNeeds(t *testing.T) {
	type needs struct{ gpus, devices, size bool }
	for text, want := range map[string]needs{
		"1 1 (C0->C0->H0)":            {size: true},
		"-1 (R*C[0,1]->I0.1->C0 1 4)": {},
		"1 1 (C*->C0->N*)":            {devices: true, size: true},
		"1 1 (C0->D0->C0)":            {gpus: true, size: true},
		"1 1 (B0->C0->C0)":            {gpus: true, size: true},
		"1 1 (C0->N->C0)":             {true, true, true},
		"1 1 (N C0 C0)+(N G0.* C0)":   {gpus: true, devices: true},
	} {
		line, err := transfer.Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, needs{line.UsesGPUs(), line.NeedsDevices(), line.TakesSize()}, text)
	}
}

func drawRoute(t *rapid.T) transfer.Route {
	index := rapid.IntRange(0, 300)
	e := transfer.Executor{Device: transfer.Device{
		Kind: rapid.SampledFrom([]transfer.ExecutorKind("CGDINBT")).Draw(t, "kind"), Index: index.Draw(t, "index"), Rank: index.Draw(t, "rank"),
	}}
	if e.HasSub = e.Kind.IsNIC() || rapid.Bool().Draw(t, "has sub"); e.HasSub {
		e.Sub = index.Draw(t, "sub")
	}
	if e.Kind == transfer.NearestNIC {
		e.Slot, e.SubSlot = rapid.IntRange(0, 25).Draw(t, "slot"), rapid.IntRange(0, 25).Draw(t, "far slot")
	}
	memories := func() (list []transfer.Memory) {
		for range rapid.IntRange(0, transfer.MaxBuffers).Filter(func(n int) bool { return n > 0 || !e.Kind.IsNIC() }).Draw(t, "buffers") {
			kind := rapid.SampledFrom([]transfer.MemoryKind("CPBDKHGFUM")).Draw(t, "memory")
			list = append(list, transfer.Memory{Kind: kind, Index: index.Draw(t, "index"), Rank: index.Draw(t, "rank")})
		}
		return list
	}
	return transfer.Route{Sources: memories(), Executor: e, Destinations: memories()}
}

func TestFormatLineParsesBack(t *testing.T) {
	anyTransfer := rapid.Custom(func(t *rapid.T) transfer.Transfer {
		if rapid.Bool().Draw(t, "ping-pong") {
			return transfer.Transfer{Route: drawRoute(t), SubExecutors: 1, PingPong: &transfer.PingPong{Reply: drawRoute(t), Laps: rapid.IntRange(1, 9999).Draw(t, "laps")}}
		}
		return transfer.Transfer{Route: drawRoute(t), SubExecutors: rapid.IntRange(1, 999).Draw(t, "count"), Bytes: 4 * rapid.Int64Range(1, 1<<38).Draw(t, "words")}
	})
	for seed := range 300 {
		want := rapid.SliceOfN(anyTransfer, 1, 5).Example(seed)
		require.Equal(t, want, expand(t, transfer.FormatLine(want), smallCluster(3)))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"2 4 (R*G[0,1]C*->D0.*->N) (C1->N->G2) # x", "-2 (G0→N0[A..B].1*→G1 4 1.5 M) (N G0 G1)+10(N G1 G0)", "1 0 g0:g0:g1 more", "## title",
	} {
		f.Add(seed)
	}
	cluster := smallCluster(2)
	f.Fuzz(func(t *testing.T, text string) {
		line, err := transfer.Parse(text)
		var transfers []transfer.Transfer
		if err == nil {
			transfers, err = line.Expand(cluster, commandLineBytes)
		}
		if err != nil {
			inLine, ok := errors.AsType[*transfer.LineError](err)
			require.True(t, ok)
			require.True(t, inLine.Column >= 1 && inLine.Column <= utf8.RuneCountInString(text)+1, "column %d", inLine.Column)
			return
		}
		require.Equal(t, line.IsTest(), len(transfers) > 0)
		if len(transfers) > 0 && len(transfers) < 1000 {
			require.Equal(t, transfers, expand(t, transfer.FormatLine(transfers), cluster))
		}
	})
}
