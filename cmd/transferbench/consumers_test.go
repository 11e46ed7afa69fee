package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

// These tests read the output of configuration files as the tools built around TransferBench do.

const measures = `│\s*([\d.]+) GB/s │\s*([\d.]+) ms │\s*(\d+) bytes │`

var (
	executorRow  = regexp.MustCompile(`(?m)^\s*Executor: (?:Rank (\d+) )?(?:GPU|DMA|CPU|NIC) \d+ ` + measures + `\s*[\d.]+ GB/s \(sum\)(.*)$`)
	transferRow  = regexp.MustCompile(`(?m)^\s*Transfer \d+\s*` + measures + ` (\S+ -> \S+:\d+ -> \S+)`)
	aggregateRow = regexp.MustCompile(`(?m)^\s*Aggregate \(CPU\) ` + measures + ` Overhead -?[\d.]+ ms`)
	alarmingWord = regexp.MustCompile(`(?im)\[ERROR\]|^ERROR|abort|fatal|traceback|no such file|test fail |test error `)
)

func runHealthy(t *testing.T, env []string, args ...string) string {
	t.Helper()
	env = append(env, "ROCM_PATH="+testenv.FakeROCm(t), "FAKE_GPUS=2")
	p := testenv.Start(t, env, append([]string{testenv.Binary(t)}, args...))
	require.Zero(t, p.Status(), p.Output())
	assert.NotRegexp(t, alarmingWord, p.Output())
	return p.Output()
}

func number(t *testing.T, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return value
}

func TestExampleFileAsAcceptanceSuitesReadIt(t *testing.T) {
	output := runHealthy(t, []string{"NUM_ITERATIONS=2"}, filepath.Join(testenv.Root(t), "examples", "example.cfg"), "1M")
	tests := regexp.MustCompile(`(?m)^Test \d+:$`).Split(output, -1)[1:]
	require.Len(t, tests, 6)
	for i, paths := range [][]string{
		{"G0 -> G0:4 -> G1"}, {"G0 -> D0:1 -> G1"}, {"G0 -> G0:4 -> G1", "G1 -> G1:8 -> G0"},
		{"N -> G0:32 -> G0"}, {"C0 -> C0:4 -> N"}, {"G0 -> G0:16 -> G0G1"},
	} {
		assert.Contains(t, output, "\nTest "+strconv.Itoa(i+1)+":\n")
		assert.Len(t, aggregateRow.FindAllString(tests[i], -1), 1)
		executors, transfers := executorRow.FindAllStringSubmatch(tests[i], -1), transferRow.FindAllStringSubmatch(tests[i], -1)
		require.Len(t, executors, len(paths))
		require.Len(t, transfers, len(paths))
		for j, path := range paths {
			assert.Equal(t, path, transfers[j][4])
			gbps, ms, bytes := number(t, transfers[j][1]), number(t, transfers[j][2]), number(t, transfers[j][3])
			assert.InDelta(t, ms, bytes/gbps/1e6, 0.0005+ms*0.0005/gbps+1e-5, "bandwidth is bytes over time, in units of 10^9")
			words := strings.Fields(executors[j][0])
			assert.Equal(t, []string{transfers[j][1], "GB/s", "(sum)"}, words[len(words)-3:])
		}
	}
}

func TestGeneratedFileAsARooflineScriptRunsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "roofline.cfg")
	eight := strings.Repeat("G0", 8)
	require.NoError(t, os.WriteFile(path, []byte("-1 "+eight+" G0 G1 4 8192\n-1 (G0 G0 "+eight+" 2 4096)\n"), 0o644))
	output := runHealthy(t, []string{"ALWAYS_VALIDATE=-1", "HIDE_ENV=1", "USE_HIP_EVENTS=1", "OUTPUT_TO_CSV=0", "SIZE_LIST=1K,16M", "USE_FINE_GRAIN=1"}, path, "16")
	assert.Len(t, regexp.MustCompile(`(?m)^Test \d+:`).FindAllString(output, -1), 2)
	transfers := transferRow.FindAllStringSubmatch(output, -1)
	require.Len(t, transfers, 2)
	assert.Regexp(t, `^\d+\.\d{3}$`, transfers[0][1])
	assert.Equal(t, []string{"8192", eight + " -> G0:4 -> G1"}, transfers[0][3:])
	assert.NotContains(t, output, "[WARN]")
}

func TestSeveralRanksAsClusterSuitesReadThem(t *testing.T) {
	run := testenv.Job{
		Ranks: 2, Args: []string{filepath.Join(testenv.Root(t), "examples", "two-ranks.cfg"), "64K"},
		Env: []string{"TB_SINGLE_LOG=0", "TB_NIC_TRANSPORT=tcp", "TB_NIC_FILTER=^tcp:lo$", "NIC_TRAFFIC_CLASS=96", "IB_PORT_NUMBER=1"},
	}.Run(t)
	require.Equal(t, []int{0, 0}, run.Statuses(), run.Output())
	for _, rank := range run.Processes {
		output := rank.Output()
		assert.NotRegexp(t, alarmingWord, output)
		executors := executorRow.FindAllStringSubmatch(output, -1)
		require.Len(t, executors, 4, output)
		assert.Equal(t, "1", executors[3][1])
		assert.Regexp(t, `^ \[[^ .]+\]\s*$`, executors[3][5])
		assert.Equal(t, "R0C0 -> R0I0.0:2 -> R1C0", transferRow.FindStringSubmatch(output)[4])
	}
}

func TestNICTableAsDiscoveryScriptsReadIt(t *testing.T) {
	output := runHealthy(t, []string{"TB_NIC_TRANSPORT=tcp", "TB_NIC_FILTER=tcp:lo"})
	assert.Regexp(t, `(?m)^ NIC \| Device Name \| Active \| PCIe Bus ID +\| NUMA \| Closest GPU\(s\) \|.*\n[-+]+\n 0 +\| tcp:lo +\| Yes +\|[^|]*\| -?\d+ +\| [\d,]* +\|`, output)
}

func TestAQuarterOfAMillionTestsAreCheckedAndThenStreamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "long.cfg")
	tests := strings.Repeat("-1 (C0C0->C0->C0 1 4096)\n", 250_000)
	line := []string{testenv.Binary(t), path, "16"}

	require.NoError(t, os.WriteFile(path, []byte(tests+"1 1 (C0->C0->C999)\n"), 0o644))
	p := testenv.Start(t, nil, line)
	assert.Equal(t, 1, p.Status())
	assert.Contains(t, p.Output(), "long.cfg:250001:6: ")
	assert.NotContains(t, p.Output(), "Test 1:")

	require.NoError(t, os.WriteFile(path, []byte(tests), 0o644))
	var command *exec.Cmd
	p = testenv.Start(t, nil, line, func(c *exec.Cmd) { command = c })
	p.Await("\nTest 100:\n")
	p.Signal(syscall.SIGINT)
	assert.Equal(t, statusSignal+int(syscall.SIGINT), p.Status())
	assert.Less(t, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss, int64(200<<10), "KiB")
}
