package cluster

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"transferbench/internal/record"
	"transferbench/internal/testenv"
)

const (
	shortTimeout    = "TB_TIMEOUT=2"
	silenceDeadline = (2 + 2) * time.Second
)

// assertSurvivorsName waits for all socket ranks but the victim, each of which must name it and its host and stage.
func assertSurvivorsName(t *testing.T, r *testenv.Running, victim int, reason string) {
	t.Helper()
	for rank, p := range r.Processes {
		if rank != victim {
			assert.Equal(t, 1, p.Status())
			assert.Contains(t, errorOf(t, p), fmt.Sprintf("rank %d (%s): iterate: lost: %s", victim, hostName(t), reason))
		}
	}
}

func eachVictim(t *testing.T, test func(t *testing.T, victim int)) {
	t.Parallel()
	for _, victim := range []int{0, 2} {
		t.Run(fmt.Sprint("rank ", victim), func(t *testing.T) {
			t.Parallel()
			test(t, victim)
		})
	}
}

func TestAKilledRankIsNamed(t *testing.T) {
	eachVictim(t, func(t *testing.T, victim int) {
		j := endless(testenv.Sockets, "TB_SINGLE_LOG=0")
		end := withJSON(t, &j)
		r := underway(t, j)
		r.Signal(victim, syscall.SIGKILL)
		within(t, 2*time.Second, func() { assertSurvivorsName(t, r, victim, "its connection closed") })
		if victim != 0 {
			assert.Equal(t, record.Failed, end().Status)
			assert.Equal(t, victim, end().Errors[0].Rank)
		}
	})
}

func TestAFrozenRankIsNamedAndEndsWhenThawed(t *testing.T) {
	eachVictim(t, func(t *testing.T, victim int) {
		r := underway(t, endless(testenv.Sockets, shortTimeout, "TB_SINGLE_LOG=0"))
		r.Signal(victim, syscall.SIGSTOP)
		within(t, silenceDeadline, func() { assertSurvivorsName(t, r, victim, "silent for 2s") })
		r.Signal(victim, syscall.SIGCONT)
		assertEnded(t, r, 1)
	})
}

func TestARankThatIsCutOffIsNamed(t *testing.T) {
	eachVictim(t, func(t *testing.T, victim int) {
		j := endless(testenv.Sockets, shortTimeout, "TB_SINGLE_LOG=0")
		j.Network = testenv.NewNetwork(t, j.Ranks)
		r := underway(t, j)
		j.Network.Cut(victim)
		within(t, silenceDeadline, func() {
			assertSurvivorsName(t, r, victim, "silent for 2s")
			assertEnded(t, r, 1)
		})
	})
}

func TestUnderMPIAFrozenRankIsNamedBeforeTheAbort(t *testing.T) {
	eachVictim(t, func(t *testing.T, victim int) {
		for _, launcher := range testenv.Launchers()[1:] {
			t.Run(string(launcher), func(t *testing.T) {
				t.Parallel()
				r := underway(t, endless(launcher, shortTimeout))
				r.Signal(victim, syscall.SIGSTOP)
				within(t, silenceDeadline, func() {
					r.Processes[0].Await(fmt.Sprintf("[ERROR] rank %d (%s): iterate: lost: silent for 2s", victim, hostName(t)))
				})
				assert.NotZero(t, r.Processes[0].Status())
				assertGone(t, r)
			})
		}
	})
}

func TestUnderMPIAKilledRankEndsTheJob(t *testing.T) {
	t.Parallel()
	for _, launcher := range testenv.Launchers()[1:] {
		r := underway(t, endless(launcher))
		r.Signal(2, syscall.SIGKILL)
		assert.Positive(t, r.Processes[0].Status(), launcher)
		assertGone(t, r)
	}
}

func TestARankThatNeverStartsIsNamed(t *testing.T) {
	eachVictim(t, func(t *testing.T, victim int) {
		j := job(testenv.Sockets, copyOnAll, "TB_JOIN_TIMEOUT=2", "TB_SINGLE_LOG=0")
		j.Wrap = func(rank int, line []string) []string {
			if rank == victim {
				return []string{"false"}
			}
			return line
		}
		r := j.Run(t)
		assertEnded(t, r, 1)
		for _, survivor := range []int{1, 2 - victim} {
			assert.Regexp(t, fmt.Sprintf(`^rank %d.*: join: .* within 2s \(TB_JOIN_TIMEOUT\)`, victim), errorOf(t, r.Processes[survivor]))
		}
	})
}

func TestARankStuckInTheDriverIsNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		launcher    testenv.Launcher
		victim      int
		stage, call string
	}{
		{testenv.Sockets, 0, "topology", "hipGetDeviceCount"},
		{testenv.Sockets, 2, "iterate", "hipMemcpyAsync"},
		{testenv.OpenMPI4, 1, "allocate", "hipMalloc"},
		{testenv.MPICH, 0, "release", "hipFree"},
	} {
		t.Run(c.call, func(t *testing.T) {
			t.Parallel()
			j := job(c.launcher, "-1 (G0->D0->G0 1 4K)", shortTimeout, "ROCM_PATH="+testenv.FakeROCm(t))
			j.RankEnv = map[int][]string{c.victim: {"FAKE_HANG=" + c.call}}
			assertBlames(t, j, c.victim, ": "+c.stage+": .*"+c.call+".*TB_TIMEOUT")
		})
	}
}

func TestSlowRanksOnOneCoreAreNotLost(t *testing.T) {
	t.Parallel()
	for _, launcher := range []testenv.Launcher{testenv.Sockets, testenv.OpenMPI4} {
		j := endless(launcher, "TB_TIMEOUT=1")
		j.Args = []string{"cmdline", "64M", "1 4 (R1C0->R1C0->R1C0)"}
		j.Wrap = func(_ int, line []string) []string { return append([]string{"taskset", "1"}, line...) }
		r := underway(t, j)
		time.Sleep(3 * time.Second)
		r.Signal(0, syscall.SIGINT)
		assertEnded(t, r, 130)
	}
}

func TestAJobSurvivesBeingSuspended(t *testing.T) {
	t.Parallel()
	r := underway(t, endless(testenv.Sockets, shortTimeout))
	signalAll := func(signal syscall.Signal) {
		for rank := range 3 {
			r.Signal(rank, signal)
		}
	}
	signalAll(syscall.SIGSTOP)
	time.Sleep(3 * time.Second)
	signalAll(syscall.SIGCONT)
	r.AwaitBusy(1)
	r.Signal(0, syscall.SIGINT)
	assertEnded(t, r, 130)
}
