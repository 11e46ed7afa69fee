package rdma

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/testenv"
	"transferbench/pkg/transfer"
)

// Both move data from rxe0 of rank 0 to rxe1 of rank 1.
const (
	write = "R0C0->R0I0.1->R1C1"
	read  = "R0C0->R1I1.0->R1C1"
)

// bothWays is a test by write and another by read.
func bothWays(queuePairs int, size string) []string {
	return []string{fmt.Sprintf("-1 (%s %d %s)", write, queuePairs, size), fmt.Sprintf("-1 (%s %d %s)", read, queuePairs, size)}
}

// validated lists the transfers that were measured and whose data was found to have arrived.
func validated(result *record.Result) (paths []string) {
	for _, cell := range result.Cells {
		if cell.NICs != nil && cell.Value.Known() && cell.Validation != transfer.NotChecked && cell.Validation != "" {
			paths = append(paths, cell.Path)
		}
	}
	return paths
}

func testEndpoints(t *testing.T) {
	const ofTCP = "Example|Admitted|Listener|Silent|Acknowledged|OwnDeadline"
	output := testenv.Run(t, exec.Command(filepath.Join(*built, "nic.test"), "-test.v", "-rdma=rxe0,rxe1", "-test.skip="+ofTCP))
	assert.Contains(t, output, "--- PASS: TestAPeerGetsOnlyTheAccessThatItNeeds")
	assert.NotContains(t, output, "SKIP")
}

func testData(t *testing.T) {
	tests := map[string]struct {
		env   []string
		lines []string
	}{
		"queue pairs": {nil, slices.Concat(
			bothWays(1, "1M"), bothWays(4, "1M"), bothWays(2048, "512K"), bothWays(16, "1K"),
			bothWays(1, "9M"), // More than the device's largest message.
			[]string{"1 1 (" + write + ")+100(R1C1->R1I1.0->R0C0)"},
		)},
		// More chunks than even TransferBench's send queue of 1,024 holds.
		"offset and small chunks": {[]string{"BYTE_OFFSET=4", "NIC_CHUNK_BYTES=4K", "NIC_RELAX_ORDER=0"}, bothWays(1, "5M")},
	}
	for _, launcher := range []testenv.Launcher{testenv.Sockets, testenv.OpenMPI4} {
		for name, test := range tests {
			t.Run(string(launcher)+"/"+name, func(t *testing.T) {
				run := start(t, job(launcher, configFile(t, test.lines...), "4"), test.env...)
				assert.Len(t, validated(run.result(t, 0)), len(test.lines), run.Output())
			})
		}
	}
}

// testUnlikePorts fails if either end uses the other's GID index, or the larger MTU.
func testUnlikePorts(t *testing.T) {
	change(t, `ip link set veth1 mtu 1500
		ip address add 198.51.100.3/24 dev veth1
		ip neighbour add 198.51.100.3 lladdr 02:00:00:00:00:02 dev veth0
		ip rule add pref 12 iif lo oif veth0 to 198.51.100.3 lookup main`,
		`ip rule del pref 12
		ip address del 198.51.100.3/24 dev veth1
		ip link set veth1 mtu 9000`)
	j := job(testenv.Sockets, configFile(t, bothWays(2, "64K")...))
	j.RankEnv = map[int][]string{1: {"IB_GID_INDEX=2"}}
	assert.Equal(t, []string{write, read}, validated(start(t, j).result(t, 0)))
}

// testGPUMemory goes by the peer-memory call: the fake's GPU memory is ordinary pages, and it exports no DMA-BUF.
func testGPUMemory(t *testing.T) {
	run := start(t, job(testenv.Sockets, "cmdline", "64K", "1 2 (R0G0->N->R1G1)"), "ROCM_PATH="+*fakeROCm, "FAKE_GPUS=2")
	result := run.result(t, 0)
	require.Len(t, validated(result), 1)
	assert.Equal(t, []int{0, 1}, []int{result.Run.Ranks[0].GPUs[0].NICs[0], result.Run.Ranks[0].GPUs[1].NICs[0]})
	assert.Contains(t, run.Output(), "spread evenly")
}

func testPresets(t *testing.T) {
	for _, preset := range []string{"nicp2p", "nica2a", "nicrings"} {
		t.Run(preset, func(t *testing.T) {
			run := start(t, job(testenv.Sockets, preset, "64K"), "USE_CPU_MEM=1", "USE_CPU_SRC_MEM=1", "USE_CPU_DST_MEM=1")
			assert.GreaterOrEqual(t, len(validated(run.result(t, 0))), 4, run.Output())
		})
	}
}
