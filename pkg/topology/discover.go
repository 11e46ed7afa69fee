package topology

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"transferbench/internal/sysfs"
)

const (
	nodesPath = "sys/devices/system/node"
	cpusPath  = "sys/devices/system/cpu"
	// mostCPUs is the largest NR_CPUS that Linux can be built with.
	mostCPUs = 8192
)

// AllowedCPUs lists the CPUs of the process's cpuset, however narrowly a launcher has bound it.
func AllowedCPUs() ([]int, error) {
	mask := unix.NewCPUSet(mostCPUs)
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked: the thread's binding changes, so it ends with the goroutine.
		mask.Fill()
		// The kernel cuts a request down to the cpuset. Where it refuses, the present binding is all there is.
		_ = unix.SchedSetaffinityDynamic(0, mask)
		mask.Zero()
		done <- unix.SchedGetaffinityDynamic(0, mask)
	}()
	if err := <-done; err != nil {
		return nil, fmt.Errorf("reading the CPU affinity: %w", err)
	}
	var cpus []int
	for cpu := range mostCPUs {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// Discover describes a host and its NUMA nodes from a file system rooted at "/". Attach adds GPUs and NICs.
//
// Nodes hold only the allowed CPUs. A node without cores of its own is left out unless allNodes is set;
// one whose cores are all forbidden stays, so that a node has the same position inside and outside a container.
func Discover(root fs.FS, allowedCPUs []int, allNodes bool) (Host, error) {
	proc := sysfs.At(root, "proc")
	host := Host{
		Name:     proc.Text("sys/kernel/hostname"),
		Boot:     proc.Text(bootID),
		Machine:  machineID(proc),
		Kernel:   proc.Text("sys/kernel/osrelease"),
		PageSize: os.Getpagesize(),
		Pod:      Unknown,
		Nodes:    readNodes(root, allNodes),
	}
	if len(host.Nodes) == 0 {
		host.Nodes = []Node{wholeMachine(proc, allowedCPUs)}
	}
	cpuName := cmp.Or(proc.Field("cpuinfo", "model name"), "Unknown CPU")
	allowedMemory := sysfs.List(proc.Field("self/status", "Mems_allowed_list"))
	for i := range host.Nodes {
		node := &host.Nodes[i]
		node.CPUName = cpuName
		if len(node.CPUs) > 0 {
			node.CacheBytes = lastLevelCache(root, node.CPUs[0])
		}
		node.CPUs = slices.DeleteFunc(node.CPUs, func(cpu int) bool { return !slices.Contains(allowedCPUs, cpu) })
		if len(allowedMemory) > 0 && !slices.Contains(allowedMemory, node.ID) {
			node.MemoryBytes = 0
		}
	}
	if !slices.ContainsFunc(host.Nodes, func(node Node) bool { return node.MemoryBytes > 0 }) {
		return Host{}, errors.New("no NUMA node has memory that this process may use; are /proc and /sys mounted?")
	}
	return host, nil
}

const bootID = "sys/kernel/random/boot_id"

// machineID joins the boot and the network namespace, which is the reach of an abstract Unix socket.
func machineID(proc sysfs.Dir) string {
	boot, network := proc.Text(bootID), proc.Link("self/ns/net")
	if boot == "" || network == "" {
		return ""
	}
	return boot + " " + network
}

func nodeDir(root fs.FS, id int) sysfs.Dir { return sysfs.At(root, nodesPath, "node"+strconv.Itoa(id)) }

func readNodes(root fs.FS, allNodes bool) []Node {
	var nodes []Node
	for _, id := range sysfs.At(root, nodesPath).Numbered("node") {
		dir := nodeDir(root, id)
		node := Node{
			ID:          id,
			CPUs:        sysfs.List(dir.Text("cpulist")),
			MemoryBytes: kibibytes(dir.Field("meminfo", fmt.Sprintf("Node %d MemTotal", id))),
		}
		if allNodes || len(node.CPUs) > 0 {
			nodes = append(nodes, node)
		}
	}
	for i := range nodes {
		nodes[i].Distances = distances(root, nodes[i].ID, nodes)
	}
	return nodes
}

// wholeMachine is the one node of a kernel or sandbox that shows none.
func wholeMachine(proc sysfs.Dir, cpus []int) Node {
	const localDistance = 10
	return Node{CPUs: slices.Clone(cpus), MemoryBytes: kibibytes(proc.Field("meminfo", "MemTotal")), Distances: []int{localDistance}}
}

// distances lists how far each of the nodes is from the one with that ID, which may be hidden.
func distances(root fs.FS, id int, nodes []Node) []int {
	// The file has a column for each node of the system, whatever gaps their IDs have.
	columns := sysfs.At(root, nodesPath).Numbered("node")
	row := strings.Fields(nodeDir(root, id).Text("distance"))
	found := make([]int, len(nodes))
	for i, node := range nodes {
		if column := slices.Index(columns, node.ID); column >= 0 && column < len(row) {
			found[i] = int(sysfs.Number(row[column]))
		}
	}
	return found
}

func lastLevelCache(root fs.FS, cpu int) int64 {
	caches := sysfs.At(root, cpusPath, "cpu"+strconv.Itoa(cpu), "cache")
	var largest int64
	for _, index := range caches.Numbered("index") {
		largest = max(largest, kibibytes(caches.Sub("index"+strconv.Itoa(index)).Text("size")))
	}
	return largest
}

func kibibytes(text string) int64 { return int64(sysfs.Number(text)) << 10 }
