package diagnose_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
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

func TestRailsThatDoNotRouteAreNoFault(t *testing.T) {
	t.Parallel()
	job, junit := cluster(t, 2), filepath.Join(t.TempDir(), "junit.xml")
	network := job.Network
	testenv.Run(t, exec.Command("ip", "-n", network.Namespace(0), "link", "add", "eth1", "type", "veth", "peer", "name", "eth1", "netns", network.Namespace(1)))
	for host := range job.Ranks {
		script := fmt.Sprintf(`ip address add 203.0.113.%d/24 dev eth1 && ip link set eth1 up &&
			tc qdisc add dev eth1 root tbf rate %s burst 256kb latency 50ms`, host+1, fullRate)
		testenv.Run(t, exec.Command("ip", "netns", "exec", network.Namespace(host), "sh", "-c", script))
	}
	for host := range job.Ranks { // the kernel takes up to a second to notice the carrier
		testenv.Until(t, func() bool {
			return strings.Contains(testenv.Run(t, exec.Command("ip", "-n", network.Namespace(host), "link", "show", "eth1")), "state UP")
		})
	}
	job.Args, job.Env = append(job.Args, "--junit", junit), append(job.Env, "TB_TIMEOUT=5")
	got := diagnose(t, job)
	got.expect(t, 0)
	assert.Contains(t, got.output, "[NOTE] fabric: rails do not route to each other")
	assert.Empty(t, matches(t, junit, "<failure"))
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
