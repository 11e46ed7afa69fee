package diagnose_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/internal/testenv"
)

// The rates are low, so that the links and not two busy cores set the pace.
const (
	fullRate  = "240mbit"
	thirdRate = "80mbit"
)

// cluster is a job on hosts called node0, node1 and so on, whose links all have the full rate.
func cluster(t *testing.T, hosts int) testenv.Job {
	t.Helper()
	network := testenv.NewNetwork(t, hosts)
	for host := range hosts {
		network.LimitSend(host, fullRate)
		network.LimitReceive(host, fullRate)
	}
	return testenv.Job{
		Ranks: hosts, Network: network, Args: []string{"2M"},
		Env: []string{"TB_NIC_TRANSPORT=tcp", "NUM_ITERATIONS=5", "NUM_WARMUPS=1"},
		Wrap: func(rank int, line []string) []string {
			return append([]string{"unshare", "--uts", "sh", "-c", fmt.Sprintf(`hostname node%d && exec "$@"`, rank), "sh"}, line...)
		},
	}
}

func slowLink(rank int, direction string) string {
	return fmt.Sprintf(`^\[BAD\] rank %d \(node%[1]d\) NIC 0 tcp:eth0: NIC to NIC, %s: [\d.]+ GB/s, expected [\d.]+ GB/s \(\d+%%\)$`, rank, direction)
}

func TestHealthyCluster(t *testing.T) {
	t.Parallel()
	got := diagnose(t, cluster(t, 6))
	got.expect(t, 0)
	assert.Regexp(t, `NIC to NIC +│ +6 .* ok `, got.output)
	assert.Regexp(t, `Not covered: .*--all-pairs`, got.output)
	assert.Empty(t, got.badHosts)
}

func TestSlowReceiver(t *testing.T) {
	t.Parallel()
	job := cluster(t, 6)
	job.Network.LimitReceive(3, thirdRate)
	got := diagnose(t, job)
	got.expect(t, 1, slowLink(3, "receiving"))
	assert.Equal(t, "node3\n", got.badHosts)
}

func TestSlowRankZeroWithAllPairs(t *testing.T) {
	t.Parallel()
	job := cluster(t, 6)
	job.Network.LimitSend(0, thirdRate)
	job.Args = append(job.Args, "--all-pairs")
	got := diagnose(t, job)
	got.expect(t, 1, slowLink(0, "sending"))
	assert.Equal(t, "node0\n", got.badHosts)
}

func TestTwoSlowHosts(t *testing.T) {
	t.Parallel()
	job := cluster(t, 6)
	job.Network.LimitSend(1, thirdRate)
	job.Network.LimitReceive(4, thirdRate) // which screening pairs with host 1
	got := diagnose(t, job)
	got.expect(t, 1, slowLink(1, "sending"), slowLink(4, "receiving"))
	assert.Equal(t, "node1,node4\n", got.badHosts)
}

func TestTwoRanksCannotTellWhichEnd(t *testing.T) {
	t.Parallel()
	job := cluster(t, 2)
	job.Network.LimitSend(1, thirdRate)
	got := diagnose(t, job)
	got.expect(t, 1, `link from rank 1 .* to rank 0 .*cannot tell which end is at fault$`)
	assert.Empty(t, got.badHosts)
}

func TestARankThatDiesIsAFinding(t *testing.T) {
	t.Parallel()
	job := cluster(t, 3)
	job.Args = []string{"diagnose", "8M", "--json", "-"}
	run := job.Start(t)
	run.Processes[0].Await(`"type":"test"`)
	run.Signal(2, syscall.SIGKILL)
	assert.Equal(t, []int{1, 1, -int(syscall.SIGKILL)}, run.Statuses())
	assert.Contains(t, run.Output(), "[BAD] rank 2 (node2): died or fell silent")
}
