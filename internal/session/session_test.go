package session

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// fakeRunner is a machine of two NVIDIA GPUs whose speed depends on the number of sub-executors alone.
type fakeRunner struct {
	ranks int
	gbps  func(subExecutors int) float64
	tests []coordinator.Test
}

func (r *fakeRunner) Cluster() topology.Cluster {
	can := topology.Features{MemoryKinds: "G"}
	host := topology.Host{Runtime: topology.Runtime{Vendor: topology.NVIDIA}, GPUs: []topology.GPU{{CUs: 40, Can: can}, {CUs: 12, Can: can}}}
	return slices.Repeat(topology.Cluster{host}, max(r.ranks, 1))
}

func (r *fakeRunner) Run(_ context.Context, test coordinator.Test) (*transfer.Result, error) {
	r.tests = append(r.tests, test)
	first := test.Transfers[0]
	timing := transfer.Timing{Bytes: first.Bytes, MeanNs: 1000}
	if r.gbps != nil {
		timing.MeanNs = float64(first.Bytes) / r.gbps(first.SubExecutors)
	}
	return &transfer.Result{
		Transfers: []transfer.TransferResult{{Transfer: first, Timing: timing}},
		Executors: []transfer.ExecutorResult{{Device: first.Executor.Device, Timing: timing, Transfers: []int{0}}},
		Aggregate: timing,
	}, nil
}

func environment(assignments ...string) settings.Lookup {
	return func(name string) (string, bool) {
		for _, assignment := range assignments {
			if value, ok := strings.CutPrefix(assignment, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}
}

// drive runs a body on one rank, and returns what it printed.
func drive(t testing.TB, runner Runner, env settings.Lookup, body func(context.Context, *Session) error) (string, error) {
	t.Helper()
	var text strings.Builder
	err := collective.Run(t.Context(), collective.Config{}, func(ctx context.Context, group *collective.Group) error {
		s := New(group, runner, Config{Env: env, Out: &text, Err: io.Discard})
		if err := body(ctx, s); err != nil {
			return err
		}
		return s.Flush(ctx)
	})
	return text.String(), err
}

func runLines(t *testing.T, runner Runner, text string, bytes int64, env ...string) (string, error) {
	t.Helper()
	return drive(t, runner, environment(env...), func(ctx context.Context, s *Session) error {
		s.Bytes = bytes
		require.NoError(t, s.Read(ctx))
		job := Line(text)
		if _, err := job.Prepare(ctx, s); err != nil {
			return err
		}
		return job.Run(ctx, s)
	})
}

func TestSweepSizes(t *testing.T) {
	for s, want := range map[sweep][]int64{
		{10, 11, 2}:   {1024, 1536, 2048, 3072},
		{20, 20, 4}:   {1048576, 1310720, 1572864, 1835008},
		{10, 10, 3}:   {1024, 1364, 1704},
		{2, 4, 10000}: {4, 8, 12, 16, 20, 24, 28},
	} {
		assert.Equal(t, want, slices.Collect(s.sizes()), "%v", s)
	}
	standard := slices.Collect(NewGeneral().sweep.sizes())
	assert.Equal(t, []int64{20, 1024, 512 << 20}, []int64{int64(len(standard)), standard[0], standard[19]})
}

func TestEachLineGoesThroughAllSizes(t *testing.T) {
	runner := &fakeRunner{}
	text, err := runLines(t, runner, "1 1 G0 G0 G0\n-1 G0 G0 G0 1 64\n-2 G1 G1 G1 1 0 G0 G0 G0 1 8", 0, "SWEEP_MAX_POW2=11")
	require.NoError(t, err)
	var sizes []int64
	for _, test := range runner.tests {
		for _, tr := range test.Transfers {
			sizes = append(sizes, tr.Bytes)
		}
	}
	assert.Equal(t, []int64{1024, 2048, 64, 1024, 8, 2048, 8}, sizes)
	assert.Contains(t, text, "\nTest 5:\n")
}

func TestAnEmptySweepMattersOnlyToASweep(t *testing.T) {
	_, err := runLines(t, &fakeRunner{}, "1 1 G0 G0 G0", 4096, "SWEEP_MIN_POW2=30")
	require.NoError(t, err)
	_, err = runLines(t, &fakeRunner{}, "1 1 G0 G0 G0", 0, "SWEEP_MIN_POW2=30")
	assert.ErrorContains(t, err, "SWEEP_MIN_POW2=30 is above SWEEP_MAX_POW2=29")
}

func TestSearchPrintsTheSmallestBestCount(t *testing.T) {
	runner := &fakeRunner{gbps: func(subExecutors int) float64 { return float64(min(subExecutors, 4)) }}
	text, err := runLines(t, runner, "3 0 (G1 G1 G1) (G1 G1 G1) (G0 G0 G0)", 4096, "MIN_VAR_SUBEXEC=2")
	require.NoError(t, err)
	var counts []int
	for _, test := range runner.tests {
		counts = append(counts, test.Transfers[2].SubExecutors)
	}
	assert.Equal(t, []int{2, 3, 4, 5, 6}, counts, "two transfers share the 12 CUs of GPU 1")
	assert.Equal(t, 1, strings.Count(text, "\nTest "))
	assert.Contains(t, text, "G1 -> G1:4 -> G1")

	_, err = runLines(t, runner, "1 0 (G1 G1 G1)", 4096, "MIN_VAR_SUBEXEC=13")
	assert.ErrorContains(t, err, "cmdline:1: there is nothing to search")
}

func TestAMissingDeviceOnTheLastLineStopsTheFirst(t *testing.T) {
	runner := &fakeRunner{}
	_, err := runLines(t, runner, "1 1 G0 G0 G0\n\n2 1 (G0 G0 G0) (G0 G0 G9)", 4096)
	require.ErrorContains(t, err, "cmdline:3:17: transfer 1 (G0->G0->G9)")
	assert.Empty(t, runner.tests)
}

func TestAFileThatShrinksDuringTheRunIsNoSuccess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "long.cfg")
	const line = "1 1 G0 G0 G0\n"
	require.NoError(t, os.WriteFile(path, []byte(line+strings.Repeat("\n", 1<<16)+line), 0o644))
	runner := &fakeRunner{gbps: func(int) float64 {
		require.NoError(t, os.Truncate(path, 0))
		return 1
	}}
	_, err := drive(t, runner, environment(), func(ctx context.Context, s *Session) error {
		job := File(path, nil)
		_, err := job.Prepare(ctx, s)
		require.NoError(t, err)
		return job.Run(ctx, s)
	})
	assert.ErrorContains(t, err, "long.cfg changed during the run")
}

func TestDefaultsThenPresetThenVariables(t *testing.T) {
	type shape struct{ unroll, blockSize int }
	for _, c := range []struct {
		preset shape
		env    []string
		want   shape
	}{
		{preset: shape{unroll: 2}, want: shape{2, 1024}},
		{preset: shape{unroll: 2}, env: []string{"GFX_UNROLL=32"}, want: shape{32, 256}},
		{preset: shape{unroll: 16}, want: shape{16, 256}},
		{preset: shape{2, 512}, env: []string{"GFX_UNROLL=32"}, want: shape{32, 512}},
		{preset: shape{2, 512}, env: []string{"GFX_UNROLL=32", "GFX_BLOCK_SIZE=1024"}, want: shape{32, 1024}},
	} {
		_, err := drive(t, &fakeRunner{}, environment(c.env...), func(ctx context.Context, s *Session) error {
			require.NoError(t, s.Read(ctx))
			if s.Options.GFX.Unroll = c.preset.unroll; c.preset.blockSize != 0 {
				s.Options.GFX.BlockSize = c.preset.blockSize
			}
			err := s.Read(ctx)
			assert.Equal(t, c.want, shape{s.Options.GFX.Unroll, s.Options.GFX.BlockSize}, "%+v", c)
			return err
		})
		require.NoError(t, err)
	}
}

func TestBothBlocksOfSettingsAreEchoed(t *testing.T) {
	configure := func(ctx context.Context, s *Session) error {
		gpus := 8
		own := settings.Int("NUM_GPUS", &gpus, settings.AtLeast(1), "").Echo("Using %v GPUs")
		require.NoError(t, s.Read(ctx, own))
		s.EchoCommon()
		return s.Echo(ctx, "Mine", own)
	}
	text, err := drive(t, &fakeRunner{}, environment("NUM_GPUS=2"), configure)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)^\[Common\].*\nGPU_MAX_HW_QUEUES [^\n]*\nMIN_VAR_SUBEXEC [^\n]*\nMAX_VAR_SUBEXEC .*\n\n`+
		`\[Mine\]\nNUM_GPUS             =            2 : Using 2 GPUs\n\n$`, text)

	text, err = drive(t, &fakeRunner{}, environment("OUTPUT_TO_CSV=1"), configure)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)^EnvVar,Value,Description,.*\n\nNUM_GPUS            ,           8,Using 8 GPUs\n\n$`, text)

	text, err = drive(t, &fakeRunner{}, environment("HIDE_ENV=1"), configure)
	require.NoError(t, err)
	assert.Empty(t, text)
}

func TestRanksMustAgreeExceptOnTheirOwnVariables(t *testing.T) {
	for assignment, want := range map[string]string{
		"NUM_ITERATIONS=5": `NUM_ITERATIONS is "5" here but "10" on rank 0`, "SAMPLING_FACTOR=2": "SAMPLING_FACTOR", "GFX_UNROLL=nine": "GFX_UNROLL=nine",
		"NUM_ITERATIONS=0xA": "", "CU_MASK=1-3": "", "XCC_PREF_TABLE=0": "", "HIDE_ENV=1": "",
	} {
		errs := collective.RunAll(t.Context(), collective.InProcess(3), func(ctx context.Context, group *collective.Group) error {
			env := environment()
			if group.Rank() == 2 {
				env = environment(assignment)
			}
			return New(group, &fakeRunner{ranks: 3}, Config{Env: env, Out: io.Discard}).Read(ctx)
		})
		for _, err := range errs {
			if want == "" {
				require.NoError(t, err, assignment)
				continue
			}
			require.ErrorContains(t, err, "rank 2")
			require.ErrorContains(t, err, want)
		}
	}
}

// BenchmarkCheckFile is what comes before the first result of a long file.
func BenchmarkCheckFile(b *testing.B) {
	const lines = 10_000
	tests := &suite{text: strings.NewReader(strings.Repeat("-2 (G0G0->G0->G0 8 4096) (G1->G1->G1 4 1M)\n", lines))}
	_, err := drive(b, &fakeRunner{}, environment(), func(ctx context.Context, s *Session) error {
		for b.Loop() {
			_, err := tests.parse(ctx, s)
			require.NoError(b, err)
			require.NoError(b, tests.check(ctx, s))
		}
		return nil
	})
	require.NoError(b, err)
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/line")
}
