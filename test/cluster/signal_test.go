package cluster

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"transferbench/internal/record"
	"transferbench/internal/testenv"
)

func TestASignalToAnyRankStopsAllWithTheirResults(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		launcher testenv.Launcher
		rank     int
		signal   syscall.Signal
		endless  string
	}{
		{testenv.Sockets, 0, syscall.SIGINT, "NUM_ITERATIONS=0"},
		{testenv.Sockets, 1, syscall.SIGTERM, "NUM_SUBITERATIONS=0"},
		{testenv.Sockets, 2, syscall.SIGHUP, "NUM_SUBITERATIONS=0"},
		{testenv.OpenMPI4, 2, syscall.SIGINT, "NUM_SUBITERATIONS=0"},
		{testenv.OpenMPI5, 1, syscall.SIGHUP, "NUM_ITERATIONS=0"},
		{testenv.MPICH, 0, syscall.SIGTERM, "NUM_ITERATIONS=0"},
	} {
		t.Run(fmt.Sprint(c.launcher, " ", unix.SignalName(c.signal)), func(t *testing.T) {
			t.Parallel()
			j := job(c.launcher, "1 1 (R1C0->R1C0->R1C0)", c.endless, "NUM_WARMUPS=0")
			end := withJSON(t, &j)
			r := underway(t, j)
			r.AwaitBusy(1)
			r.Signal(c.rank, c.signal)
			assertEnded(t, r, 128+int(c.signal))
			assert.Contains(t, r.Output(), "Executor: Rank 1 CPU 00")
			assert.Regexp(t, fmt.Sprintf("^rank %d .*interrupted by %s$", c.rank, unix.SignalName(c.signal)), errorOf(t, r.Processes[0]))
			assert.Equal(t, record.Interrupted, end().Status)
		})
	}
}

func TestAClosedPipeOnAnyRankStopsAll(t *testing.T) {
	eachVictim(t, func(t *testing.T, victim int) {
		j := endless(testenv.Sockets, "TB_SINGLE_LOG=0")
		end := withJSON(t, &j)
		j.Wrap = func(rank int, line []string) []string {
			if rank != victim {
				return line
			}
			return append([]string{"bash", "-c", `exec "$@" > >(grep -q ` + settingsShown + `)`, "bash"}, line...)
		}
		assertEnded(t, j.Run(t), 128+int(syscall.SIGPIPE))
		assert.Equal(t, record.Interrupted, end().Status)
	})
}

func TestASecondSignalDoesNotWaitForAFrozenPeer(t *testing.T) {
	t.Parallel()
	r := underway(t, endless(testenv.Sockets))
	r.Signal(2, syscall.SIGSTOP)
	r.Signal(0, syscall.SIGINT)
	time.Sleep(time.Second)
	r.Signal(0, syscall.SIGINT)
	within(t, 0, func() { assert.Equal(t, 130, r.Processes[0].Status()) })
	assert.NotZero(t, r.Processes[1].Status())
}
