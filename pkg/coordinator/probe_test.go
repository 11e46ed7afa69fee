package coordinator

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/pkg/transfer"
)

func smallReads() ReadProbe {
	return ReadProbe{
		Kind: transfer.GPUDefault, LeastBytes: 1_000_000, Buffers: 2, Iterations: 3,
		Shapes: []ReadShape{{Blocks: 1, Threads: 256, Unroll: 4, ElementBytes: 16}, {Blocks: 4, Threads: 512, Unroll: 1, ElementBytes: 4, NonTemporal: true}},
	}
}

func TestReadProbeTimesEachShapeOnTheRanksThatTakePart(t *testing.T) {
	const modelledGBpsPerBlock = 25
	p := smallReads()
	answers, err := onFakeGPUs(t, 2, func(ctx context.Context, r *Runner) ([]ReadTimes, error) {
		return r.ProbeReads(ctx, []int{1, NoGPU}[r.group.Rank()], p)
	})
	require.NoError(t, err)
	assert.Zero(t, answers[1])
	require.Len(t, answers[0].Shapes, 2)
	for i, shape := range p.Shapes {
		require.Len(t, answers[0].Shapes[i], 3)
		gbps := transfer.GBps(shape.Bytes(p.LeastBytes), float64(answers[0].Shapes[i][0]))
		assert.InEpsilon(t, modelledGBpsPerBlock*shape.Blocks, gbps, 0.02)
	}
	assert.EqualValues(t, 62*16384, p.Shapes[0].Bytes(p.LeastBytes))
	require.Len(t, answers[0].Doubts, 1)
	assert.Contains(t, answers[0].Doubts[0], "cache")
}

func TestLaunchProbeTimesTheWholeBatch(t *testing.T) {
	for _, attach := range []bool{false, true} {
		events := map[int]time.Duration{}
		for _, batch := range []int{0, 1, 16} {
			answers, err := onFakeGPUs(t, 1, func(ctx context.Context, r *Runner) ([]LaunchTimes, error) {
				return r.ProbeLaunches(ctx, 0, LaunchProbe{Batch: batch, Blocks: 3, Threads: 64, Warmups: 1, Passes: 2, AttachEvents: attach})
			})
			require.NoError(t, err)
			require.Len(t, answers[0].Host, 2)
			events[batch] = answers[0].Events[1]
		}
		assert.Less(t, events[0], events[1])
		assert.InEpsilon(t, 16, float64(events[16])/float64(events[1]), 0.01)
	}
}

func TestClockProbeReadsOnEveryXCC(t *testing.T) {
	for _, barrier := range []bool{false, true} {
		answers, err := onFakeGPUs(t, 1, func(ctx context.Context, r *Runner) ([][]ClockSample, error) {
			return r.ProbeClock(ctx, 1, ClockProbe{Blocks: 8, Barrier: barrier, Reads: 1000, Warmups: 1, Samples: 2})
		})
		require.NoError(t, err)
		require.Len(t, answers[0], 2)
		first, second := answers[0][0], answers[0][1]
		assert.ElementsMatch(t, []int{0, 1, 2, 3, 4, 5, 6, 7}, first.XCCs)
		assert.Greater(t, second.Ticks[0], first.Ticks[7])
		assert.Positive(t, first.ReadTicks)
	}
}

func TestFailedProbeReachesEveryRankAndLeaksNothing(t *testing.T) {
	probes := map[string]func(context.Context, *Runner, int) (any, error){
		"reads": func(ctx context.Context, r *Runner, gpu int) (any, error) {
			return r.ProbeReads(ctx, gpu, smallReads())
		},
		"launches": func(ctx context.Context, r *Runner, gpu int) (any, error) {
			return r.ProbeLaunches(ctx, gpu, LaunchProbe{Batch: 4, Blocks: 1, Threads: 64, Passes: 2})
		},
		"clock": func(ctx context.Context, r *Runner, gpu int) (any, error) {
			return r.ProbeClock(ctx, gpu, ClockProbe{Blocks: 2, Samples: 2})
		},
	}
	for name, run := range probes {
		for _, fault := range []string{"hipModuleLaunchKernel:1", "hipModuleLaunchKernel:4", "hipStreamSynchronize:3", "hipModuleGetFunction"} {
			t.Run(name+" "+fault, func(t *testing.T) {
				t.Setenv("FAKE_FAIL", fault)
				_, err := onFakeGPUs(t, 2, func(ctx context.Context, r *Runner) (any, error) { return run(ctx, r, []int{1, NoGPU}[r.group.Rank()]) })
				assert.Regexp(t, `rank 0 .*GPU 1: .*hip`, err)
			})
		}
	}
}

func TestProbesRefuseWhatCannotRun(t *testing.T) {
	tooLarge, oddElements := smallReads(), smallReads()
	tooLarge.LeastBytes, oddElements.Shapes[1].ElementBytes = 1<<40, 12
	for reason, p := range map[string]ReadProbe{"are free": tooLarge, "GFX_WORD_SIZE": oddElements, "too low": {}} {
		_, err := onFakeGPUs(t, 1, func(ctx context.Context, r *Runner) ([]ReadTimes, error) { return r.ProbeReads(ctx, 0, p) })
		assert.ErrorContains(t, err, reason)
	}
}
