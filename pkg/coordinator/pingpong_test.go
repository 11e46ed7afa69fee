package coordinator

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

// onFakeGPUs calls body on ranks with two fake GPUs each, and returns the last rank's outcome. Nothing may leak.
func onFakeGPUs[T any](t *testing.T, ranks int, body func(context.Context, *Runner) (T, error)) (T, error) {
	ledger := testenv.NewLedger(t)
	t.Setenv("FAKE_LEDGER", string(ledger))
	t.Setenv("FAKE_GPUS", "2")
	config := Config{ROCm: ROCm{Path: testenv.FakeROCm(t)}, Timeout: 5 * time.Minute}

	results := make([]T, ranks)
	failures := collective.RunAll(t.Context(), collective.InProcess(ranks), func(ctx context.Context, g *collective.Group) error {
		runner, err := Open(ctx, g, config)
		if err != nil {
			return err
		}
		results[g.Rank()], err = body(ctx, runner)
		return errors.Join(err, runner.Close(ctx))
	})
	assert.Empty(t, ledger.Live(t))
	return results[ranks-1], failures[ranks-1]
}

func playLine(t *testing.T, ranks int, text string, adjust func(*Test)) (*transfer.Result, error) {
	line, err := transfer.Parse(text)
	require.NoError(t, err)
	return onFakeGPUs(t, ranks, func(ctx context.Context, runner *Runner) (*transfer.Result, error) {
		transfers, err := line.Expand(runner.Cluster(), 4096)
		if err != nil {
			return nil, err
		}
		test := Test{Transfers: transfers, Options: transfer.DefaultOptions(&runner.Cluster()[0])}
		test.Options.Iterations, test.Options.Warmups = 2, 1
		if adjust != nil {
			adjust(&test)
		}
		return runner.Run(ctx, test)
	})
}

func assertRoundTrips(t *testing.T, measured *transfer.TransferResult) {
	t.Helper()
	require.NotNil(t, measured.Latency)
	require.Len(t, measured.SamplesNs, 2)
	assert.Positive(t, measured.MeanNs)
	assert.Zero(t, measured.Bytes)
	l := measured.Latency
	assert.True(t, slices.IsSorted([]float64{l.MedianNs, l.P99Ns, l.WorstNs}), "%+v", l)
	assert.GreaterOrEqual(t, l.WorstNs, slices.Max(measured.SamplesNs))
}

func TestPingPongBetweenEveryKindOfEnd(t *testing.T) {
	for name, test := range map[string]struct {
		ranks int
		line  string
	}{
		"CPU threads":              {1, "1 1 (N C0 C0)+9(C0 C0 H0)"},
		"two GPUs":                 {1, "1 1 (G0 G0 F1)+9(N G1 F0)"},
		"one GPU":                  {1, "1 1 (N G1 G1)+9(N G1 G1)"},
		"a CPU and a GPU":          {1, "2 1 (N C0 C0)+9(N G1 B0) (N G0 P0)+9(N C0 F0)"},
		"GPUs of two ranks":        {2, "1 1 (N R0G0 R1G1)+9(R1G1 R1G1 R0G0)"},
		"both flags on one rank":   {2, "1 1 (N R0G0 R0U0)+9(N R1G1 R0U0)"},
		"each rank within its own": {2, "1 1 (N G0 G1)+9(N G1 G0)"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := playLine(t, test.ranks, test.line, func(test *Test) {
				test.Options.PingPong.FlagBytes, test.Options.PingPong.Stride = 130, 64
				test.Options.Data.Validate, test.Options.Data.ByteOffset, test.Options.Data.ValidateSource = 1, 4, true
			})
			require.NoError(t, err)
			assert.Empty(t, result.Executors)
			require.NotEmpty(t, result.Transfers)
			for i := range result.Transfers {
				assertRoundTrips(t, &result.Transfers[i])
			}
		})
	}
}

func TestPingPongBesideACopy(t *testing.T) {
	result, err := playLine(t, 1, "-2 (N G0 G1)+9(N G1 G0) (G0 G0 G1 2 4K)", func(test *Test) { test.Options.SubIterations = 50 })
	require.NoError(t, err)
	assertRoundTrips(t, &result.Transfers[0])
	require.Len(t, result.Executors, 1)
	assert.Equal(t, []int{1}, result.Executors[0].Transfers)
	assert.Equal(t, transfer.CheckedOnDevice, result.Transfers[1].Validation)
	assert.Contains(t, result.Warnings, "NUM_SUBITERATIONS does not apply to ping-pongs, which have their laps")
}

func TestEndThatFailsToStartStopsTheOther(t *testing.T) {
	for ranks, line := range map[int]string{1: "1 1 (N G0 G1)+9(N G1 G0)", 2: "1 1 (N R0G0 R1G1)+9(N R1G1 R0G0)"} {
		t.Setenv("FAKE_FAIL", "hipModuleLaunchKernel:4") // Two launches fill the flags, and the third starts one end.
		start := time.Now()
		_, err := playLine(t, ranks, line, nil)
		require.ErrorContains(t, err, "hipModuleLaunchKernel")
		assert.Less(t, time.Since(start), 5*time.Minute)
	}
}

func TestKeepGoingMeasuresTheOtherPingPongs(t *testing.T) {
	result, err := playLine(t, 1, "2 1 (N D0 G1)+9(N G1 G0) (N G0 G1)+9(N G1 G0)", func(test *Test) { test.KeepGoing = true })
	require.NoError(t, err)
	assert.Contains(t, result.Transfers[0].Failure.Message, "ping: the DMA executor cannot wait for a flag")
	assertRoundTrips(t, &result.Transfers[1])
}

func TestLapPercentiles(t *testing.T) {
	var counts lapCounts
	counts.add([]time.Duration{9_000_001, 300, 300})
	counts.add(slices.Repeat([]time.Duration{100, 200}, 49))
	assert.EqualValues(t, 200, counts.percentile(50))
	assert.EqualValues(t, 300, counts.percentile(99))
	assert.InEpsilon(t, 9_000_001, float64(counts.percentile(100)), 0.001)
	assert.EqualValues(t, 9_000_001, counts.worst)

	for lap := range time.Duration(100_000) {
		counts.add([]time.Duration{1_000_000 + lap})
	}
	assert.Less(t, len(counts.counts), 200)
}
