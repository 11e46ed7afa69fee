package rdma

import (
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/sysfs"
	"transferbench/internal/testenv"
)

// oneRank runs the binary through a prefix.
func oneRank(prefix []string, args ...string) testenv.Job {
	j := job(testenv.Sockets, args...)
	j.Ranks = 1
	j.Wrap = func(_ int, line []string) []string { return append(prefix, line...) }
	return j
}

// testPlacement asks the kernel where the pages and threads are, for a process that a launcher has bound to node 0's one core.
func testPlacement(t *testing.T) {
	const pages = 3 << 20 / 4096
	process := testenv.Start(t, []string{"NUM_ITERATIONS=0"}, []string{
		"sh", "-c", `echo "pid $$"; exec taskset --cpu-list 0 "$@"`, "sh", testenv.Binary(t), "cmdline", "3M", "1 1 (C0->C1->C1)",
	})
	process.Await("\n")
	var pid int
	_, err := fmt.Sscanf(process.Output(), "pid %d", &pid)
	require.NoError(t, err)
	proc := sysfs.At(os.DirFS("/"), "proc", fmt.Sprint(pid))

	placed := func(node int) bool {
		mapping := regexp.MustCompile(fmt.Sprintf(`prefer:%d .*anon=(\d+) .*N%[1]d=(\d+) `, node)).FindStringSubmatch(proc.Text("numa_maps"))
		return mapping != nil && mapping[1] == mapping[2] && sysfs.Number(mapping[1]) >= pages
	}
	busyOnNode1 := func() bool {
		for _, id := range proc.Sub("task").Numbered("") {
			thread := proc.Sub("task", fmt.Sprint(id))
			if thread.Field("status", "Cpus_allowed_list") == "1" && thread.Field("status", "State") == "R (running)" {
				return true
			}
		}
		return false
	}
	testenv.Until(t, func() bool { return process.Exited() || placed(0) && placed(1) && busyOnNode1() })
	process.Signal(syscall.SIGINT)
	assert.Equal(t, 130, process.Status())
	assert.NotContains(t, process.Output(), "placement")
}

func testCpuset(t *testing.T) {
	change(t, `cd /sys/fs/cgroup
		echo +cpuset >cgroup.subtree_control
		mkdir node1
		echo 1 >node1/cpuset.cpus
		echo 1 >node1/cpuset.mems`, "rmdir /sys/fs/cgroup/node1")
	confined := []string{"sh", "-c", `echo $$ >/sys/fs/cgroup/node1/cgroup.procs && exec "$@"`, "sh"}

	nodes := start(t, oneRank(confined, "cmdline", "1M", "2 1 (C1->C1->C1) (C1->I0.1->C1)")).result(t, 0).Run.Ranks[0].Nodes
	require.Len(t, nodes, 2)
	assert.Empty(t, nodes[0].CPUs)
	assert.Zero(t, nodes[0].MemoryBytes)
	assert.Equal(t, []int{1}, nodes[1].CPUs)

	refused := start(t, oneRank(confined, "cmdline", "1M", "1 1 (C0->C1->C1)")).result(t, 1)
	assert.Equal(t, "check", refused.End.Errors[0].Stage)
}
