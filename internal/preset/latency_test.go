package preset

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

// playLatency runs a command line, and returns a line for each test that it asked for, and its output.
// A lap takes 1 us, and 1 more for each index of its ping and 0.1 for each of its pong. A ping that is broken fails.
func playLatency(t *testing.T, machine, line, broken string) (tests []string, output string) {
	cluster := newCluster(t, machine)
	output = execute(t, cluster, line+" HIDE_ENV=1", func(rank int) runFunc {
		return func(test coordinator.Test) (*transfer.Result, error) {
			result := &transfer.Result{}
			var entries []string
			for _, tr := range test.Transfers {
				ranked, reply := len(cluster) > 1, tr.PingPong.Reply
				entries = append(entries, fmt.Sprintf("%s+%d %s", tr.Format(ranked), tr.PingPong.Laps, reply.Format(ranked)))
				ns := float64(1000 + 1000*tr.Executor.Index + 100*reply.Executor.Index)
				r := transfer.TransferResult{
					Transfer: tr, Timing: transfer.Timing{MeanNs: ns}, Latency: &transfer.Latency{MedianNs: ns - 10, P99Ns: 2 * ns, WorstNs: 10 * ns},
				}
				if tr.Format(false) == broken {
					if !test.KeepGoing {
						return nil, errors.New("no flag")
					}
					r = transfer.TransferResult{Transfer: tr, Failure: &transfer.Failure{Message: "no flag"}}
				}
				result.Transfers = append(result.Transfers, r)
			}
			if rank == 0 {
				tests = append(tests, strings.Join(entries, ", "))
			}
			return result, nil
		}
	})
	return tests, output
}

func TestLatencyPresetsBuildTheirPingPongs(t *testing.T) {
	for _, test := range []struct {
		machine, line string
		want          []string
	}{
		{"gpus=0", "p2p_latency", []string{"N->C0->C0+1000 N->C0->C0"}},
		{"gpus=0 nodes=3 barren=1", "NUM_LAPS=5 USE_REMOTE_READ=1 CPU_MEM_TYPE=4 p2p_latency", []string{
			"N->C0->H0+5 N->C0->H0", "N->C0->H0+5 N->C2->H2", "N->C2->H2+5 N->C0->H0", "N->C2->H2+5 N->C2->H2",
		}},
		{"gpus=1 nvidia=1", "NUM_LAPS=5 p2p_latency", []string{
			"N->C0->C0+5 N->C0->C0", "N->C0->C0+5 N->G0->C0", "N->G0->C0+5 N->C0->C0", "N->G0->G0+5 N->G0->G0",
		}},
		{"gpus=3", "NUM_LAPS=5 GPU_MEM_TYPE=1 one2all_latency", []string{
			"N->G0->F1+5 N->G1->F0, N->G0->F2+5 N->G2->F0",
			"N->G1->F0+5 N->G0->F1, N->G1->F2+5 N->G2->F1",
			"N->G2->F0+5 N->G0->F2, N->G2->F1+5 N->G1->F2",
		}},
		{"gpus=8", "NUM_LAPS=5 NUM_GPU_DEVICES=2 A2A_LOCAL=1 USE_REMOTE_READ=1 a2a_latency", []string{
			"N->G0->G0+5 N->G0->G0, N->G0->G0+5 N->G1->G1, N->G1->G1+5 N->G0->G0, N->G1->G1+5 N->G1->G1",
		}},
		{"ranks=2 gpus=2 pods=0", "NUM_LAPS=5 RING_SIZE=2 STRIDE=2 ring_latency", []string{
			"N->R0G0->R1G0+5 N->R1G0->R0G0, N->R1G0->R0G0+5 N->R0G0->R1G0, N->R0G1->R1G1+5 N->R1G1->R0G1, N->R1G1->R0G1+5 N->R0G1->R1G1",
		}},
	} {
		tests, output := playLatency(t, test.machine, test.line, "")
		assert.Equal(t, test.want, tests, "%s\n%s", test.line, output)
	}
}

func TestLatencyTables(t *testing.T) {
	_, output := playLatency(t, "gpus=3 nopeer=0,0,2", "SHOW_BORDERS=0 p2p_latency", "")
	assert.Equal(t, squeezed(`
		Round-trip latency in microseconds per lap, one pair at a time [1000 laps] [MemType:default GPU]
		                   Rank 00
		        PING\PONG   CPU 00  GPU 00  GPU 01  GPU 02
		Rank 00    CPU 00    1.000   1.000   1.100   1.200
		           GPU 00    1.000   1.000   1.100     N/A
		           GPU 01    2.000   2.000   2.100   2.200
		           GPU 02    3.000     N/A   3.100   3.200
		Pairs (us)  Average  Minimum  Maximum  Max median  Max p99  Worst lap
		  Same CPU    1.000    1.000    1.000       0.990    2.000     10.000
		   CPU-GPU    1.100    1.000    1.200       1.190    2.400     12.000
		   GPU-CPU    2.000    1.000    3.000       2.990    6.000     30.000
		  Same GPU    2.100    1.000    3.200       3.190    6.400     32.000
		   GPU-GPU    2.100    1.100    3.100       3.090    6.200     31.000`), squeezed(strings.Split(output, "[WARN]")[0]))
	assert.Contains(t, output, "[WARN] Left out the ping-pong (N->G0->G2): ping: destination 0 (G2): GPU 0 has no peer access")

	_, output = playLatency(t, "gpus=2", "SHOW_BORDERS=0 SHOW_DETAILS=1 a2a_latency", "")
	assert.Contains(t, squeezed(output), squeezed(`99th percentile:
		Rank 00
		PING\PONG GPU 00 GPU 01
		Rank 00 GPU 00 N/A 2.200
		GPU 01 4.000 N/A`))
}

// squeezed drops the spaces that only align a text, and its empty lines.
func squeezed(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 0 {
			lines = append(lines, strings.Join(fields, " "))
		}
	}
	return strings.Join(lines, "\n")
}

func TestFailedPingPongSpoilsTheSlowestFigures(t *testing.T) {
	_, output := playLatency(t, "gpus=2", "a2a_latency", "N->G1->G0")
	assert.Contains(t, output, "error: no flag")
	assert.NotContains(t, output, "GPU-GPU")

	_, output = playLatency(t, "gpus=2", "--keep-going SHOW_BORDERS=0 a2a_latency", "N->G1->G0")
	assert.Contains(t, squeezed(output), "GPU 01 FAIL N/A\n")
	assert.Contains(t, squeezed(output), "GPU-GPU 1.100 FAIL FAIL FAIL FAIL FAIL\n")
	assert.Contains(t, output, "[ERROR]")
}

func TestLatencyPresetsRefuse(t *testing.T) {
	for _, test := range []struct{ machine, line, want string }{
		{"gpus=1", "a2a_latency", "unfit: this preset needs at least 2 GPU(s)"},
		{"gpus=1", "one2all_latency", "unfit: this preset needs at least 2 GPU(s)"},
		{"gpus=0", "ring_latency", "unfit: this preset needs at least 1 GPU(s)"},
		{"gpus=2 nopeer=0,0,1", "a2a_latency", "unfit: this preset cannot run here"},
		{"ranks=2 gpus=2", "ring_latency", "unfit: this preset needs all ranks in one pod"},
		{"gpus=4", "RING_SIZE=3 ring_latency", "error: RING_SIZE=3: must divide"},
		{"gpus=2", "NUM_LAPS=0 p2p_latency", "error: NUM_LAPS=0"},
	} {
		tests, output := playLatency(t, test.machine, test.line, "")
		assert.Empty(t, tests, test.line)
		assert.Contains(t, output, test.want)
	}
}
