// Package tcp tests the real binary's TCP transport, on loopback and between network namespaces.
package tcp

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/testenv"
)

const (
	write = "R0C0->R0I0.0->R1C0"
	read  = "R0C0->R1I0.0->R1C0"
)

// start runs a job over TCP. The function that it returns waits for the status, and gives the figures by NIC.
func start(t *testing.T, job testenv.Job) func(status int) (cells []*record.Cell, output string) {
	file := filepath.Join(t.TempDir(), "result.json")
	job.Env = append(job.Env, "TB_NIC_TRANSPORT=tcp", "HIDE_ENV=1", "TB_JSON="+file)
	running := job.Start(t)
	return func(status int) (cells []*record.Cell, output string) {
		t.Helper()
		for _, got := range running.Statuses() {
			require.Equal(t, status, got, running.Output())
		}
		result, err := record.ReadFile(file)
		require.NoError(t, err)
		for _, cell := range result.Cells {
			if cell.NICs != nil {
				cells = append(cells, cell)
			}
		}
		return cells, running.Output()
	}
}

func TestOnAnyMachine(t *testing.T) {
	for _, launcher := range []testenv.Launcher{testenv.Sockets, testenv.OpenMPI4} {
		t.Run(string(launcher), func(t *testing.T) {
			cells, output := start(t, testenv.Job{
				Launcher: launcher, Ranks: 2, Env: []string{"TB_NIC_FILTER=lo", "NUM_ITERATIONS=2", "NUM_WARMUPS=0", "BYTE_OFFSET=4"},
				Args: []string{"cmdline", "8M", "3 2 (" + write + ") (" + read + ") (R1C0->R1I0.0->R1C0)"},
			})(0)
			require.Len(t, cells, 3)
			for _, cell := range cells {
				assert.Positive(t, float64(cell.Value))
				assert.False(t, cell.Unvalidated())
			}
			assert.NotContains(t, output, "loopback")
		})
	}
}

func TestRoundTrip(t *testing.T) {
	cells, _ := start(t, testenv.Job{
		Ranks: 2, Env: []string{"TB_NIC_FILTER=lo", "NUM_ITERATIONS=2", "PNP_FLAG_BUFFER=64", "PNP_STRIDE=8"},
		Args: []string{"cmdline", "4", "1 1 (" + write + ")+50(R1C0->R1I0.0->R0C0)"},
	})(0)
	require.Len(t, cells, 1)
	latency := cells[0].Latency
	assert.Positive(t, latency.MedianNs)
	assert.GreaterOrEqual(t, latency.WorstNs, latency.MedianNs)
}

func TestOneHostIsNotCreditedToItsInterface(t *testing.T) {
	network := testenv.NewNetwork(t, 1)
	cells, output := start(t, testenv.Job{
		Ranks: 2, Wrap: func(_ int, line []string) []string { return network.On(0, line...) },
		Args: []string{"cmdline", "64K", "1 2 (" + write + ")"},
	})(0)
	assert.Contains(t, output, "goes over loopback, so its figure says nothing about tcp:eth0")
	assert.NotEmpty(t, cells[0].Doubts)
}

// TestShapedLink holds the figure to the wire: it is too high if the clock stops while data is still in a buffer.
func TestShapedLink(t *testing.T) {
	const (
		limit = "100mbit"
		gbps  = 100e6 / 8 / 1e9
	)
	network := testenv.NewNetwork(t, 2)
	network.LimitSend(0, limit)
	for name, line := range map[string]string{"write": "1 1 (" + write + ")", "read by four streams": "1 4 (" + read + ")"} {
		t.Run(name, func(t *testing.T) {
			cells, output := start(t, testenv.Job{
				Ranks: 2, Network: network, Env: []string{"NUM_WARMUPS=1", "NUM_ITERATIONS=3"}, Args: []string{"cmdline", "8M", line},
			})(0)
			// A busy machine can only slow an iteration down.
			assert.InEpsilon(t, gbps, cells[0].Samples.Max, 0.1, output)
			t.Logf("the mean is %.1f%% of the set rate", 100*cells[0].Value/gbps)
			assert.Empty(t, cells[0].Doubts)
		})
	}
}

func ip(t *testing.T, network *testenv.Network, host int, command string) {
	testenv.Run(t, exec.Command("ip", append([]string{"-n", network.Namespace(host)}, strings.Fields(command)...)...))
}

func TestAnUnreachablePeerFailsOnlyItsTransfer(t *testing.T) {
	network := testenv.NewNetwork(t, 3)
	ip(t, network, 1, "neighbour replace "+network.Address(2)+" lladdr 02:00:00:00:00:99 dev eth0")
	cells, output := start(t, testenv.Job{
		Ranks: 3, Network: network, Env: []string{"TB_TIMEOUT=3"},
		Args: []string{"--keep-going", "cmdline", "64K", "2 2 (R1C0->R1I0.0->R2C0) (R1C0->R1I0.0->R0C0)"},
	})(1)
	require.Len(t, cells, 2, output)
	assert.Contains(t, cells[0].Note, "source side of tcp:eth0 of rank 1")
	assert.Contains(t, cells[0].Note, "i/o timeout; check the route and firewall")
	assert.True(t, cells[1].Value.Known())
}

func TestAnMTUBlackHoleEndsTheRun(t *testing.T) {
	network := testenv.NewNetwork(t, 3)
	// Hosts 1 and 2 now send each other frames that the switch drops.
	for _, host := range []int{1, 2} {
		ip(t, network, host, "link set eth0 mtu 9000 gso_max_segs 1")
	}
	_, output := start(t, testenv.Job{
		Ranks: 3, Network: network, Env: []string{"TB_TIMEOUT=3"}, Args: []string{"cmdline", "1M", "1 1 (R1C0->R1I0.0->R2C0)"},
	})(1)
	assert.Contains(t, output, "nothing moved for 3s (TB_TIMEOUT)")
}
