package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/internal/testenv"
)

func TestThreeRanksPrintOneTable(t *testing.T) {
	eachLauncher(t, func(t *testing.T, launcher testenv.Launcher) {
		r := job(launcher, copyOnAll).Run(t)
		assertEnded(t, r, 0)
		assert.Equal(t, 1, strings.Count(r.Output(), "Test 1:"), r.Output())
		for rank := range 3 {
			assert.Contains(t, r.Output(), fmt.Sprintf("Executor: Rank %d CPU 00", rank))
		}
	})
}

// assertBlames checks that all processes fail with one error, which names a rank and the cause.
func assertBlames(t *testing.T, j testenv.Job, rank int, cause string) {
	t.Helper()
	j.Env = append(j.Env, "TB_SINGLE_LOG=0")
	r := j.Run(t)
	assertEnded(t, r, 1)
	first := errorOf(t, r.Processes[0])
	assert.Contains(t, first, fmt.Sprintf("rank %d (%s): ", rank, hostName(t)))
	assert.Regexp(t, cause, first)
	for _, p := range r.Processes {
		assert.Equal(t, first, errorOf(t, p))
	}
}

func TestOneRanksFailureEndsAll(t *testing.T) {
	eachLauncher(t, func(t *testing.T, launcher testenv.Launcher) {
		differing := job(launcher, copyOnAll)
		differing.RankEnv = map[int][]string{2: {"NUM_ITERATIONS=5"}}
		assertBlames(t, differing, 2, `NUM_ITERATIONS is "5" here but "10" on rank 0`)
		assertBlames(t, job(launcher, "-2 (R0C0->R0C0->R0C0 1 1M) (R1C0->R1C0->R1C0 1 4T)"), 1, "allocate: .*memory")
	})
}

func TestOneRanksOwnInputEndsAll(t *testing.T) {
	t.Parallel()
	for variable, cause := range map[string]string{
		"NUM_WARMUPS=three":   "start: .*NUM_WARMUPS",
		"TB_NIC_FILTER=(":     "TB_NIC_FILTER",
		"FILL_PATTERN=ABCDEF": "FILL_PATTERN is .* here but",
	} {
		j := job(testenv.Sockets, copyOnAll, "FILL_PATTERN=AB")
		j.RankEnv = map[int][]string{1: {variable}}
		assertBlames(t, j, 1, cause)
	}
	for cause, args := range map[string][]string{
		"start: .*missing.cfg": {"missing.cfg"},
		"the size is":          {"cmdline", "2M", copyOnAll},
		"the command is":       {"cmdline", "1M", "2 1 (C0->C0->C0) (C0->C0->C0)"},
	} {
		j := job(testenv.Sockets, copyOnAll)
		j.Wrap = func(rank int, line []string) []string {
			if rank == 1 {
				return append(line[:1], args...)
			}
			return line
		}
		assertBlames(t, j, 1, cause)
	}
}

func TestOneRanksMismatchIsReportedByAll(t *testing.T) {
	t.Parallel()
	j := job(testenv.Sockets, "1 1 (G0->D0->G0)", "ROCM_PATH="+testenv.FakeROCm(t))
	j.RankEnv = map[int][]string{2: {"FAKE_CORRUPT=1"}}
	assertBlames(t, j, 2, "validate: .*byte")
}

func TestOneRankPerGPU(t *testing.T) {
	t.Parallel()
	r := job(testenv.OpenMPI4, "3 2 (R0G0->R0G0->R0G0) (R1G1->R1G1->R1G1) (R2G2->R2G2->R2G2)", "ROCM_PATH="+testenv.FakeROCm(t), "FAKE_GPUS=3").Run(t)
	assertEnded(t, r, 0)
	assert.Contains(t, r.Output(), "Executor: Rank 2 GPU 02")
}

func TestATimedRunEndsOnAllRanks(t *testing.T) {
	t.Parallel()
	assertEnded(t, job(testenv.Sockets, copyOnAll, "NUM_ITERATIONS=-1", "NUM_SUBITERATIONS=100").Run(t), 0)
}

func TestNothingPromptsWithoutATerminal(t *testing.T) {
	t.Parallel()
	r := job(testenv.Sockets, copyOnAll, "USE_INTERACTIVE=1").Run(t)
	assertEnded(t, r, 0)
	assert.NotContains(t, r.Output(), "<Enter>")
}
