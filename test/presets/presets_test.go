package presets

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/testenv"
)

const (
	healthcheck = eightGPUs + "HEALTHCHECK_LIMITS=testdata/limits.toml healthcheck"
	corrupt     = "FAKE_CORRUPT=1"
	// noHostMemory stands in for corrupt where no GPU copies, and buffers come from the GPU runtime.
	noHostMemory = "FAKE_FAIL=hipHostMalloc"
)

// A case is a preset, how many transfers it measures, a figure of its summary, and a fault for its last rank.
type presetCase struct {
	command
	transfers    int
	figure, path string
	// derive works the figure out from the transfers' own.
	derive func([]float64) float64
	from   func(*record.Cell) bool
	fault  string
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func mean(values []float64) float64 { return sum(values) / float64(len(values)) }

func has(texts ...string) func(*record.Cell) bool {
	return func(c *record.Cell) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(c.Path+"$", text) })
	}
}

// between selects the copies from a GPU to another that ran with so many others on their rank.
func between(together int) func(*record.Cell) bool {
	return func(c *record.Cell) bool {
		places := strings.Split(c.Path, "->")
		return strings.Count(c.Path, "G") == 3 && places[0] != places[2] && c.Together == together
	}
}

func presetCases() []presetCase {
	highest, lowest, all := slices.Max[[]float64], slices.Min[[]float64], has()
	one := func(line string) command { return command{line: eightGPUs + line} }
	two := func(line string) command { return command{line: line, ranks: 2} }
	return []presetCase{
		{one("a2a"), 56, "rtotal", "R0G3", sum, has("U3$"), corrupt},
		{two(eightGPUs + "a2a"), 112, "average", "", mean, all, corrupt},
		{one("BLOCKSIZES=256,512 UNROLLS=2,3 NUM_SUB_EXECS=1,4 a2asweep"), 8 * 56, "", "", nil, nil, corrupt},
		{one("bmasweep"), 5, "best bma x2", "R0G0", func(v []float64) float64 { return 7 * v[1] }, has("B0"), corrupt},
		{one("BLOCKSIZES=256,768 UNROLLS=1,16 gfxsweep"), 20, "best", "", highest, all, corrupt},
		{one("FAKE_ARCH=gfx1250 BLOCKSIZES=64,256 LDS_BYTES=8192,0 NUM_SUB_EXECS=2,8 tdmsweep"), 8, "best", "", highest, all, corrupt},
		{one("one2all"), 7 * 64, "best sum G0->G0->G*", "R0", sum, between(7), corrupt},
		{one("NUM_CPU_DEVICES=1 p2p"), 81 + 2*72, "bidirectional gpu-gpu", "R0", mean, between(2), corrupt},
		{one("NUM_CPU_DEVICES=1 SWEEP_MAX=4 scaling"), 4 * 9, "best", "R0G0->R0G0->R0G0", highest, has("G0$"), corrupt},
		{one("SWEEP_MAX=3 schmoo"), 3 * 6, "best remote read", "R0G0", highest, has("G1->", "N$"), corrupt},
		{one("SWEEP_EXE=GD SWEEP_MIN=2 SWEEP_TEST_LIMIT=20 sweep"), 40, "slowest", "R0", lowest, all, corrupt},
		{one("SWEEP_EXE=GD SWEEP_MIN=5 SWEEP_MAX=5 SWEEP_RAND_BYTES=1 SWEEP_TEST_LIMIT=20 rsweep"), 100, "slowest", "R0", lowest, all, corrupt},
		{one("smoketest"), 3 * (4*8 + 4*64), "", "", nil, nil, corrupt},
		{two("FAKE_GPUS=2 TEST_LIST=1-16 smoketest"), 3 * (4*4 + 4*16), "", "", nil, nil, corrupt},
		{one("rings"), 8, "sum", "", sum, all, corrupt},
		{two(eightGPUs + "STRIDE=8 RING_SIZE=2 rings"), 16, "ring minimum gfx", "R0G3", lowest, has("G3$"), corrupt},
		{two("FAKE_GPUS=4 poda2a"), 56, "stotal", "R1G3", sum, has("R1G3->R1G3->"), corrupt},
		{two("FAKE_GPUS=4 P2P_MODE=1 podp2p"), 64, "unidirectional gpu-gpu", "R0G0", mean, between(1), corrupt},
		{command{line: overTCP + "a2a_n"}, 4, "sum", "R0", sum, all, noHostMemory},
		{two(overTCP + "nicrings"), 2, "total", "R1", sum, has("R0B0$"), noHostMemory},
		{two(overTCP + "nica2a"), 2, "rtotal", "R1I0", sum, has("R1B0$"), noHostMemory},
		{command{line: overTCP + "nicp2p", ranks: 3}, 6, "minimum", "", lowest, all, noHostMemory},
	}
}

func (c presetCase) name() string {
	words := strings.Fields(c.line)
	return fmt.Sprintf("%s on %d", words[len(words)-1], max(1, c.ranks))
}

func TestPresetsMeasureAndSummarise(t *testing.T) {
	for _, c := range presetCases() {
		t.Run(c.name(), func(t *testing.T) {
			t.Parallel()
			ledger := testenv.NewLedger(t)
			// One slow GPU makes the figures differ.
			c.line = fmt.Sprintf("FAKE_SLOW_GPU=1 FAKE_LEDGER=%s %s%s 16K", ledger, briefly, c.line)
			o := c.run(t, 0)
			assertHealthyWords(t, o.output)
			assert.Empty(t, ledger.Live(t))
			require.Len(t, o.transfers(), c.transfers)
			var values []float64
			for _, cell := range o.transfers() {
				require.Positive(t, float64(cell.Value), cell.Key)
				require.False(t, cell.Unvalidated(), cell.Key)
				if c.from != nil && c.from(cell) {
					values = append(values, float64(cell.Value))
				}
			}
			if c.figure != "" {
				assert.InEpsilon(t, c.derive(values), float64(o.figure(t, c.figure, c.path)), 1e-9)
			}
		})
	}
}

func TestAPlantedFailureFailsEveryPreset(t *testing.T) {
	for _, c := range presetCases() {
		t.Run(c.name(), func(t *testing.T) {
			t.Parallel()
			c.line, c.lastRank = briefly+c.line+" 16K", c.fault
			o := c.run(t, 1)
			assert.Regexp(t, `(?m)^\[ERROR\] `, o.output)
			assert.NotRegexp(t, `PASS|passed`, o.output)
			assert.NotEmpty(t, o.End.Errors)
		})
	}
}

func TestOneGPURunsWhatItCanAndRefusesTheRest(t *testing.T) {
	for status, names := range map[int]string{
		0: "p2p scaling gfxsweep rings smoketest",
		2: "a2a a2a_n a2asweep bmasweep healthcheck nica2a nicp2p nicrings one2all poda2a podp2p schmoo tdmsweep",
	} {
		for name := range strings.FieldsSeq(names) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				o := command{line: "FAKE_POD=0 TB_NIC_FILTER=none UNROLLS=2 " + briefly + name + " 4K"}.run(t, status)
				assert.Equal(t, status == 0, len(o.transfers()) > 0)
				assert.Equal(t, status/2, strings.Count(o.output, "[ERROR]"), o.output)
			})
		}
	}
}

func TestKeepGoingMarksAPairAndMeasuresTheRest(t *testing.T) {
	t.Parallel()
	o := command{line: briefly + overTCP + "nicp2p 16K --keep-going", ranks: 3, lastRank: noHostMemory}.run(t, 1)
	assert.Regexp(t, `Rank 00 │ +tcp:lo +CPU 00 │ +N/A │ +[\d.]+ │ +FAIL │`, o.output)
	for _, cell := range o.transfers() {
		assert.Equal(t, !strings.Contains(cell.Path, "R2"), cell.Value.Known(), cell.Path)
	}
	require.Len(t, o.transfers(), 6)
	assert.False(t, o.figure(t, "minimum", "").Known())
	assert.Equal(t, 2, o.End.Errors[0].Rank)
}

func TestHealthcheck(t *testing.T) {
	t.Run("healthy", func(t *testing.T) {
		t.Parallel()
		o := command{line: healthcheck}.run(t, 0)
		assertHealthyWords(t, o.output)
		assert.Equal(t, 8, strings.Count(o.output, " ........PASS\n"))
		assert.Len(t, o.Findings, 7*8+56)
	})
	t.Run("GPUs too small to be the ones that the limits are for", func(t *testing.T) {
		t.Parallel()
		assert.NotContains(t, command{line: eightGPUs + "healthcheck"}.run(t, 2).output, "PASS")
	})
	t.Run("wrong data", func(t *testing.T) {
		t.Parallel()
		o := command{line: healthcheck, lastRank: corrupt}.run(t, 1)
		assert.Equal(t, 7, strings.Count(o.output, " ........FAIL"), "all but READ, which writes nothing")
		assert.Contains(t, o.output, "Testing all-to-all XGMI copies             ........FAIL (56 test(s))")
	})
	t.Run("a cluster with one slow GPU", func(t *testing.T) {
		t.Parallel()
		o := command{line: healthcheck, launcher: testenv.OpenMPI4, ranks: 2, lastRank: "FAKE_SLOW_GPU=3"}.run(t, 1)
		healthy, slow, _ := strings.Cut(o.output, "[Rank 1: ")
		assert.Equal(t, 8, strings.Count(healthy, "PASS"))
		assert.Regexp(t, `\[COPY\] +\.{8}FAIL \(1 test\(s\)\)\n GPU 03: Measured`, slow)
		assert.Regexp(t, `\[ERROR\] rank 1 \(\S+\): healthcheck`, slow)
		for _, finding := range o.Findings {
			slowPart := func(p record.Part) bool { return p.Rank == 1 && p.Device == "GPU 3" }
			assert.True(t, finding.Outcome == record.Pass || slices.ContainsFunc(finding.Parts, slowPart), finding.Message)
		}
	})
}

func TestEveryHostAtOnce(t *testing.T) {
	t.Parallel()
	o := command{line: briefly + "FAKE_GPUS=2 NUM_CPU_DEVICES=0 p2p 16K", ranks: 3, lastRank: "FAKE_GPUS=3 FAKE_SLOW_GPU=2"}.run(t, 0)
	assert.Equal(t, 3, strings.Count(o.output, "Averages (During UniDir)"))
	assert.Len(t, o.cells(func(c *record.Cell) bool { return c.Kind == record.OfTransfer && c.Test == 1 }), 3)
	healthy := o.figure(t, "unidirectional gpu-gpu", "R0")
	assert.InEpsilon(t, float64(healthy), float64(o.figure(t, "unidirectional gpu-gpu", "R1")), 1e-9)
	assert.Less(t, o.figure(t, "unidirectional gpu-gpu", "R2"), healthy)
}

func TestADryRunListsWhatARunMeasures(t *testing.T) {
	t.Parallel()
	const line = eightGPUs + briefly + "SWEEP_MAX=2 one2all 4K"
	dry := command{line: "dryrun " + line}.run(t, 0)
	assert.Empty(t, dry.transfers())
	assert.Contains(t, dry.output, "Total : 28 test(s), 49 transfer(s)")
	listed := dry.output
	for _, cell := range (command{line: line}).run(t, 0).transfers() {
		var found bool
		_, listed, found = strings.Cut(listed, "("+cell.Path+" 4 4096)")
		require.True(t, found, cell.Key)
	}
}
