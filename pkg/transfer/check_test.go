package transfer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// mixedCluster has two capable ranks in a pod, and a third with plain GPUs that cannot reach each other.
func mixedCluster() topology.Cluster {
	host := func(name string, pod int, can topology.Features, peers bool) topology.Host {
		gpu := topology.GPU{Name: "Test GPU", CUs: 8, WaveSize: 64, SharedBytes: 4096, NICs: []int{1}, Can: can}
		gpu.Links = []topology.Link{{Peer: peers}, {Peer: peers}}
		if can.DirectDMA {
			gpu.XCCs, gpu.Engines = 2, 3
		}
		return topology.Host{
			Name: name, Machine: name, Pod: pod, NICTransport: topology.Verbs, Runtime: topology.Runtime{HardwareQueues: 2},
			Nodes: []topology.Node{{CPUs: []int{0, 1}, MemoryBytes: 1 << 30}, {}},
			GPUs:  []topology.GPU{gpu, gpu},
			NICs:  []topology.NIC{{Name: "down"}, {Name: "up", Active: true}},
		}
	}
	capable := topology.Features{MemoryKinds: "CPBDKHGFUM", HostAccess: true, DirectDMA: true, BatchedDMA: true, BulkCopy: true, FabricHandles: true}
	plain := topology.Features{MemoryKinds: "CPHGM"}
	return topology.Cluster{host("a", 0, capable, true), host("b", 0, capable, true), host("c", topology.Unknown, plain, false)}
}

func planOf(t *testing.T, text string) (transfer.Plan, error) {
	t.Helper()
	cluster := mixedCluster()
	line, err := transfer.Parse(text)
	require.NoError(t, err)
	transfers, err := line.Expand(cluster, 4096)
	require.NoError(t, err)
	options := transfer.DefaultOptions(&cluster[0])
	return transfer.NewPlan(transfers, &options, cluster, nil)
}

func TestWhatCannotRunIsRefusedWithItsCause(t *testing.T) {
	for line, cause := range map[string]string{
		"1 1 R0G9 R0G0 R0G0":                           "transfer 0 (R0G9->R0G0->R0G0): source 0 (R0G9): there is no GPU 9: found 2 on rank 0 (a)",
		"1 1 R0G0 R0G2 R0G0":                           "executor: there is no GPU 2",
		"1 1 R0C0 R0C0 R7C0":                           "there is no rank 7",
		"1 1 R0C0 R0C0 R0C1":                           "NUMA node 1 has no memory",
		"1 1 R0C0 R0C1 R0C0":                           "NUMA node 1 has no CPU",
		"1 1 R2F0 R2G0 R2G0":                           "has no fine-grained GPU memory",
		"1 1 R2G0 R2C0 R2C0":                           "a CPU cannot address",
		"1 1 R2H0 R2G0 R2G0":                           "cannot address unpinned memory",
		"1 1 R2G0 R2G0 R2G1":                           "GPU 0 has no peer access to GPU 1",
		"1 1 R2G0 R2T0 R2G0":                           "no bulk mover",
		"1 1 R2G0 R2B0 R2G0":                           "needs HIP 7.1 or CUDA 12.8",
		"1 1 R2G0 R2G0.0 R2G0":                         "there is no XCC 0",
		"1 1 R0G0 R0D0.3 R0G1":                         "there is no selectable DMA engine 3",
		"1 1 R0G0R0G1 R0D0 R0G1":                       "exactly one source",
		"1 1 R0G0 R0T0 N":                              "exactly one source and one destination",
		"1 1 R0C0 R0C0 R1C0":                           "a CPU on rank 0 cannot reach another rank",
		"1 1 R0G0 R0G0 R1C0":                           "another rank's host memory",
		"1 1 R0G0 R0G0 R1F0":                           "cannot be lent",
		"1 1 R0G0 R0G0 R2G0":                           "neither on one machine nor in one pod",
		"1 1 R0G0 R0I0.1 R1G0":                         "NIC 0 (down) of rank 0 is not active",
		"1 1 R0G0 R0I1.2 R1G0":                         "there is no NIC 2: found 2 on rank 1",
		"1 1 R0G0 R2I1.1 R1G0":                         "beside neither",
		"1 1 R0G0 R0N0.0B R1G0":                        "no nearest NIC in slot B",
		"2 1 R0G0 R0G0.1 R0G1 R0G0 R0G0 R0G1":          "a sub-index on 1 of its 2 transfers",
		"-2 R0G0 R0G0 N 40000 1G N R0G0 R0G0 40000 1G": "80000 sub-executors in one launch",
	} {
		_, err := planOf(t, line)
		assert.ErrorContains(t, err, cause, line)
	}
}

func TestPlanOrdersExecutorsAndResolvesNICs(t *testing.T) {
	plan, err := planOf(t, "6 1 (R1C0 R1C0 R1C0) (R0G0 R0T0 R0G0) (R0G0 R0N0.1 R1G1) (R0G1 R0G1 R1G0) (R0G0 R0I1.1 R1C0) (R0G0 R0D0 R0H0)")
	require.NoError(t, err)
	order := map[string][]int{}
	var names []string
	for _, e := range plan.Executors {
		names = append(names, e.Device.Format(true))
		order[e.Device.Format(true)] = e.Transfers
	}
	assert.Equal(t, []string{"R0G1", "R0D0", "R0I1", "R0T0", "R1C0"}, names)
	assert.Equal(t, []int{2, 4}, order["R0I1"])
	assert.Empty(t, plan.Warnings)
}

func TestRanksThatTakeTurnsOnOneMachineAreDoubted(t *testing.T) {
	cluster := mixedCluster()
	for rank, boot := range []string{"same", "same", "other"} {
		cluster[rank].Boot = boot
		cluster[rank].GPUs[0].PCI.Address, cluster[rank].GPUs[1].PCI.Address = "0000:01:00.0", "0000:02:00.0"
	}
	line, err := transfer.Parse("3 2 (G0 G0 G0) (R0G1 R0G1 R1G1) (C0 C0 C0)")
	require.NoError(t, err)
	transfers, err := line.Expand(cluster, 4096)
	require.NoError(t, err)
	options := transfer.DefaultOptions(&cluster[0])
	warnings, err := transfer.Check(transfers, &options, cluster)
	require.NoError(t, err)
	assert.Equal(t, []transfer.Warning{
		{Text: "CPU 0 runs 4 threads of 2 ranks on 2 CPUs, so they will take turns", Doubted: []int{4, 5}, Ranks: []int{0, 1}},
		{Text: "GPU 0 also runs another rank's kernels, so they may take turns", Doubted: []int{0, 1}, Ranks: []int{0, 1}},
	}, warnings)
}

func TestWarnings(t *testing.T) {
	for line, want := range map[string]transfer.Warning{
		"-1 R0G0 R0G0 R0G0 4 512":   {Text: "Transfer 0 is too small for 4 sub-executors: with BLOCK_BYTES=256, 2 will work"},
		"1 3 R0C0 R0C0 R0C0":        {Text: "CPU 0 runs 3 threads on 2 CPUs, so they will take turns", Doubted: []int{0}, Ranks: []int{0}},
		"1 5 R0G0 R0G0 R0G*":        {Text: "GPU 0 runs 10 sub-executors on 8 CUs, so they may take turns", Doubted: []int{0, 1}, Ranks: []int{0}},
		"1 3 C0 C0 C0":              {Text: "CPU 0 runs 3 threads on 2 CPUs, so they will take turns", Doubted: []int{0, 1, 2}, Ranks: []int{0, 1, 2}},
		"1 1 R0G1 R0D0 R0G0":        {Text: "Transfer 0 may be copied by an engine of GPU 1, which has the memory, rather than of GPU 0"},
		"1 1 R0C0 R0D0 R0C0":        {Text: "Transfer 0 has no GPU memory at either end, so the runtime may copy it without DMA 0", Doubted: []int{0}},
		"1 1 R0G0 R0D0.[0..2] R0G1": {Text: "DMA 0 runs 3 transfers on GPU_MAX_HW_QUEUES=2 queues, so they may take turns", Doubted: []int{0, 1, 2}, Ranks: []int{0}},
	} {
		plan, err := planOf(t, line)
		require.NoError(t, err, line)
		assert.Equal(t, []transfer.Warning{want}, plan.Warnings, line)
	}
}

func TestGuessedNearnessConcernsOnlyTestsWithNICs(t *testing.T) {
	cluster := mixedCluster()
	cluster[1].Guesses = []string{"spread evenly"}
	for text, want := range map[string][]transfer.Warning{
		"1 1 (R0C0->R0C0->R0C0)":   nil,
		"1 1 (R0C0->R0I1.1->R1C0)": {{Text: "spread evenly", Ranks: []int{1}}},
	} {
		line, err := transfer.Parse(text)
		require.NoError(t, err)
		transfers, err := line.Expand(cluster, 4096)
		require.NoError(t, err)
		warnings, err := transfer.Check(transfers, new(transfer.DefaultOptions(&cluster[0])), cluster)
		require.NoError(t, err)
		assert.Equal(t, want, warnings, text)
	}
}
