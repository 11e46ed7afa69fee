package preset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"transferbench/internal/session"
	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

// observe executes a command line on hardware that passes everything, and returns the output and rank 0's tests.
func observe(t *testing.T, machine, line string) (output string, tests []coordinator.Test) {
	t.Helper()
	output = execute(t, newCluster(t, machine), line, func(rank int) runFunc {
		return func(test coordinator.Test) (*transfer.Result, error) {
			if rank == 0 {
				tests = append(tests, coordinator.Test{Transfers: test.Transfers, Options: test.Options})
			}
			return pretend(test.Transfers), nil
		}
	})
	return output, tests
}

func TestAllIsSortedAndFound(t *testing.T) {
	assert.True(t, slices.IsSortedFunc(All(), func(a, b Preset) int { return strings.Compare(a.Name, b.Name) }))
	for _, p := range All() {
		found, ok := Lookup(p.Name)
		assert.True(t, ok && found.Summary == p.Summary && p.Summary != "", p.Name)
		assert.NotEqual(t, p.program == nil, p.probe == nil, p.Name)
	}
	_, ok := Lookup("P2P")
	assert.False(t, ok)
}

func TestRefusalsComeBeforeAnyOutput(t *testing.T) {
	for _, c := range []struct{ machine, line, want string }{
		// What the machine cannot do.
		{"", "a2a", "unfit: this preset needs at least 1 GPU(s), and this host has 0"},
		{"gpus=1", "a2a", "unfit: one GPU has no peer"},
		{"gpus=2 far=0,0,1", "a2asweep", "unfit: no two GPUs are one hop apart"},
		{"gpus=2", "USE_TDM_EXEC=1 a2a", "unfit: this preset cannot run here: (U0->T0->U1): Made-up (gfx942) has no bulk mover"},
		{"gpus=2", "--keep-going USE_TDM_EXEC=1 a2a", "unfit: this preset cannot run here"},
		{"gpus=2 nvidia=1", "MEM_TYPE=2 a2a", "has no uncached GPU memory"},
		{"ranks=2 gpus=2,3", "a2a", "unfit: every rank must have as many GPUs, but rank 0 (node0) has 2 and rank 1 (node1) has 3"},
		{"gpus=2 nopeer=0,0,1", "p2p", "unfit: this preset cannot run here: (G0->G0->G1): destination 0 (G1): GPU 0 has no peer access to GPU 1"},
		{"", "CPU_MEM_TYPE=1 p2p", "unfit: this preset cannot run here: (B0->C0->B0)"},
		{"", "P2P_MODE=2 p2p", "unfit: this preset cannot run here: its variables leave nothing to measure"},
		{"", "scaling", "unfit: this preset needs at least 1 GPU(s)"},
		{"gpus=1", "schmoo", "unfit: this preset needs at least 2 GPU(s)"},
		{"gpus=1", "one2all", "unfit: this preset needs at least 2 GPU(s)"},
		{"gpus=2", "SWEEP_SRC=N SWEEP_EXE=D one2all", "unfit: this preset cannot run here"},
		{"gpus=1", "bmasweep", "unfit: one GPU has no peer"},
		{"gpus=2 nvidia=1", "bmasweep", "unfit: this preset cannot run here: (G0->B0->G1)"},
		{"", "gfxsweep", "unfit: this preset cannot run here"},
		{"gpus=1", "tdmsweep", "has no bulk mover"},
		{"", "SWEEP_MIN=2 sweep", "unfit: a test needs SWEEP_MIN=2"},
		{"gpus=8 nvidia=1", "healthcheck", "unfit: nothing was checked"},
		{"ranks=2 gpus=7,0", "healthcheck", "unfit: rank 0 (node0): nothing was checked"},
		{"", "smoketest", "unfit: this preset needs at least 1 GPU(s)"},
		{"gpus=1", "TEST_LIST=gfx smoketest 4", "unfit: every test was skipped"},
		{"ranks=2 gpus=1 pods=0,1", "smoketest", "unfit: this preset needs all ranks in one pod, and they are in 2"},
		{"ranks=2 gpus=1 cus=304,64", "smoketest", "unfit: all GPUs must be alike"},
		{"gpus=1 nvidia=1", "USE_BDMA=1 smoketest", "unfit: USE_BDMA is set"},
		{"ranks=2 gpus=1 pods=0,-1", "rings", "unfit: this preset needs all ranks in one pod, and rank 1 (node1) is in none"},
		{"gpus=2", "poda2a", "TB_FORCE_SINGLE_POD=1"},
		{"gpus=2 pods=0", "NUM_GROUPS=2 poda2a", "unfit: a group of one GPU has no peer"},
		{"gpus=2", "podp2p", "unfit: this preset needs a pod"},
		{"gpus=2", "a2a_n", "unfit: this preset needs NICs"},
		{"gpus=2", "nicrings", "unfit: this preset needs NICs"},
		{"ranks=2 gpus=2 nics=2 down=1,1", "nicrings", "unfit: the ranks must be alike, but rank 1 (node1)"},
		{"ranks=2 gpus=2 nics=2 down=1,1", "nicp2p", "unfit: mlx5_1 of rank 1 (node1) is not active"},
		{"ranks=2 gpus=2 nics=2,1", "nica2a", "unfit: every rank must have as many NICs"},
		{"nics=2", "nica2a", "unfit: there is no GPU to hold the buffers; USE_CPU_MEM=1"},
		{"gpus=1 nics=2 tcp=1", "nicp2p", "unfit: the TCP transport cannot reach GPU memory"},
		{"gpus=1 nics=1", "nicp2p", "unfit: no pair of NICs is left"},
		{"gpus=1 nics=1", "nica2a", "unfit: a group of one NIC has no peer"},

		// Bad input.
		{"gpus=2", "p2p 0", "error: a preset needs a size above 0"},
		{"gpus=2", "NUM_GPU_DEVICES=3 p2p", "error: NUM_GPU_DEVICES=3: this host has 2 GPUs"},
		{"gpus=2", "NUM_CPU_DEVICES=2 scaling", "error: NUM_CPU_DEVICES=2: this host has 1 NUMA nodes"},
		{"gpus=2", "NUM_GPU_DEVICES=0 podp2p", "error: NUM_GPU_DEVICES=0: this preset needs at least 1"},
		{"gpus=2", "P2P_MODE=3 p2p", "P2P_MODE=3: must be 0 to 2"},
		{"gpus=2", "GPU_MEM_TYPE=4 p2p", "GPU_MEM_TYPE=4: must be one of 0=default, 1=fine-grained, 2=uncached, 3=managed"},
		{"gpus=2 nics=2", "MEM_TYPE=4 nica2a", "error: MEM_TYPE=4: GPU memory must be one of"},
		{"gpus=2", "LOCAL_IDX=2 scaling", "error: LOCAL_IDX=2: the last GPU is 1"},
		{"gpus=2", "REMOTE_IDX=2 schmoo", "error: REMOTE_IDX=2: the last GPU is 1"},
		{"gpus=2", "EXE_INDEX=-1 one2all", "EXE_INDEX=-1: must be 0 or more"},
		{"gpus=2", "SWEEP_MIN=33 schmoo", "error: SWEEP_MIN=33 is above SWEEP_MAX=32"},
		{"gpus=2", "SWEEP_EXE=GC one2all", "'C' is not one of the letters GD"},
		{"gpus=2", "SWEEP_SRC=GCg rsweep", "'G' is there twice"},
		{"gpus=2", "A2A_MODE=3 a2a", "A2A_MODE=3: must be 0, 1, 2 or"},
		{"gpus=2", "A2A_MODE=0:0 a2a", "must be 0, 1, 2 or"},
		{"gpus=2", "A2A_MODE=9:1 a2a", "must be 0, 1, 2 or"},
		{"gpus=2", "A2A_MODE=: a2a", "must be 0, 1, 2 or"},
		{"gpus=2", "A2A_MODE=1,1 a2a", "must be 0, 1, 2 or"},
		{"gpus=2", "A2A_MODE=1 USE_DMA_EXEC=1 a2a", "error: the DMA executor only copies"},
		{"ranks=3 gpus=2", "NUM_RESULTS=2 a2a", "error: NUM_RESULTS=2"},
		{"gpus=2", "A2A_MODE=1:2 USE_SPRAY=1 a2asweep", "error: USE_SPRAY needs"},
		{"gpus=2", "UNROLLS=2,9 a2asweep", "error: UNROLLS: GFX_UNROLL=9: must be one of"},
		{"gpus=1", "BLOCKSIZES=, gfxsweep", "error: BLOCKSIZES must not be empty"},
		{"gpus=1", "NUM_SUB_EXECS=, gfxsweep", "error: NUM_SUB_EXECS must not be empty"},
		{"gpus=1", "GFX_TRANSFER=G0->D0->G0 gfxsweep", "error: GFX_TRANSFER: (G0->D0->G0) is not a copy by a G executor"},
		{"gpus=1", "GFX_TRANSFER=G0->G0 gfxsweep", "error: GFX_TRANSFER: "},
		{"gpus=1", "GFX_TRANSFER=G0->G0->G0␣G0->G0->G0 gfxsweep", "error: GFX_TRANSFER holds more than NUM_TRANSFERS=1"},
		{"gpus=1 bulk=1", "BLOCKSIZES=48 tdmsweep", "error: BLOCKSIZES: TDM_BLOCK_SIZE=48"},
		{"gpus=4", "RING_SIZE=3 rings", "error: RING_SIZE=3: must divide the 4 GPUs"},
		{"gpus=4 pods=0", "NUM_GROUPS=3 poda2a", "error: NUM_GROUPS=3: must divide the 4 GPUs"},
		{"gpus=4 nics=4", "NUM_PLANES=3 nica2a", "error: NUM_PLANES=3: must divide the 4 NICs"},
		{"gpus=4 nics=4", "NUM_PLANES=2 NUM_GROUPS=4 nica2a", "error: NUM_GROUPS=4: must divide the 2 NICs"},
		{"gpus=1", "TEST_LIST=99 smoketest", "item 99: must be a number or range from 1 to 16"},
		{"gpus=1", "TEST_LIST=4-2 smoketest", "item 4-2"},
		{"gpus=1", "TEST_LIST=- smoketest", "item -"},
		{"gpus=1", "SIZE_LIST=1K,big smoketest", "SIZE_LIST=1K,big"},
		{"gpus=1", "ALWAYS_VALIDATE=-1 smoketest", "error: ALWAYS_VALIDATE turns validation off"},
		{"gpus=8", "HEALTHCHECK_LIMITS=testdata/absent.toml healthcheck", "HEALTHCHECK_LIMITS=testdata/absent.toml: open"},
	} {
		t.Run(c.line, func(t *testing.T) {
			output, tests := observe(t, c.machine, "HIDE_ENV=1 "+c.line)
			assert.Contains(t, strings.ReplaceAll(output, `"`, ""), c.want)
			assert.Regexp(t, `^(unfit|error): `, output)
			assert.Empty(t, tests)
		})
	}
}

func TestSettingsShowWhatIsInEffect(t *testing.T) {
	for _, c := range []struct{ machine, line, want string }{
		{"gpus=2", "USE_SINGLE_STREAM=0 a2a", "GFX_UNROLL=2 USE_SINGLE_STREAM=1 [AllToAll Related] A2A_DIRECT=1 A2A_LOCAL=0 A2A_MODE=0 MEM_TYPE=2 " +
			"NUM_GPU_DEVICES=2 NUM_QUEUE_PAIRS=0 NUM_SUB_EXEC=8 SHOW_DETAILS=0 USE_DMA_EXEC=0 USE_TDM_EXEC=0 USE_REMOTE_READ=0"},
		{"ranks=2 gpus=2", "GFX_UNROLL=8 USE_FINE_GRAIN=0 A2A_MODE=2:1 a2a", "GFX_UNROLL=8 A2A_MODE=2:1 MEM_TYPE=0 NUM_RESULTS=1"},
		{"gpus=2 nvidia=1", "a2a", "MEM_TYPE=0"},
		{"nodes=2 gpus=3", "USE_GPU_DMA=1 p2p", "[P2P Related] CPU_MEM_TYPE=0 GPU_MEM_TYPE=0 NUM_CPU_DEVICES=2 NUM_CPU_SE=4 NUM_GPU_DEVICES=3 " +
			"NUM_GPU_SE=1 P2P_MODE=0 SHOW_ITERATIONS=0 USE_GPU_DMA=1 USE_GPU_TDM=0 USE_REMOTE_READ=0"},
		{"ranks=2 gpus=4 pods=0", "NUM_GPU_DEVICES=3 rings", "[Rings Related] NUM_SUB_EXEC=0 STRIDE=1 RING_SIZE=6"},
		{"gpus=4", "NUM_GPU_DEVICES=3 one2all", "[One-To-All Related] SWEEP_MAX=3"},
		{"gpus=2 nics=2", "NUM_QUEUE_PAIRS=4 nicp2p", "[P2P Network Related] NUM_NIC_SE=4 SRC_MEM_TYPE=2 NIC_PARALLEL_LEVEL=2"},
		{"gpus=1", "TEST_LIST=fast smoketest 1M", "ALWAYS_VALIDATE=1 NUM_ITERATIONS=2 NUM_WARMUPS=0 GFX_SE_LIST=2 SIZE_LIST=1 TEST_LIST=1,2,7,8,9,10,15,16"},
	} {
		t.Run(c.line, func(t *testing.T) {
			output, _ := observe(t, c.machine, c.line)
			rows := regexp.MustCompile(`(?m) += +(\S+) : .*$`).ReplaceAllString(output, "=$1")
			assert.Regexp(t, `(?s)\[Common\].*`+strings.ReplaceAll(regexp.QuoteMeta(c.want), " ", `\s(.*\s)?`)+`\n`, rows)
		})
	}
}

func TestNVIDIAKeepsItsKernelShape(t *testing.T) {
	want := transfer.DefaultOptions(&newCluster(t, "gpus=2 nvidia=1")[0]).GFX
	for _, line := range []string{"a2a", "poda2a", fmt.Sprintf("BLOCKSIZES=%d UNROLLS=%d gfxsweep", want.BlockSize, want.Unroll)} {
		_, tests := observe(t, "gpus=2 nvidia=1 pods=0", line)
		assert.Equal(t, want, tests[0].Options.GFX, line)
	}
}

func TestDefaultsGiveTheExpectedNumberOfTests(t *testing.T) {
	for line, want := range map[string]int{
		"a2asweep": 4 * 6 * 6, "bmasweep": 19 * 5, "gfxsweep": 4 * 5 * 5, "tdmsweep": 5 * 5 * 6, "one2all": 1<<7 - 1, "nicp2p": 7,
		"p2p": 10*10 + 10*9, "podp2p": 8*8 + 8*7/2, "scaling": 32 * 10, "schmoo": 32 * 6, "healthcheck": 4 + 3*8 + 1,
	} {
		const machine = "nodes=2 gpus=8 nics=8 pods=0 bulk=1"
		_, tests := observe(t, machine, line)
		assert.Len(t, tests, want, line)
		listing, none := observe(t, machine, "dryrun "+line)
		assert.Contains(t, listing, fmt.Sprintf("Total : %d test(s)", want))
		assert.Contains(t, listing, "\n"+transfer.FormatLine(tests[want-1].Transfers)+"\nTotal")
		assert.Empty(t, none)
	}
}

func TestUnlikeHostsTakeTurnsWhereTheirOptionsDiffer(t *testing.T) {
	output, tests := observe(t, "ranks=3 gpus=8 cus=304,64,304", "healthcheck")
	assert.Equal(t, 3*8, strings.Count(output, "PASS"))
	for _, test := range tests[:4] {
		assert.Len(t, test.Transfers, 2*8, "the two hosts that are alike")
	}
}

func TestRandomSweep(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sweep.cfg")
	sweep := func(seed int) []coordinator.Test {
		_, tests := observe(t, "gpus=2", fmt.Sprintf(
			"SWEEP_FILE=%s SWEEP_SEED=%d SWEEP_MIN=2 SWEEP_MAX=4 SWEEP_RAND_BYTES=1 SWEEP_TEST_LIMIT=200 rsweep 16", file, seed))
		return tests
	}
	other, tests := sweep(2), sweep(1)
	assert.NotEqual(t, other, tests)
	assert.Equal(t, tests, sweep(1))

	var replay string
	counts, sizes, routes := map[int]bool{}, map[int64]bool{}, map[string]bool{}
	for i, test := range tests {
		replay += fmt.Sprintf("# Test %d\n%s\n", i+1, transfer.FormatLine(test.Transfers))
		counts[len(test.Transfers)] = true
		own := map[string]bool{}
		for _, tr := range test.Transfers {
			sizes[tr.Bytes], routes[tr.Format(false)], own[tr.Format(false)] = true, true, true
		}
		assert.Len(t, own, len(test.Transfers), "no transfer twice")
	}
	assert.Equal(t, map[int]bool{2: true, 3: true, 4: true}, counts)
	assert.Equal(t, map[int64]bool{4: true, 8: true, 12: true, 16: true}, sizes)
	assert.Len(t, routes, 5*3*3)
	saved, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, replay, string(saved))
}

func TestRanksShareTheSeedAndTheTimeLimit(t *testing.T) {
	line := "SWEEP_TIME_LIMIT=1 SWEEP_FILE=" + filepath.Join(t.TempDir(), "sweep.cfg") + " rsweep"
	lines := make([][]string, 2)
	output := execute(t, newCluster(t, "ranks=2 gpus=1"), line, func(rank int) runFunc {
		return func(test coordinator.Test) (*transfer.Result, error) {
			lines[rank] = append(lines[rank], transfer.FormatLine(test.Transfers))
			time.Sleep(time.Duration(rank) * 100 * time.Millisecond)
			return pretend(test.Transfers), nil
		}
	})
	assert.Equal(t, 2, strings.Count(output, "Sweep Time limit exceeded"))
	assert.Equal(t, lines[0], lines[1])
}

func TestSweepFollowsNoLinkAndADryRunWritesNothing(t *testing.T) {
	dir := t.TempDir()
	link, target := filepath.Join(dir, "sweep.cfg"), filepath.Join(dir, "notes")
	require.NoError(t, errors.Join(os.WriteFile(target, []byte("mine"), 0o600), os.Symlink(target, link)))
	output, tests := observe(t, "", "SWEEP_FILE="+link+" sweep")
	assert.Contains(t, output, "[WARN] The sweep is not being saved")
	assert.Len(t, tests, 1)

	output, _ = observe(t, "gpus=8", "SWEEP_FILE="+target+" dryrun sweep")
	assert.Contains(t, output, "Total : more tests follow")
	text, err := os.ReadFile(target)
	require.NoError(t, err)
	assert.Equal(t, "mine", string(text))
}

func TestLimitsFileMustBeComplete(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"to_host = 50", "", "machine 1 must have every count, size and bandwidth above 0"},
		{"nominal = 45", "nominal = nan", "machine 1 must have every"},
		{"to_host = 50", "to_hosts = 50", "unknown key to_hosts in [machine.host]; did you mean to_host?"},
		{"margin = 0.97", "", "margin must be above 0"},
		{"gpus = 8", "gpus = eight", "healthcheck.toml:10: "},
		{builtInLimits, "margin = 1", "there is no [[machine]]"},
	} {
		_, err := parseLimits(strings.Replace(builtInLimits, c.old, c.new, 1))
		assert.ErrorContains(t, err, c.want)
	}
}

func TestHealthcheckLimitsAsPeopleSaveThem(t *testing.T) {
	clean, err := parseLimits(builtInLimits)
	require.NoError(t, err)
	pasted := strings.NewReplacer("\n", "\r\n", " = ", "\u00a0=\t", `"gfx942"`, "“gfx942”", "to_host", "TO_HOST").Replace(builtInLimits)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(builtInLimits)
	require.NoError(t, err)
	for _, text := range []string{"\ufeff" + strings.TrimSpace(pasted), wide} {
		got, err := parseLimits(text)
		require.NoError(t, err)
		assert.Equal(t, clean, got)
	}
}

func TestAHostThatIsStuckEndsItsSweep(t *testing.T) {
	line := "CONTINUE_ON_ERROR=1 SWEEP_TEST_LIMIT=50 SWEEP_FILE=/dev/null rsweep"
	output := execute(t, newCluster(t, ""), line, func(int) runFunc {
		return func(test coordinator.Test) (*transfer.Result, error) {
			result := pretend(test.Transfers)
			result.Transfers[0].Failure = &transfer.Failure{Message: "no answer", Stuck: true}
			return result, nil
		}
	})
	assert.Contains(t, output, "error: test 1 (C0->C0->C0): no answer")
}

// BenchmarkLargeClusters times all but the measuring, on one rank.
func BenchmarkLargeClusters(b *testing.B) {
	for _, name := range []string{"nicp2p", "nica2a", "p2p", "a2a"} {
		b.Run(name, func(b *testing.B) {
			p, _ := Lookup(name)
			runner := madeUp{newCluster(b, "ranks=64 nodes=2 gpus=8 nics=8"), func(test coordinator.Test) (*transfer.Result, error) {
				return pretend(test.Transfers), nil
			}}
			for b.Loop() {
				require.NoError(b, collective.Run(b.Context(), collective.Config{}, func(ctx context.Context, group *collective.Group) error {
					return p.Run(ctx, session.New(group, runner, session.Config{Env: assignments(""), Out: io.Discard, Err: io.Discard}))
				}))
			}
		})
	}
}
