package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/guard"
	"transferbench/internal/host"
	"transferbench/internal/testenv"
	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

func TestResultAddsUp(t *testing.T) {
	result, err := runLine(t, 3, cpusOnly, "-2 (C0 C0 C0 1 4K) (C0 C0 N 1 8K)", 0, nil)
	require.NoError(t, err)
	assert.Equal(t, 2, result.Iterations)
	assert.EqualValues(t, 3*12<<10, result.Aggregate.Bytes)
	require.Len(t, result.Executors, 3)
	for rank, e := range result.Executors {
		copied, read := result.Transfers[rank], result.Transfers[3+rank]
		assert.Equal(t, transfer.Device{Kind: transfer.CPU, Rank: rank}, e.Device)
		assert.Equal(t, []int{rank, 3 + rank}, e.Transfers)
		assert.EqualValues(t, 12<<10, e.Bytes)
		assert.InEpsilon(t, copied.GBps()+read.GBps(), e.SumGBps, 1e-9)
		assert.InEpsilon(t, (copied.SamplesNs[0]+copied.SamplesNs[1])/2, copied.MeanNs, 1e-9)
		assert.GreaterOrEqual(t, e.MeanNs, max(copied.MeanNs, read.MeanNs))
		assert.Equal(t, transfer.CheckedOnHost, copied.Validation)
		assert.Equal(t, transfer.NothingToCheck, read.Validation)
	}
}

// The fake's clocks are modelled: a sub-executor moves 25 GB/s, and a DMA engine reaches the host at 24.
func TestFiguresComeFromTheRightClocks(t *testing.T) {
	for _, singleStream := range []bool{true, false} {
		result, err := runLine(t, 1, withGPU(t), "-3 (G0 G0 G0 1 2M) (G0 G0 G0 2 2M) (G0 D0 C0 1 2M)", 0, func(test *Test) {
			test.Options.SubIterations, test.Options.SingleStream = 3, singleStream
		})
		require.NoError(t, err)
		for i, want := range []float64{25, 50, 24} {
			assert.InEpsilon(t, want, result.Transfers[i].GBps(), 0.03)
		}
		if singleStream {
			assert.InEpsilon(t, 50, result.Executors[0].GBps(), 0.03, "both transfers over the time of the slower")
		}
	}
}

func TestAWarningOfSeveralRanksIsGivenOnce(t *testing.T) {
	for line, suffix := range map[string]string{"1 600 (C0 C0 C0)": "turns", "2 600 (R0C0 R0C0 N) (R2C0 R2C0 N)": "turns (Rank 0, 2)"} {
		result, err := runLine(t, 3, cpusOnly, line, 1<<20, nil)
		require.NoError(t, err)
		require.Len(t, result.Warnings, 1)
		assert.True(t, strings.HasSuffix(result.Warnings[0], suffix), result.Warnings[0])
		assert.Len(t, result.Transfers[1].Doubts, 1)
	}
}

func TestExchangesDoNotGrowWithTheTest(t *testing.T) {
	require.NoError(t, onRanks(t, 2, withGPU(t), func(ctx context.Context, r *Runner) error {
		for _, entry := range []string{"(R0G0 R0G0 R0G1)", "(R0G0 R0G0 R1G1)", "(R0C0 R0I0.0 R1C0)"} {
			var exchanges []int
			for _, count := range []int{1, 1000} {
				before := r.group.Exchanges()
				if _, err := r.Run(ctx, testOf(r, fmt.Sprint(count, " 1 ", strings.Repeat(entry, count)), 256)); err != nil {
					return err
				}
				exchanges = append(exchanges, r.group.Exchanges()-before)
			}
			assert.Equal(t, exchanges[0], exchanges[1], entry)
		}
		return nil
	}))
}

func TestRanksMustRunTheSameTest(t *testing.T) {
	for cause, differ := range map[string]func(*Test){
		"NUM_ITERATIONS":          func(test *Test) { test.Options.Iterations++ },
		"FILL_PATTERN":            func(test *Test) { test.Options.Data.FillPattern = []byte{1, 2} },
		"the number of transfers": func(test *Test) { test.Transfers = test.Transfers[:1] },
		"transfer 2":              func(test *Test) { test.Transfers[2].Bytes += 4 },
		"": func(test *Test) {
			test.Options.GFX.CUMask, test.Options.GFX.XCCTable, test.Options.Data.ValidateSource = []int{1, 2}, []int{0}, true
		},
	} {
		err := onRanks(t, 3, cpusOnly, func(ctx context.Context, r *Runner) error {
			test := testOf(r, "1 1 (C0 C0 C0)", 4096)
			if r.group.Rank() == 1 {
				differ(&test)
			}
			_, err := r.Run(ctx, test)
			return err
		})
		if cause == "" {
			require.NoError(t, err, "these may differ")
			continue
		}
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, "rank 1")
	}
}

func TestAFailedTestLeavesTheRunnerUsable(t *testing.T) {
	require.NoError(t, onRanks(t, 3, cpusOnly, func(ctx context.Context, r *Runner) error {
		_, err := r.Run(ctx, testOf(r, "-2 (R0C0 R0C0 R0C0 1 4K) (R2C0 R2C0 R2C0 1 4000G)", 0))
		assert.ErrorContains(t, err, "rank 2")
		assert.ErrorContains(t, err, "the test needs 7.812 TiB more host memory")
		_, err = r.Run(ctx, testOf(r, "1 1 (C0 C0 C0)", 4096))
		return err
	}))
}

func TestKeepGoingMeasuresTheRest(t *testing.T) {
	config := withGPU(t)
	t.Setenv("FAKE_CORRUPT", "1")
	line := "-4 (R0C0 R0C0 R0C0 1 4K) (R0G0 R0G0 R1G0 1 4K) (R1G7 R1G0 N 1 4K) (N R1G1 R1G1 1 1000G)"
	result, err := runLine(t, 2, config, line, 0, func(test *Test) { test.KeepGoing = true })
	require.NoError(t, err)
	assert.Nil(t, result.Transfers[0].Failure)
	assert.Positive(t, result.Transfers[0].GBps())
	assert.Len(t, result.Executors, 1)
	for i, cause := range map[int]string{1: "destination 0 (R1G0): data differs", 2: "there is no GPU 7", 3: "the test needs 1000 GiB"} {
		failed := result.Transfers[i]
		require.NotNil(t, failed.Failure, cause)
		assert.Equal(t, 1, failed.Failure.Rank)
		assert.Contains(t, failed.Failure.Message, cause)
		assert.Zero(t, failed.Timing, "no figure for work that failed")
	}
}

func TestPodsShareByFabricOrByDescriptor(t *testing.T) {
	for pod, call := range map[string]string{"1": "", "0": "fetch a descriptor from its owner"} {
		config := withGPU(t)
		t.Setenv("FAKE_POD", pod)
		fetched := make(chan string, 1)
		ctx := guard.With(t.Context(), guard.New(testenv.Patience, func(call string) error {
			if strings.HasPrefix(call, "fetch") {
				fetched <- call
			}
			return nil
		}))
		failures := collective.RunAll(ctx, collective.InProcess(2), func(ctx context.Context, g *collective.Group) error {
			r, err := Open(ctx, g, config)
			if err != nil {
				return err
			}
			_, err = r.Run(ctx, testOf(r, "1 4 (R0G0 R0G0 R1G1)", 1<<16))
			return errors.Join(err, r.Close(ctx))
		})
		require.NoError(t, errors.Join(failures...))
		close(fetched)
		assert.Equal(t, call, <-fetched)
	}
}

func TestATimeLimitCountsWholeIterations(t *testing.T) {
	result, err := runLine(t, 2, cpusOnly, "1 1 (C0 C0 C0)", 1<<20, func(test *Test) {
		test.Options.Iterations, test.Options.SubIterations = -1, 50
	})
	require.NoError(t, err)
	samples := result.Aggregate.SamplesNs
	timed := 50 * result.Aggregate.MeanNs * float64(result.Iterations)
	assert.Greater(t, timed, 1e9)
	assert.LessOrEqual(t, timed-50*samples[len(samples)-1], 1e9, "it stops as soon as it is past the limit")
}

func TestSamplesStayBounded(t *testing.T) {
	a := &attempt{clock: clock{stride: 1}, Test: Test{Options: transfer.Options{SubIterations: 1}}}
	const iterations = 5*transfer.MaxSamples + 3
	for i := range iterations {
		a.commit(time.Duration(i))
	}
	assert.Equal(t, 8, a.clock.stride)
	assert.Len(t, a.clock.aggregate.samples, (iterations+7)/8)
	assert.True(t, slices.IsSorted(a.clock.aggregate.samples))
	assert.Equal(t, []float64{0, 8, 16}, a.clock.aggregate.samples[:3])
	assert.InEpsilon(t, float64(iterations)*(iterations-1)/2, a.clock.aggregate.sum, 1e-12)
}

func TestAnEndlessRunReportsAndCanBeInterrupted(t *testing.T) {
	for _, subIterations := range []int{1, 0} {
		var last *transfer.Result
		err := onRanks(t, 2, cpusOnly, func(ctx context.Context, r *Runner) error {
			r.checkpointInterval = time.Millisecond
			ctx, interrupt := context.WithCancel(ctx)
			defer interrupt()
			test, reports := testOf(r, "1 1 (C0 C0 C0)", 4096), 0
			test.Options.Iterations, test.Options.SubIterations = 0, subIterations
			test.Interim = func(interim *transfer.Result) error {
				assert.True(t, interim.Partial)
				if reports++; reports == 3 && r.group.Rank() == 1 {
					interrupt()
				}
				return nil
			}
			result, err := r.Run(ctx, test)
			if r.group.Rank() == 0 {
				last = result
			}
			return err
		})
		require.ErrorIs(t, err, context.Canceled)
		require.NotNil(t, last)
		assert.True(t, last.Partial)
		assert.GreaterOrEqual(t, last.Iterations, 3)
		assert.Equal(t, transfer.CheckedOnHost, last.Transfers[1].Validation)
	}
}

func TestAnEndlessRunCatchesCorruptionMidway(t *testing.T) {
	err := onRanks(t, 1, cpusOnly, func(ctx context.Context, r *Runner) error {
		r.checkpointInterval = time.Millisecond
		test, reports := testOf(r, "1 1 (C0 C0 C0)", 4096), 0
		test.Options.Iterations = 0
		var source []byte
		test.Pause = func(_ context.Context, pause Pause) error {
			source = host.View(pause.Buffers[0].Address, 4096)
			return nil
		}
		test.Interim = func(*transfer.Result) error {
			switch reports++; reports {
			case 3:
				source[1000] ^= 1
			case 4:
				return errors.New("the run went on")
			}
			return nil
		}
		_, err := r.Run(ctx, test)
		return err
	})
	require.ErrorContains(t, err, "data differs at byte offset 1000")
}
