package host

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"transferbench/internal/guard"
	"transferbench/pkg/topology"
)

func allowedCPUs(tb testing.TB) []int {
	cpus, err := topology.AllowedCPUs()
	require.NoError(tb, err)
	return cpus
}

func newPool(tb testing.TB, ranks int, cpusOfNodes ...[]int) *Pool {
	var nodes []topology.Node
	for _, cpus := range cpusOfNodes {
		nodes = append(nodes, topology.Node{CPUs: cpus})
	}
	pool := NewPool(nodes, ranks, true)
	tb.Cleanup(pool.Close)
	return pool
}

func repeatTask(n int, run func(context.Context) error) []Task {
	return slices.Repeat([]Task{{Run: run}}, n)
}

func nothing(context.Context) error { return nil }

func TestTasksRunAtOnceOnThreadsThatLast(t *testing.T) {
	const n = 9
	pool := newPool(t, 1, allowedCPUs(t))
	var runs sync.Map
	for range 3 {
		var meeting sync.WaitGroup
		meeting.Add(n)
		require.NoError(t, pool.Run(t.Context(), repeatTask(n, func(context.Context) error {
			runs.Store(unix.Gettid(), true)
			meeting.Done()
			meeting.Wait()
			return nil
		})))
	}
	threads := 0
	for range runs.Range {
		threads++
	}
	assert.Equal(t, n, threads)
}

func TestThreadsAreBoundToTheirNodeWhateverTheLauncherDid(t *testing.T) {
	cpus := allowedCPUs(t)
	first, last := cpus[:1], cpus[len(cpus)-1:]
	runtime.LockOSThread() // The thread ends with the test.
	require.NoError(t, bind(first))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

	seen := make([][]int, 3)
	var tasks []Task
	for i, node := range []int{1, 2, topology.Unknown} {
		tasks = append(tasks, Task{node, func(context.Context) error {
			var set unix.CPUSet
			err := unix.SchedGetaffinity(0, &set)
			seen[i] = slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return !set.IsSet(cpu) })
			return err
		}})
	}
	require.NoError(t, newPool(t, 1, first, last, nil).Run(t.Context(), tasks))

	both := slices.Compact(slices.Concat(first, last))
	assert.Equal(t, [][]int{last, both, both}, seen, "a node without CPUs borrows all")
	assert.Greater(t, runtime.GOMAXPROCS(0), 2)
}

func TestSpinningNeedsACoreEach(t *testing.T) {
	for _, test := range []struct {
		ranks         int
		nodes         []int
		gated, linger bool
	}{
		{1, []int{0, 0, 1}, true, true},
		{1, []int{0, 0, 1, 1}, true, false},
		{1, []int{0, 0, 0}, false, false},
		{2, []int{0}, true, true},
		{2, []int{0, 0}, false, false},
		{5, []int{topology.Unknown}, false, false},
	} {
		pool := newPool(t, test.ranks, []int{0, 1}, []int{2, 3})
		var tasks []Task
		for _, node := range test.nodes {
			tasks = append(tasks, Task{Node: node})
		}
		pool.assign(tasks)
		assert.Equal(t, []bool{test.gated, test.linger}, []bool{pool.round.gated, pool.round.linger}, "%+v", test)
	}
}

func TestRouseStartsThreadsThatHaveACoreButNotTheirTasks(t *testing.T) {
	pool := newPool(t, 1, slices.Repeat(allowedCPUs(t)[:1], 3))
	fail := func(context.Context) error { return errors.New("ran") }
	require.NoError(t, pool.Rouse(t.Context(), repeatTask(3, fail)))
	assert.Empty(t, pool.crew(0).workers)
	require.NoError(t, pool.Rouse(t.Context(), repeatTask(2, fail)))
	assert.Len(t, pool.crew(0).workers, 2)
}

func TestErrorsPanicsAndFaultsComeBack(t *testing.T) {
	pool, failure := newPool(t, 1, allowedCPUs(t)), errors.New("link down")
	err := pool.Run(t.Context(), []Task{
		{Run: func(context.Context) error { return failure }},
		{Run: func(context.Context) error { panic("bad index") }},
		{Run: func(context.Context) error {
			(&Mover{Sources: []uintptr{1 << 13}}).Move(0, 256)
			return nil
		}},
	})
	require.ErrorIs(t, err, failure)
	require.ErrorContains(t, err, "bad index")
	require.ErrorContains(t, err, "invalid memory address")
	assert.NoError(t, pool.Run(t.Context(), repeatTask(3, nothing)))
}

func TestNoTaskRunsUnbound(t *testing.T) {
	pool, ran := newPool(t, 1, allowedCPUs(t)), false
	tasks := repeatTask(1, func(context.Context) error { ran = true; return nil })

	require.ErrorIs(t, pool.Run(refusing(t.Context(), "sched_setaffinity", unix.EINVAL), tasks), unix.EINVAL)
	assert.False(t, ran)
	require.NoError(t, pool.Run(t.Context(), tasks))
	assert.True(t, ran)
}

func TestStuckTaskIsAbandoned(t *testing.T) {
	pool, release := newPool(t, 1, allowedCPUs(t)), make(chan struct{})
	defer close(release)
	require.NoError(t, pool.Run(t.Context(), repeatTask(1, nothing)))
	ctx := guard.With(t.Context(), guard.New(time.Millisecond, nil))

	err := pool.Run(ctx, repeatTask(1, func(ctx context.Context) error {
		return guard.From(ctx).Call("hipStreamSynchronize", func() error { <-release; return nil })
	}))

	require.ErrorIs(t, err, guard.ErrAbandoned)
	require.ErrorContains(t, err, "hipStreamSynchronize")
	assert.ErrorIs(t, pool.Run(t.Context(), repeatTask(1, nothing)), guard.ErrAbandoned)
}

func TestTooManyTasksAreRefused(t *testing.T) {
	assert.ErrorContains(t, newPool(t, 1, nil).Run(t.Context(), repeatTask(MaxThreads+1, nothing)), "the limit is 4096")
}

func TestSpreadCoversEachByteOnceAndReportsTheFirstError(t *testing.T) {
	pool := newPool(t, 1, slices.Repeat(allowedCPUs(t), 3))
	for _, bytes := range []int{4, bytesPerThread + 4, 13<<20 + 8} {
		calls := make([]atomic.Int64, (bytes+bytesPerThread-1)/bytesPerThread)
		require.NoError(t, pool.Spread(t.Context(), 0, bytes, func(start, end int) error {
			calls[start/bytesPerThread].Add(int64(end - start))
			return nil
		}))
		for i := range calls {
			assert.EqualValues(t, min(bytesPerThread, bytes-i*bytesPerThread), calls[i].Load())
		}
		require.EqualError(t, pool.Spread(t.Context(), 0, bytes, func(start, _ int) error { return fmt.Errorf("at %d", start) }), "at 0")
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, pool.Spread(ctx, 0, 1<<30, func(int, int) error { return nil }), context.Canceled)
}

func BenchmarkRun(b *testing.B) {
	for _, n := range []int{1, 2, 4, 8} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			pool, tasks := newPool(b, 1, allowedCPUs(b)), repeatTask(n, nothing)
			for b.Loop() {
				_ = pool.Run(b.Context(), tasks)
			}
		})
	}
}

// Threads that spin cannot be counted by AllocsPerRun, which gives them all one processor. With more, the runtime
// allocates for waiting goroutines now and then. What the pool allocated would be in every run, and so in the least.
func TestWarmRunAllocatesNothing(t *testing.T) {
	for _, n := range []int{1, 40} {
		pool, tasks := newPool(t, 1, allowedCPUs(t)), repeatTask(n, nothing)
		var counts []uint64
		for len(counts) < 1000 && !slices.Contains(counts, 0) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := pool.Run(t.Context(), tasks)
			runtime.ReadMemStats(&after)
			require.NoError(t, err)
			counts = append(counts, after.Mallocs-before.Mallocs)
		}
		assert.Zero(t, slices.Min(counts), "%d tasks", n)
	}
}
