package presets

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests start the presets as other tools start TransferBench, and read the output as they read it.
// Only sizes and iterations are cut down, to suit the fake ROCm.

const number = `\d+\.\d+`

// assertHealthyWords looks for what makes AMD's Cluster Validation Suite fail a run that exited with 0.
func assertHealthyWords(t *testing.T, output string) {
	t.Helper()
	assert.NotRegexp(t, `(?m)\[ERROR\]|^ERROR`, output)
	assert.NotRegexp(t, `(?i)abort|fatal|traceback|no such file|test fail |test error `, output)
}

func healthy(t *testing.T, c command) outcome {
	t.Helper()
	t.Parallel()
	o := c.run(t, 0)
	assertHealthyWords(t, o.output)
	return o
}

// lines returns the groups of each line that matches, and requires a number of such lines.
func lines(t *testing.T, output, pattern string, count int) [][]string {
	t.Helper()
	matches := regexp.MustCompile(`(?m)`+pattern).FindAllStringSubmatch(output, -1)
	require.Len(t, matches, count, "%s in\n%s", pattern, output)
	return matches
}

func (o outcome) assertFigure(t *testing.T, text, name, path string) {
	t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	assert.InDelta(t, float64(o.figure(t, name, path)), value, 0.0051, name)
}

func TestA2AIsReadByItsTotals(t *testing.T) {
	o := healthy(t, command{line: eightGPUs + briefly + "FAKE_SLOW_GPU=3 a2a 16K"})
	totals := strings.Fields(lines(t, o.output, `RTotal +│((?: +`+number+`){8}) │`, 1)[0][1])
	for gpu, total := range totals {
		o.assertFigure(t, total, "rtotal", "R0G"+strconv.Itoa(gpu))
	}
	o.assertFigure(t, strings.Fields(lines(t, o.output, `^Average +bandwidth \(GPU Timed\):.*`, 1)[0][0])[4], "average", "")
	o.assertFigure(t, lines(t, o.output, `^Aggregate bandwidth \(GPU Timed\): +(`+number+`)`, 1)[0][1], "sum", "")
}

func TestA2ATakesAnOldVariableAndASpareArgument(t *testing.T) {
	o := healthy(t, command{line: "FAKE_GPUS=2 " + briefly + "USE_FINE_GRAIN=1 GFX_UNROLL=2 a2a 64M 8"})
	assert.Contains(t, o.output, "[67108864 bytes per Transfer] [GFX:8] [1 Read(s) 1 Write(s)] [MemType:uncached GPU]")
	assert.Contains(t, o.output, "[WARN]")
}

func TestP2PIsReadByItsAverages(t *testing.T) {
	o := healthy(t, command{line: "FAKE_GPUS=3 NUM_CPU_SE=1 " + briefly + "p2p 16K"})
	// With one NUMA node there is no pair of CPUs, and TransferBench prints N/A too.
	averages := lines(t, o.output, `^Averages \(During (UniDir| BiDir)\): +(?:N/A|`+number+`)(?: +`+number+`){2} +(`+number+`)$`, 2)
	assert.Equal(t, []string{"UniDir", " BiDir"}, []string{averages[0][1], averages[1][1]})
	o.assertFigure(t, averages[0][2], "unidirectional gpu-gpu", "R0")
	o.assertFigure(t, averages[1][2], "bidirectional gpu-gpu", "R0")
	all := strings.Split(strings.TrimSuffix(o.output, "\n"), "\n")
	assert.Contains(t, all[len(all)-5:], averages[1][0], "one script keeps only the last five lines")
}

func TestScalingIsReadByItsBestRow(t *testing.T) {
	o := healthy(t, command{line: "FAKE_GPUS=2 NUM_CPU_DEVICES=1 " + briefly + "GFX_TEMPORAL=3 GFX_UNROLL=32 scaling 16K"})
	best := lines(t, o.output, `^ *Best`+strings.Repeat(` +(`+number+`)\( *\d+\)`, 3)+`$`, 1)[0]
	o.assertFigure(t, best[1], "best", "R0G0->R0G0->R0C0")
	o.assertFigure(t, best[2], "best", "R0G0->R0G0->R0G0")
}

func TestSchmooIsReadByItsRowFor32(t *testing.T) {
	o := healthy(t, command{line: "FAKE_GPUS=2 " + briefly + "GFX_UNROLL=32 SWEEP_MIN=32 schmoo 64K"})
	row := strings.Fields(lines(t, o.output, `^ +32((?: +`+number+`){6}) *$`, 1)[0][1])
	for i, name := range []string{"local read", "local write", "local copy", "remote read", "remote write", "remote copy"} {
		o.assertFigure(t, row[i], "best "+name, "R0G0")
	}
}

func TestSmoketestIsReadByItsMarks(t *testing.T) {
	o := healthy(t, command{ranks: 2, line: "FAKE_GPUS=1 SIZE_LIST=1K,1M NUM_ITERATIONS=2 NUM_WARMUPS=0 ALWAYS_VALIDATE=1 RUN_PARALLEL=1 " +
		"USE_BDMA=0 USE_REMOTE_READ=1 BLOCK_BYTES=256 FORCE_SINGLE_POD=1 smoketest"})
	lines(t, o.output, `^Running tests on 2 GPUs total across 2 rank\(s\)$`, 1)
	lines(t, o.output, `^\| .* \| ALL \|  \d\d  \| \*\*  \|  \d\d  \| \*\*  \| \.\*  \|$`, 4)
	lines(t, o.output, `^\| .* \| ALL \|  \d\d  \| \.\.  \|  \d\d  \| \.\.  \| \.\.  \|$`, 4)
	lines(t, o.output, `^All tests passed$`, 1)
	assert.NotRegexp(t, `(?i)failed|failure`, o.output)
}

func TestSmoketestTellsAFailureFromAnUnmetPrecondition(t *testing.T) {
	t.Parallel()
	o := command{line: "FAKE_GPUS=2 TEST_LIST=3 FAKE_CORRUPT=1 smoketest 4K"}.run(t, 1)
	lines(t, o.output, `\|  03  \|  F  \|`, 1)
	command{line: "FAKE_GPUS=2 smoketest 4K", ranks: 2, lastRank: "FAKE_POD=2"}.run(t, 2)
}

func TestPodA2AIsReadByItsRows(t *testing.T) {
	o := healthy(t, command{line: "FAKE_GPUS=2 " + briefly + "poda2a 16K", ranks: 2})
	lines(t, o.output, `#Ranks:2\b`, 1)
	lines(t, o.output, `^│ *(?:Rank \d+)? *│ *GPU \d+ *│`, 4)
	o.assertFigure(t, lines(t, o.output, `RTotal.*│ +(`+number+`) │ +`+number+` │$`, 1)[0][1], "sum", "")
}

func TestPodP2PIsReadAsARowForEachLink(t *testing.T) {
	const variables = "FAKE_GPUS=2 PARALLEL_LVL=1 P2P_MODE=1 OUTPUT_FORMAT=0 "
	o := healthy(t, command{line: variables + briefly + "podp2p 16K", ranks: 2})
	lines(t, o.output, `Rank \d+ +GPU \d+ *│ *Rank \d+ +GPU \d+ *│ *(?:`+number+`|N/A) *│$`, 16)
	dry := command{line: variables + "dryrun podp2p 1G", ranks: 2}.run(t, 0)
	lines(t, dry.output, `^-\d (\(\S+ 64 1073741824\))+$`, 12)
}

// Published limits assume TransferBench's sizes, kinds of memory and numbers of sub-executors.
func TestDefaultsAreThoseThatLimitsAssume(t *testing.T) {
	for name, want := range map[string]string{
		"a2a":         "# Test 1\n-56 (R0U0->R0G0->R0U1 8 268435456)",
		"a2asweep":    "# Test 1 GFX_UNROLL=1\n-56 (R0U0->R0G0->R0U1 4 268435456)",
		"p2p":         "\n-2 (R0G0->R0G0->R0G1 64 268435456)(R0G1->R0G1->R0G0 64 268435456)\n",
		"poda2a":      "# Test 1\n-56 (R0G0->R0G0->R0G1 8 268435456)",
		"healthcheck": "NUM_ITERATIONS=1000 NUM_WARMUPS=50 GFX_BLOCK_SIZE=448 GFX_TEMPORAL=3 GFX_UNROLL=8\n-8 (R0G0->R0G0->N 64 1073741824)",
		"smoketest":   "\n-8 (R0C0->R0D0->R0G0 1 16777216)",
	} {
		t.Run(name, func(t *testing.T) {
			assert.Contains(t, healthy(t, command{line: eightGPUs + "FAKE_MEMORY_MIB=196608 dryrun " + name}).output, want)
		})
	}
}
