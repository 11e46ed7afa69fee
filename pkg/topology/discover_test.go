package topology_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"transferbench/internal/sysfs"
	"transferbench/pkg/topology"
)

func TestDiscoverDescribesTheHost(t *testing.T) {
	m := twoSockets()
	for index, size := range map[string]string{"0": "32K", "2": "1024K", "3": "32768K"} {
		m.file("sys/devices/system/cpu/cpu0/cache/index"+index+"/size", size)
	}
	host, _ := m.discover(t)
	const name = "AMD EPYC 9654 96-Core Processor"
	assert.Equal(t, topology.Host{
		Name: "node07", Boot: "2f3c", Machine: "2f3c net:[4026531840]", Kernel: "6.8.0", PageSize: os.Getpagesize(), Pod: topology.Unknown,
		Nodes: []topology.Node{
			{ID: 0, CPUName: name, CPUs: []int{0, 1, 2, 3}, MemoryBytes: 64 << 30, CacheBytes: 32 << 20, Distances: []int{10, 32}},
			{ID: 1, CPUName: name, CPUs: []int{4, 5, 6, 7}, MemoryBytes: 64 << 30, Distances: []int{32, 10}},
		},
	}, host)
}

// gappyNodes is shaped like a POWER9: sockets 0 and 8, and GPU memory as node 252. Node 10 has cores but no memory.
func gappyNodes() *machine {
	return newMachine().node(0, "0-1,4", 64, "10 40 41 80").node(8, "2-3", 64, "40 10 12 70").
		node(10, "5", 0, "41 12 10 75").node(252, "", 16, "80 70 75 10")
}

func TestNodesWithGapsAndWithoutCPUsOrMemory(t *testing.T) {
	host, _ := gappyNodes().discover(t)
	assert.Equal(t, []int{0, 8, 10}, each(host.Nodes, func(n topology.Node) int { return n.ID }))
	assert.Equal(t, []int{0, 1, 4}, host.Nodes[0].CPUs)
	assert.Equal(t, []int{40, 10, 12}, host.Nodes[1].Distances)
	assert.Zero(t, host.Nodes[2].MemoryBytes)

	host, err := topology.Discover(gappyNodes(), allCPUs, true)
	require.NoError(t, err)
	require.Len(t, host.Nodes, 4)
	assert.Empty(t, host.Nodes[3].CPUs)
	assert.Equal(t, []int{80, 70, 75, 10}, host.Nodes[3].Distances)
}

func TestCpusetKeepsThePositionsOfNodes(t *testing.T) {
	m := twoSockets()
	m.file("proc/self/status", "Name:\tx\nMems_allowed:\t2\nMems_allowed_list:\t1")
	host, err := topology.Discover(m, []int{5, 6}, false)
	require.NoError(t, err)
	require.Len(t, host.Nodes, 2)
	assert.Empty(t, host.Nodes[0].CPUs)
	assert.Zero(t, host.Nodes[0].MemoryBytes)
	assert.Equal(t, []int{5, 6}, host.Nodes[1].CPUs)
	assert.EqualValues(t, 64<<30, host.Nodes[1].MemoryBytes)
}

func TestSandboxWithoutNodesHasOne(t *testing.T) {
	m := newMachine()
	delete(m.MapFS, "proc/cpuinfo")
	delete(m.MapFS, "proc/self/ns/net")
	host, _ := m.discover(t)
	assert.Equal(t, []topology.Node{{CPUName: "Unknown CPU", CPUs: allCPUs, MemoryBytes: 8 << 30, Distances: []int{10}}}, host.Nodes)
	assert.Empty(t, host.Machine, "a boot alone does not show that descriptors can be passed")
}

func TestDiscoverNeedsProc(t *testing.T) {
	_, err := topology.Discover(os.DirFS(t.TempDir()), allCPUs, false)
	assert.ErrorContains(t, err, "/proc")
}

func TestAllowedCPUsLooksPastABinding(t *testing.T) {
	unbound, err := topology.AllowedCPUs()
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(unbound), runtime.NumCPU())

	// Bind every thread to one core, as a launcher would have.
	var before, one unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &before))
	one.Set(unbound[0])
	bindAll(t, &one)
	defer bindAll(t, &before)

	bound, err := topology.AllowedCPUs()
	require.NoError(t, err)
	assert.Equal(t, unbound, bound)
}

func bindAll(t *testing.T, set *unix.CPUSet) {
	t.Helper()
	for _, thread := range sysfs.At(os.DirFS("/"), "proc/self/task").Numbered("") {
		_ = unix.SchedSetaffinity(thread, set) // A thread may just have ended.
	}
}
