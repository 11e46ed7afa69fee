package transfer

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/pkg/topology"
)

// planPingPongs plans a line on three ranks of one pod. Each has two CPUs, two NICs and two one-CU GPUs,
// of which only the first can reach the other.
func planPingPongs(t *testing.T, text string, copies int) (Plan, error) {
	gpu := func(reachesOther bool) topology.GPU {
		return topology.GPU{
			Name: "Tiny", CUs: 1, XCCs: 2, Links: []topology.Link{{Peer: reachesOther}, {Peer: reachesOther}},
			Can: topology.Features{MemoryKinds: "GF", FabricHandles: true},
		}
	}
	cluster := slices.Repeat(topology.Cluster{{
		Nodes: []topology.Node{{CPUs: []int{0, 1}, MemoryBytes: 1 << 30}}, GPUs: []topology.GPU{gpu(true), gpu(false)},
		NICTransport: topology.Verbs, NICs: []topology.NIC{{Active: true}, {Active: true}},
	}}, 3)
	line, err := Parse(text)
	require.NoError(t, err)
	transfers, err := line.Expand(cluster, 4096)
	require.NoError(t, err)
	options := DefaultOptions(&cluster[0])
	return NewPlan(slices.Repeat(transfers, copies), &options, cluster, nil)
}

func TestPingPongsThatCanRun(t *testing.T) {
	for _, entry := range []string{
		"(N R0C0 R0C0)+1048576(R0C0 R0C0 R0H0)",
		"(N R0G0 R0G1)+(N R0G1 R0G1)",
		"(N R0G0 R1G1)+(N R1G1 R0G0)",
		"(R0C0 R0I0.1 R1C0)+(R1C0 R1I1.0 R0C0)",
	} {
		plan, err := planPingPongs(t, "1 1 "+entry, 1)
		require.NoError(t, err, entry)
		assert.Equal(t, Plan{PingPongs: []int{0}}, plan, entry)
	}
}

func TestPingPongsThatCannot(t *testing.T) {
	for entry, reason := range map[string]string{
		"(N R0C0 R0C0)+1048577(N R0C0 R0C0)":    "laps must be 1 to 1048576",
		"(R0C0 R0C0 N)+(N R0C0 R0C0)":           "ping: it needs one destination",
		"(N R0C0 R0C0)+(R0C0R0C0 R0C0 R0C0)":    "pong: it needs one destination for its flag, and at most one source",
		"(N R0G0 R0G0)+(R0G0 R0D0 R0G0)":        "pong: the DMA executor cannot wait",
		"(N R0G0.1 R0G0)+(N R0G0 R0G0)":         "no sub-index",
		"(N R0G0 R0G0)+(N R0G2 R0G0)":           "there is no GPU 2",
		"(N R0G0 R0G0)+(N R0G1 R0G1)":           "R0G1 cannot poll its flag",
		"(N R0G0 R0G0)+(N R0C0 R0C0)":           "a CPU cannot address the memory of Tiny",
		"(N R0G0 R1G0)+(N R0G0 R0G0)":           "on the rank of neither end",
		"(N R0G0 R2G0)+(N R1G0 R0G0)":           "both flags in their own memory",
		"(N R0C0 R0C0)+(N R1C0 R1C0)":           "ends on different ranks must be NICs",
		"(R0C0 R0I0.1 R1C0)+(R1C0 R1I0.0 R0C0)": "the same two NICs",
		"(R0C0 R0I0.1 R1C0)+(R1C0 R1C0 R1C0)":   "the same two NICs",
		"(R1C0 R0I0.1 R0C0)+(R1C0 R1I1.0 R0C0)": "on the rank of its source",
		"(R0C0 R0I0.1 R1G0)+(R1C0 R1I1.0 R0C0)": "must be host memory",
	} {
		_, err := planPingPongs(t, "1 1 "+entry, 1)
		assert.ErrorContains(t, err, reason, entry)
	}
}

func TestPingPongEndsMustAllRunAtOnce(t *testing.T) {
	_, err := planPingPongs(t, "1 1 (N R0G0 R0G0)+(N R0G0 R0G0)", 5)
	require.EqualError(t, err, "R0G0 has 10 ping-pong ends, and can run 8 at once")

	plan, err := planPingPongs(t, "2 1 (R0C0 R0C0 R0C0) (N R0C0 R0C0)+(N R0C0 R0C0)", 1)
	require.NoError(t, err)
	assert.Equal(t, []Warning{{Text: "R0C0 has more threads than its 2 CPUs, so its round trips include waiting for a turn", Doubted: []int{1}}}, plan.Warnings)
}

func TestFlagSlots(t *testing.T) {
	for options, slots := range map[PingPongOptions]int64{
		{FlagBytes: 64}: 1, {FlagBytes: 1, Stride: 64}: 1, {FlagBytes: 64, Stride: 64}: 1, {FlagBytes: 65, Stride: 64}: 2,
	} {
		assert.Equal(t, slots, options.Slots(), "%+v", options)
	}
}
