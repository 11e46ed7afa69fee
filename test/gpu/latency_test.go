package gpu

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

// brief keeps the presets of this file short on the fake, whose kernels are host threads.
const brief = "HIDE_ENV=1 NUM_ITERATIONS=2 NUM_WARMUPS=1 NUM_LAPS=5 PREWARM_MSEC=0 UNROLLS=4 BATCHSIZES=0,2 NUM_TIMESTAMPS=10 "

// latencyAndProbes has, for each preset, a line that it prints about the last of 8 GPUs and a name in its summary.
var latencyAndProbes = map[string]struct{ line, figure string }{
	"p2p_latency":     {`GPU 07 │( +\d+\.\d{3}){9} │`, "average cpu-gpu"},
	"one2all_latency": {`GPU 07 │( +\d+\.\d{3}){7} +N/A │`, "worst lap gpu-gpu"},
	"a2a_latency":     {`GPU 07 │( +\d+\.\d{3}){7} +N/A │`, "max p99 gpu-gpu"},
	"ring_latency":    {`GPU 07 │ +\d+\.\d{3}( +N/A){7} │`, "maximum gpu-gpu"},
	"hbm":             {`│ +0 +7 │( +\d+\.\d\d){3} │`, "read"},
	"empty":           {`(?m)^   2       64  256    0   7( +\d+\.\d{3}){6}$`, "launch event-timed batch 2 grid 64 block 256"},
	"wallclock":       {`(?s) 7 +AVG .*\nMaximum Delta detected: \d+\.\d\d cycles \(\d+\.\d\d usec\)\n`, "clock delta"},
}

// The tests named TestFake need its eight GPUs or its planted faults, so `make test-gpu` leaves them out.

func runBriefly(t *testing.T, variables string, args ...string) (output string, status int) {
	text, err := command(t, strings.Fields(brief+variables), append([]string{testenv.Binary(t)}, args...)...).CombinedOutput()
	var exit *exec.ExitError
	if err != nil {
		require.ErrorAs(t, err, &exit)
		status = exit.ExitCode()
	}
	return string(text), status
}

func TestFakeLatencyAndProbePresetsOnEightGPUs(t *testing.T) {
	for name, want := range latencyAndProbes {
		t.Run(name, func(t *testing.T) {
			ledger := testenv.NewLedger(t)
			machine := "FAKE_GPUS=8 NUM_CPU_DEVICES=1 FAKE_LEDGER=" + string(ledger)
			output, status := runBriefly(t, machine, name, "256K", "--json", "-")
			require.Zero(t, status, output)
			assert.Regexp(t, want.line, output)
			assert.Contains(t, output, fmt.Sprintf(`"name":%q`, want.figure))

			output, status = runBriefly(t, machine+" FAKE_FAIL=hipModuleLaunchKernel:20", name, "256K")
			assert.Equal(t, 1, status)
			assert.Regexp(t, `(?m)^\[ERROR\] .*hip\w*ModuleLaunchKernel`, output)
			assert.Empty(t, ledger.Live(t))
		})
	}
}

func TestFakeLatencyAndProbePresetsOnTwoRanks(t *testing.T) {
	variables := strings.Fields(brief + "FAKE_GPUS=2 ROCM_PATH=" + testenv.GPU(t))
	for name := range latencyAndProbes {
		t.Run(name, func(t *testing.T) {
			job := testenv.Job{Ranks: 2, Args: []string{name, "256K", "--json", "-"}, Env: variables, RankEnv: map[int][]string{1: {"GPU_INDICES=1"}}}
			ranks := job.Run(t)
			require.Equal(t, []int{0, 0}, ranks.Statuses(), ranks.Output())
			assert.Regexp(t, `"path":"[^"]*R1G1`, ranks.Output())

			job.RankEnv[1] = []string{"FAKE_FAIL=hipModuleLaunchKernel:3"}
			assert.Equal(t, []int{1, 1}, job.Run(t).Statuses())
		})
	}
}

func TestFakeProbePresetsRefuse(t *testing.T) {
	for _, test := range []struct {
		variables, name, reason string
		status                  int
	}{
		{"FAKE_GPUS=0", "hbm", "needs at least 1 GPU", 2},
		{"FAKE_GPUS=0", "empty", "needs at least 1 GPU", 2},
		{"FAKE_GPUS=0", "wallclock", "needs at least 1 GPU", 2},
		{"FAKE_GPUS=1 GPU_INDICES=0,1", "hbm", "GPU_INDICES=1: the last GPU is 0", 1},
		{"BLOCKSIZES=192", "hbm", "BLOCKSIZES=192", 1},
		{"UNROLLS=,", "hbm", "UNROLLS must not be empty", 1},
		{"FAKE_MEMORY_MIB=1", "hbm", "the test needs 4 MiB more", 1},
		{"NUM_ITERATIONS=-5", "empty", "NUM_ITERATIONS=-5", 1},
		{"NUM_ITERATIONS=0", "wallclock", "NUM_ITERATIONS=0", 1},
		{"XCC_MASK=0xFE", "wallclock", "leaves 1 of 8 XCCs", 1},
		{"FAKE_HANG=hipStreamSynchronize TB_TIMEOUT=1", "empty", "hipStreamSynchronize: abandoned", 1},
	} {
		output, status := runBriefly(t, test.variables, test.name, "1M")
		assert.Equal(t, test.status, status, output)
		assert.Contains(t, output, test.reason)
	}
}

func TestLatencyAndProbePresetsOnOneGPU(t *testing.T) {
	for name := range latencyAndProbes {
		output, status := runBriefly(t, "NUM_GPU_DEVICES=1 A2A_LOCAL=1", name, "1M")
		assert.Zero(t, status, output)
	}
}

func TestPingPongOnOneGPUTakesTime(t *testing.T) {
	output, status := runBriefly(t, "PNP_FLAG_BUFFER=1K PNP_STRIDE=129", "cmdline", "1 1 (G0->G0->G0)+300(N->G0->C0)")
	require.Zero(t, status, output)
	lap, err := strconv.ParseFloat(regexp.MustCompile(`PingPong 0 +│ *(\S+) us`).FindStringSubmatch(output)[1], 64)
	require.NoError(t, err)
	assert.Positive(t, lap)
}
