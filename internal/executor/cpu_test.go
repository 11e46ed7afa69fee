package executor

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/host"
	"transferbench/internal/pattern"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// cpuRig runs executors on this machine's first NUMA node.
type cpuRig struct {
	testing.TB
	setup Setup
	pool  *host.Pool
}

func newCPURig(tb testing.TB) *cpuRig {
	cpus, err := topology.AllowedCPUs()
	require.NoError(tb, err)
	machine, err := topology.Discover(os.DirFS("/"), cpus, false)
	require.NoError(tb, err)
	options := transfer.DefaultOptions(&machine)
	r := &cpuRig{TB: tb, pool: host.NewPool(machine.Nodes, 1, true), setup: Setup{
		Device: transfer.Device{Kind: transfer.CPU}, Options: &options, Cluster: topology.Cluster{machine}, Timeout: time.Minute,
	}}
	tb.Cleanup(r.pool.Close)
	return r
}

func (r *cpuRig) buffer(bytes int64, content pattern.Pattern) uintptr {
	memory, err := host.Alloc(r.Context(), 0, r.setup.Options.Data.ByteOffset+bytes)
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, memory.Free()) })
	data := memory.Bytes()[r.setup.Options.Data.ByteOffset:]
	require.NoError(r, content.Fill(r.Context(), r.pool, 0, data))
	return host.AddressOf(data)
}

// addTransfer returns what the destinations should come to hold.
func (r *cpuRig) addTransfer(sources, destinations, threads int, bytes int64) pattern.Pattern {
	job := Job{Index: len(r.setup.Jobs), Transfer: transfer.Transfer{SubExecutors: threads, Bytes: bytes}}
	data := pattern.New(&r.setup.Options.Data, 1, job.Index)
	for i := range sources {
		job.From = append(job.From, r.buffer(bytes, data.Source(i)))
	}
	for range destinations {
		job.To = append(job.To, r.buffer(bytes, data.Sum(sources).Poison()))
	}
	r.setup.Jobs = append(r.setup.Jobs, job)
	return data.Sum(sources)
}

func (r *cpuRig) start(create func(context.Context, *Setup) (Executor, error)) (Executor, *Sample) {
	e, err := create(r.Context(), &r.setup)
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, e.Close()) })
	return e, &Sample{Jobs: make([]time.Duration, len(r.setup.Jobs)), Laps: make([][]time.Duration, len(r.setup.Jobs))}
}

func TestCPUMovesTheData(t *testing.T) {
	for _, cacheBytes := range []int64{1, 1 << 30} {
		r := newCPURig(t)
		r.setup.Host().Nodes[0].CacheBytes = cacheBytes
		r.setup.Options.Data.ByteOffset, r.setup.Options.Data.BlockBytes = 4, 12
		expected := []pattern.Pattern{
			r.addTransfer(1, 1, 2, 3<<20+4), r.addTransfer(0, 2, 3, 1000), r.addTransfer(8, 8, 2, 70_000),
			r.addTransfer(2, 0, 1, 5000), r.addTransfer(1, 1, 7, 16),
		}
		e, sample := r.start(newCPU)
		assert.Len(t, e.Tasks(), 2+3+2+1+2, "a sub-executor without a block has no thread")

		require.NoError(t, r.pool.Run(t.Context(), e.Tasks()))
		require.NoError(t, e.Collect(sample))

		for i, job := range r.setup.Jobs {
			for _, address := range job.To {
				require.NoError(t, expected[i].Check(t.Context(), r.pool, 0, host.View(address, job.Bytes), 0), "transfer %d", i)
			}
			assert.Positive(t, sample.Jobs[i])
		}
	}
}

func TestCPUTimesRunFromFirstStartToLastEnd(t *testing.T) {
	e := cpuExecutor{jobs: [][]cpuThread{{{start: 12, end: 30}, {start: 10, end: 20}}, {{start: 25, end: 70}}}}
	sample := Sample{Jobs: make([]time.Duration, 2)}
	require.NoError(t, e.Collect(&sample))
	assert.Equal(t, Sample{Executor: 60, Jobs: []time.Duration{20, 45}}, sample)
}

func TestCPUStopsWithItsContext(t *testing.T) {
	r := newCPURig(t)
	r.setup.Options.SubIterations = 1 << 60
	r.addTransfer(1, 1, 2, 4096)
	e, _ := r.start(newCPU)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, r.pool.Run(ctx, e.Tasks()), context.DeadlineExceeded)
}

// BenchmarkCPUShortestTime gives the executor's own time for a tiny copy beside that of the whole iteration.
func BenchmarkCPUShortestTime(b *testing.B) {
	for _, threads := range []int{1, 2, 4} {
		b.Run(fmt.Sprint(threads), func(b *testing.B) {
			r := newCPURig(b)
			r.addTransfer(1, 1, threads, 4096)
			e, sample := r.start(newCPU)
			var total time.Duration
			for b.Loop() {
				_ = r.pool.Run(b.Context(), e.Tasks())
				_ = e.Collect(sample)
				total += sample.Executor
			}
			b.ReportMetric(float64(total)/float64(b.N), "executor-ns/op")
		})
	}
}
