// Package faults fails every fallible call of a run, in turn. The calls are recorded, not listed,
// so a new one joins the matrix by going through its guard.
package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/guard"
	"transferbench/internal/session"
	"transferbench/internal/testenv"
	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/nic"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

const ranks = 3

// everyExecutor gives each rank every local executor, and has each lend memory and send over TCP to the next.
const everyExecutor = "12 1 (C0 C0 C0) (G0 G0 C0) (C0 D0 G0) (G1 D1.2 G0) (G0 B0 G0) (G0 T0 G0) " +
	"(R0G0 R0G0 R1G0) (R1G0 R1G0 R2G0) (R2G0 R2G0 R0G0) (R0C0 R0I0.0 R1C0) (R1C0 R1I0.0 R2C0) (R2C0 R2I0.0 R0C0)"

// call is the nth call of a name on a rank, from 1.
type call struct {
	rank int
	name string
	nth  int
}

// run is one job in which some calls fail.
type run struct {
	faults []call
	panics bool

	mu    sync.Mutex
	calls map[call]int // the count of each name, at nth 0
	// opened is the count when the rank had discovered its machine.
	opened map[call]int
	fired  int
}

func (r *run) intercept(rank int, name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[call{rank, name, 0}]++
	if !slices.Contains(r.faults, call{rank, name, r.calls[call{rank, name, 0}]}) {
		return nil
	}
	if r.fired++; r.panics {
		panic("planted")
	}
	return errors.New("planted")
}

// output is a rank's standard output, which can fail like any other call.
type output struct {
	*run
	rank int
}

func (o output) Write(text []byte) (int, error) { return len(text), o.intercept(o.rank, "write") }

// play returns the error of each rank.
func (r *run) play(t *testing.T, rocm string) []error {
	r.calls, r.opened = map[call]int{}, map[call]int{}
	line, err := transfer.Parse(everyExecutor)
	require.NoError(t, err)
	config := coordinator.Config{ROCm: coordinator.ROCm{Path: rocm}, NIC: nic.Config{Transport: topology.TCP, Filter: "tcp:lo"}}
	return collective.RunAll(t.Context(), collective.InProcess(ranks), func(ctx context.Context, g *collective.Group) error {
		ctx = guard.With(ctx, guard.New(testenv.Patience, func(name string) error { return r.intercept(g.Rank(), name) }))
		runner, err := coordinator.Open(ctx, g, config)
		if err != nil {
			return err
		}
		r.noteOpened(g.Rank())
		s := session.New(g, runner, session.Config{Env: func(string) (string, bool) { return "", false }, Out: output{r, g.Rank()}, Err: io.Discard})
		return cmp.Or(measure(ctx, s, &line), runner.Close(ctx))
	})
}

func (r *run) noteOpened(rank int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c, count := range r.calls {
		if c.rank == rank {
			r.opened[c] = count
		}
	}
}

func measure(ctx context.Context, s *session.Session, line *transfer.Line) error {
	transfers, err := line.Expand(s.Cluster, 1024)
	if err != nil {
		return err
	}
	test := coordinator.Test{Transfers: transfers, Options: s.Options}
	test.Options.Warmups, test.Options.Iterations = 0, 1
	test.Options.GFX.BlockSize, test.Options.TDM.BlockSize = 64, 32
	result, err := s.Run(ctx, test)
	if err != nil {
		return err
	}
	s.PrintResult(result)
	return s.Flush(ctx)
}

// matrix has the calls of a healthy run.
type matrix struct {
	*testing.T
	rocm    string
	healthy run
	all     []call
	// files and goroutines are what the process has between runs.
	files, goroutines int
}

func record(t *testing.T, pod string) *matrix {
	t.Setenv("FAKE_GPUS", "2")
	t.Setenv("FAKE_ARCH", "gfx1250")
	t.Setenv("FAKE_POD", pod)
	m := &matrix{T: t, rocm: testenv.FakeROCm(t), goroutines: goroutines()}
	require.NoError(t, errors.Join(m.healthy.play(t, m.rocm)...))
	for c, count := range m.healthy.calls {
		for c.nth = 1; c.nth <= count; c.nth++ {
			m.all = append(m.all, c)
		}
	}
	slices.SortFunc(m.all, func(a, b call) int { return cmp.Or(a.rank-b.rank, strings.Compare(a.name, b.name), a.nth-b.nth) })
	m.files = openFiles(t)
	return m
}

// goroutines counts those that run our code, and with them the threads that they hold.
func goroutines() (count int) {
	stacks := make([]byte, 1<<18)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "transferbench/") {
			count++
		}
	}
	return count
}

// chosen is all calls, or with -short every tenth.
func (m *matrix) chosen() (calls []call) {
	for i, c := range m.all {
		if !testing.Short() || i%10 == 0 {
			calls = append(calls, c)
		}
	}
	return calls
}

func openFiles(t *testing.T) int {
	files, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(files)
}

// fail plays a run with faults, and holds it to the promise: one error for all ranks, and nothing left behind.
func (m *matrix) fail(panics bool, faults ...call) {
	what := fmt.Sprintf("failing %v (panic: %t)", faults, panics)
	ledger := testenv.NewLedger(m)
	require.NoError(m, os.Setenv("FAKE_LEDGER", string(ledger)))
	r := run{faults: faults, panics: panics}
	failures := r.play(m.T, m.rocm)
	require.Positive(m, r.fired, what)

	for _, err := range failures {
		require.Equal(m, fmt.Sprint(failures[0]), fmt.Sprint(err), what)
	}
	if failures[0] == nil {
		for _, c := range faults {
			require.True(m, m.mayBeRefused(c), "%s went unnoticed", what)
		}
	} else {
		require.ErrorContains(m, failures[0], "planted", what)
		shared, _ := errors.AsType[*collective.Error](failures[0])
		require.NotNil(m, shared, what)
		require.True(m, slices.ContainsFunc(faults, func(c call) bool {
			return c.rank == int(shared.Rank) && (c.name == "write" || strings.Contains(shared.Message(), c.name))
		}), "%s was blamed on %v", what, shared)
	}

	if info, err := os.Stat(string(ledger)); err == nil && info.Size() > 0 {
		require.Empty(m, ledger.Live(m), what)
	}
	for rank := range ranks {
		mapped := r.calls[call{rank, "mmap", 0}]
		if slices.ContainsFunc(faults, func(c call) bool { return c.rank == rank && c.name == "mmap" && c.nth <= mapped }) {
			mapped--
		}
		require.Equal(m, mapped, r.calls[call{rank, "munmap", 0}], what)
	}
	testenv.Until(m, func() bool { return goroutines() <= m.goroutines })
	require.LessOrEqual(m, openFiles(m.T), m.files, what)
}

// mayBeRefused is true of probes during discovery, and of the calls that containers often forbid.
func (m *matrix) mayBeRefused(c call) bool {
	return c.nth <= m.healthy.opened[call{c.rank, c.name, 0}] || slices.Contains([]string{"mbind", "madvise", "move_pages"}, c.name)
}

func TestEveryCallFailsOnEveryRank(t *testing.T) {
	t.Setenv("FAKE_LEDGER", "")
	m := record(t, "1")
	names := map[string]bool{}
	for _, c := range m.all {
		names[c.name] = true
	}
	t.Logf("%d calls of %d kinds: %v", len(m.all), len(names), slices.Sorted(maps.Keys(names)))
	for _, name := range []string{"mmap", "hipMalloc", "hipMemImportFromShareableHandle", "hipMemcpyBatchAsync", "hipFree", "write"} {
		assert.Contains(t, names, name, "the run should reach every kind of call")
	}
	random := rand.New(rand.NewPCG(3, 4))
	for i, c := range m.chosen() {
		m.fail(false, c)
		m.fail(true, c)
		if other := m.all[random.IntN(len(m.all))]; i%3 == 0 && other.rank != c.rank {
			m.fail(false, c, other)
		}
	}
}

func TestEveryCallOfLendingByDescriptorFails(t *testing.T) {
	t.Setenv("FAKE_LEDGER", "")
	byFabric := record(t, "1")
	m := record(t, "0")
	for _, c := range m.chosen() {
		if strings.HasPrefix(c.name, "hipMem") && !strings.HasPrefix(c.name, "hipMemcpy") || !slices.Contains(byFabric.all, c) {
			m.fail(false, c)
		}
	}
}

// The fake itself fails the call here, on one rank of real processes.
func TestASampleFailsAsProcesses(t *testing.T) {
	m := record(t, "1")
	random := rand.New(rand.NewPCG(5, 6))
	candidates := slices.DeleteFunc(m.all, func(c call) bool { return c.nth > 1 || !strings.HasPrefix(c.name, "hip") || m.mayBeRefused(c) })
	for _, launcher := range []testenv.Launcher{testenv.Sockets, testenv.OpenMPI4, testenv.MPICH} {
		for range 4 {
			c := candidates[random.IntN(len(candidates))]
			t.Run(fmt.Sprintf("%s/%s on rank %d", launcher, c.name, c.rank), func(t *testing.T) {
				job := testenv.Job{
					Launcher: launcher, Ranks: ranks, Args: []string{"cmdline", "4K", everyExecutor},
					Env:     []string{"ROCM_PATH=" + m.rocm, "TB_NIC_TRANSPORT=tcp", "TB_NIC_FILTER=tcp:lo"},
					RankEnv: map[int][]string{c.rank: {"FAKE_FAIL=" + c.name}},
				}.Run(t)
				assert.NotContains(t, job.Statuses(), 0)
				assert.Regexp(t, fmt.Sprintf(`\[ERROR\] .*rank %d .*%s`, c.rank, c.name), job.Output())
				assert.Empty(t, job.Alive())
			})
		}
	}
}

func TestEachCallOfSharingEndsBothProcesses(t *testing.T) {
	rocm := testenv.FakeROCm(t)
	calls := map[int][]string{
		1: {"hipMemGetAllocationGranularity", "hipMemCreate", "hipMemAddressReserve", "hipMemMap", "hipMemSetAccess", "hipMemExportToShareableHandle"},
		0: {"hipMemImportFromShareableHandle", "hipMemAddressReserve", "hipMemMap", "hipMemSetAccess"},
	}
	for _, forced := range []string{"0", "1"} {
		job := testenv.Job{
			Ranks: 2, Args: []string{"cmdline", "64K", "1 4 (R0G0->R0G0->R1G1)"},
			Env: []string{"ROCM_PATH=" + rocm, "FAKE_GPUS=2", "TB_SINGLE_LOG=0", "FAKE_POD=" + forced, "TB_FORCE_SINGLE_POD=" + forced},
		}
		require.Equal(t, []int{0, 0}, job.Run(t).Statuses())
		for rank, names := range calls {
			for _, name := range names {
				job.RankEnv = map[int][]string{rank: {"FAKE_FAIL=" + name}}
				for _, process := range job.Run(t).Processes {
					assert.Equal(t, 1, process.Status())
					assert.Regexp(t, fmt.Sprintf(`\[ERROR\] .*rank %d .*destination 0 \(R1G1\): %s:`, rank, name), process.Output())
				}
			}
		}
	}
}
