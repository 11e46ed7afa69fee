package rdma

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/sysfs"
	"transferbench/internal/testenv"
)

// either is the rank of a failure that both ranks meet.
const either = -1

// failure is what all ranks must end with.
type failure struct {
	rank  int
	stage string
	texts []string
}

func (f failure) check(t *testing.T, run started) {
	t.Helper()
	result := run.result(t, 1)
	require.Len(t, result.End.Errors, 1)
	reported := result.End.Errors[0]
	t.Log(reported.Message)
	if f.rank != either {
		assert.Equal(t, f.rank, reported.Rank)
	}
	assert.Equal(t, f.stage, reported.Stage)
	for _, text := range f.texts {
		assert.Contains(t, reported.Message, text)
		for _, process := range run.Processes {
			assert.Contains(t, process.Output(), text)
		}
	}
	assert.Empty(t, result.Cells)
}

// allLog makes every rank print what it was told.
const allLog = "TB_SINGLE_LOG=0"

func spoil(what string) []string {
	return []string{"LD_AUDIT=" + filepath.Join(*built, "spoil.so"), "SPOIL=" + what}
}

func testSetUpFaults(t *testing.T) {
	const (
		nics   = " side of rxe0 of rank 0 (localhost) to rxe1 of rank 1 (localhost): "
		first  = "GID 1 ::ffff:198.51.100.1"
		second = "GID 1 ::ffff:198.51.100.2"
	)
	tests := map[string]struct {
		launcher testenv.Launcher
		env      []string
		wrap     []string
		failure
	}{
		"empty GID": {testenv.Sockets, []string{"IB_GID_INDEX=5"}, nil, failure{1, "connect", []string{
			"destination" + nics, "GID 5 of port 1", "unset IB_GID_INDEX, or set it to one of 0, 1",
		}}},
		"GID of another family": {testenv.Sockets, []string{"IB_GID_INDEX=0"}, nil, failure{either, "connect", []string{
			nics, "queue pair 1 of 4", first, "GID 0 fe80::", "to RTR: invalid argument", "IB_GID_INDEX",
		}}},
		"RTR": {testenv.Sockets, spoil("RTR:3"), nil, failure{1, "connect", []string{
			"destination" + nics, "queue pair 3 of 4 (" + second + " with " + first + "): ibv_modify_qp to RTR: invalid argument",
		}}},
		"RTS": {testenv.OpenMPI4, spoil("RTS:3"), nil, failure{1, "connect", []string{
			"destination" + nics, "queue pair 3 of 4 (" + second + " with " + first + "): ibv_modify_qp to RTS: invalid argument",
		}}},
		// Root is exempt from the limit while it has the capability.
		"locked memory": {testenv.Sockets, nil, []string{"prlimit", "--memlock=65536", "setpriv", "--bounding-set", "-ipc_lock"}, failure{1, "connect", []string{
			"destination" + nics, "registering 1048576 bytes: ibv_reg_mr", "cannot allocate memory", "ulimit -l is 64 KiB",
		}}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			j := job(test.launcher, "cmdline", "1M", "1 4 ("+write+")")
			j.RankEnv = map[int][]string{1: test.env}
			j.Wrap = func(rank int, line []string) []string {
				if rank == 1 {
					return append(test.wrap, line...)
				}
				return line
			}
			// With a timeout longer than the test's patience, only the news of the failure can end the other rank.
			test.check(t, start(t, j, allLog, "TB_TIMEOUT=600"))
		})
	}
}

func testKeepGoing(t *testing.T) {
	j := job(testenv.Sockets, "--keep-going", "cmdline", "64K", "2 1 ("+write+") ("+read+")")
	j.RankEnv = map[int][]string{0: spoil("RTR:1")}
	run := start(t, j)
	assert.Len(t, validated(run.result(t, 1)), 1, run.Output())
	assert.Contains(t, run.Output(), "ibv_modify_qp to RTR")
}

func testNoCompletion(t *testing.T) {
	change(t, "tc qdisc add dev veth0 root netem loss 100%", "tc qdisc del dev veth0 root")
	j := job(testenv.Sockets, "cmdline", "4", "1 1 ("+write+")")
	j.RankEnv = map[int][]string{0: spoil("retry")}
	failure{0, "iterate", []string{"ibv_poll_cq: no completion in 5s (TB_TIMEOUT)"}}.check(t, start(t, j, allLog, "TB_TIMEOUT=5"))
}

func testLinkDown(t *testing.T) {
	sent := func() float64 { return sysfs.At(os.DirFS("/"), "sys/class/net/veth0/statistics").Number("tx_bytes") }
	before := sent()
	run := start(t, job(testenv.Sockets, "cmdline", "1M", "1 4 ("+write+")"), allLog, "TB_TIMEOUT=600", "NUM_ITERATIONS=0")
	testenv.Until(t, func() bool { return sent() > before+(4<<20) })
	change(t, "ip link set veth1 down", "ip link set veth1 up")
	down := time.Now()
	failure{0, "iterate", []string{"source side of rxe0", "transport retry counter exceeded", "check its link"}}.check(t, run)
	t.Logf("all ranks ended %v after the link went down", time.Since(down))
}
