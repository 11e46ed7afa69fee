package collective

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/internal/testenv"
)

// scenarios are what this test binary does when a launcher starts it as a rank.
var scenarios = map[string]body{
	"share": shareValues,
	"cancel": func(ctx context.Context, g *Group) error {
		return g.Step(ctx, StageIterate, []func(context.Context) error{untilCancelled, untilCancelled, planted}[g.Rank()])
	},
	"leave": func(ctx context.Context, g *Group) error {
		if g.Rank() == 1 {
			return errPlanted
		}
		return barrier(ctx, g)
	},
	"handlers": func(ctx context.Context, g *Group) error {
		return g.Step(ctx, StageFill, on(g, 1, func(context.Context) error {
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
				return err
			}
			<-hangups
			return (*Group)(nil).Err()
		}))
	},
	"libc": libcIsAsLoaded,
	"time": timeExchanges,
}

func TestMain(m *testing.M) {
	scenario := scenarios[os.Getenv("SCENARIO")]
	if scenario == nil {
		os.Exit(m.Run())
	}
	config, err := ConfigFromEnv(os.LookupEnv)
	if err != nil {
		panic(err)
	}
	config.Host, config.Version = hostOf(config.Rank), os.Getenv("VERSION")
	config.Report = func(err error, _ bool) { fmt.Printf("error: %v\n", err) }
	if Run(context.Background(), config, scenario) != nil {
		os.Exit(1)
	}
}

func scenario(launcher testenv.Launcher, name string, env ...string) testenv.Job {
	return testenv.Job{Launcher: launcher, Ranks: 3, Program: os.Args[0], Env: append(env, "SCENARIO="+name)}
}

func TestMPI(t *testing.T) {
	t.Parallel()
	for _, launcher := range []testenv.Launcher{testenv.OpenMPI4, testenv.OpenMPI5, testenv.MPICH} {
		t.Run(string(launcher), func(t *testing.T) {
			t.Parallel()
			r := scenario(launcher, "share").Run(t)
			assert.Equal(t, []int{0}, r.Statuses())
			assert.Empty(t, r.Output())

			for name, want := range map[string]string{
				"cancel":   "rank 2 (node2): iterate: planted",
				"leave":    "rank 1 (node1): leave: planted",
				"handlers": "rank 1 (node1): fill: panic: runtime error: invalid memory address",
			} {
				assertAllFail(t, scenario(launcher, name), want)
			}
		})
	}
}

func assertAllFail(t *testing.T, job testenv.Job, want string) {
	t.Helper()
	r := job.Run(t)
	assert.Equal(t, []int{1}, r.Statuses(), r.Output())
	assert.Equal(t, job.Ranks, strings.Count(r.Output(), "error: "+want), r.Output())
}

func TestMPIRefusesAnotherVersion(t *testing.T) {
	t.Parallel()
	job := scenario(testenv.MPICH, "share", "VERSION=1")
	job.RankEnv = map[int][]string{2: {"VERSION=2"}}
	assertAllFail(t, job, `rank 2 (node2): join: it runs version "2"`)
}

func TestABadTimeoutOnOneRankIsShared(t *testing.T) {
	t.Parallel()
	job := scenario(testenv.MPICH, "share")
	job.RankEnv = map[int][]string{1: {"TB_TIMEOUT=soon"}}
	assertAllFail(t, job, "rank 1 (node1): join: TB_TIMEOUT=soon")
}

func TestTheWrongMPILibraryNeverMakesSeparateJobs(t *testing.T) {
	t.Parallel()
	for library, want := range map[string]string{
		"libmpich.so.12": "does not belong to this launcher",
		"libnone.so":     "cannot load library: libnone.so",
		"libm.so.6":      "libm.so.6 has no MPI_Initialized",
	} {
		r := scenario(testenv.OpenMPI4, "share", "TB_MPI_LIBRARY="+library, "UCX_TLS=self,sm").Run(t)
		assert.NotZero(t, r.Statuses()[0])
		assert.Contains(t, r.Output(), want)
		assert.Contains(t, r.Output(), "TB_MPI_LIBRARY")
	}
}

func TestMPIThatNeverStartsIsGivenUp(t *testing.T) {
	t.Parallel()
	job := scenario(testenv.MPICH, "share", "TB_JOIN_TIMEOUT=1")
	job.Wrap = func(rank int, line []string) []string {
		if rank == 1 {
			return []string{"sleep", "60"}
		}
		return line
	}
	r := job.Run(t)
	assert.NotZero(t, r.Statuses()[0])
	assert.Contains(t, r.Output(), "MPI did not start within 1s (TB_JOIN_TIMEOUT)")
	testenv.Until(t, func() bool { return len(r.Alive()) == 0 })
}

func TestAFailedMPICallEndsTheJobAndIsNamed(t *testing.T) {
	t.Parallel()
	testenv.NeedProgram(t, "mpiexec.mpich")
	library := filepath.Join(t.TempDir(), "libfailing.so")
	testenv.Run(t, exec.Command("cc", "-shared", "-fPIC", "-o", library, "testdata/failing_mpi.c", "-l:libmpich.so.12"))
	// Joining makes the first gather and the first two broadcasts.
	for call, froms := range map[string][]int{
		"MPI_Comm_dup": {1}, "MPI_Iallreduce": {1, 3}, "MPI_Igather": {1, 2}, "MPI_Igatherv": {2}, "MPI_Ibcast": {1, 3},
		"MPI_Isend": {1}, "MPI_Irecv": {1}, "MPI_Test": {1},
	} {
		for _, from := range froms {
			for rank := range 2 {
				t.Run(fmt.Sprintf("%s %d on rank %d", call, from, rank), func(t *testing.T) {
					job := scenario(testenv.MPICH, "share", "TB_MPI_LIBRARY="+library)
					job.RankEnv = map[int][]string{rank: {"FAIL_CALL=" + call, fmt.Sprint("FAIL_FROM=", from)}}
					r := job.Run(t)
					assert.NotZero(t, r.Statuses()[0])
					assert.Regexp(t, fmt.Sprintf(`error: rank %d .*%s: Other MPI error`, rank, call), r.Output())
					testenv.Until(t, func() bool { return len(r.Alive()) == 0 })
				})
			}
		}
	}
}

// libcIsAsLoaded fails if any page of libc's code has been written to.
func libcIsAsLoaded(context.Context, *Group) error {
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return err
	}
	pieces := regexp.MustCompile(`(?s) r.xp [^\n]*/libc\.so[^\n]*\n.*?Anonymous: +(\d+) kB`).FindAllSubmatch(maps, -1)
	if len(pieces) == 0 || slices.ContainsFunc(pieces, func(piece [][]byte) bool { return string(piece[1]) != "0" }) {
		return errors.New("libc has been patched")
	}
	return nil
}

// A thread that is in mmap while MPI rewrites that function dies.
func TestMPILeavesLibcAlone(t *testing.T) {
	t.Parallel()
	for _, launcher := range testenv.Launchers()[1:] {
		r := scenario(launcher, "libc").Run(t)
		assert.Equal(t, []int{0}, r.Statuses(), "%s: %s", launcher, r.Output())
	}
}
