package topology_test

import (
	"fmt"
	"io/fs"
	"path"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"transferbench/pkg/topology"
)

// machine is the /sys and /proc of a made-up server, and the devices that its runtime and nic.List would report.
type machine struct {
	fstest.MapFS
	gpus []topology.GPU
	nics []topology.NIC
}

func newMachine() *machine {
	m := &machine{MapFS: fstest.MapFS{}}
	m.file("proc/sys/kernel/hostname", "node07")
	m.file("proc/sys/kernel/osrelease", "6.8.0")
	m.file("proc/sys/kernel/random/boot_id", "2f3c")
	m.link("proc/self/ns/net", "net:[4026531840]")
	m.file("proc/cpuinfo", "processor\t: 0\nmodel\t\t: 17\nmodel name\t: AMD EPYC 9654 96-Core Processor")
	m.file("proc/meminfo", "MemTotal:        8388608 kB")
	return m
}

// twoSockets has nodes 0 and 1, with four CPUs each.
func twoSockets() *machine {
	return newMachine().node(0, "0-3", 64, "10 32").node(1, "4-7", 64, "32 10")
}

func (m *machine) file(name, content string) {
	m.MapFS[name] = &fstest.MapFile{Data: []byte(content + "\n")}
}

func (m *machine) link(name, target string) {
	m.MapFS[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
}

func (m *machine) node(id int, cpus string, gibibytes int, distances string) *machine {
	dir := fmt.Sprintf("sys/devices/system/node/node%d/", id)
	m.file(dir+"cpulist", cpus)
	m.file(dir+"meminfo", fmt.Sprintf("Node %d MemTotal:       %d kB\nNode %[1]d MemFree: 4 kB", id, gibibytes<<20))
	m.file(dir+"distance", distances)
	return m
}

// device adds the PCI function at the end of a path below /sys/devices, and returns its address.
func (m *machine) device(devicePath string, node int) topology.PCI {
	m.file("sys/devices/"+devicePath+"/numa_node", fmt.Sprint(node))
	m.link("sys/bus/pci/devices/"+path.Base(devicePath), "../../../devices/"+devicePath)
	return topology.PCI{Address: path.Base(devicePath)}
}

func (m *machine) gpu(devicePath string, node int) {
	m.gpus = append(m.gpus, topology.GPU{PCI: m.device(devicePath, node), Node: topology.Unknown})
}

func (m *machine) nic(devicePath string, node int) {
	m.nics = append(m.nics, topology.NIC{PCI: m.device(devicePath, node), Node: topology.Unknown, Active: true})
}

// belowSwitch is the path of a function on a bus behind the one PCIe switch of a host bridge.
func belowSwitch(domain, rootBus, bus, function int) string {
	return fmt.Sprintf("pci%04x:%02x/%04[1]x:%02[2]x:01.1/%04[1]x:%02[3]x:00.0/%04[1]x:%02[4]x:%02[5]x.0/%04[1]x:%02[6]x:00.%[7]d",
		domain, rootBus, rootBus+1, rootBus+2, bus%32, bus, function)
}

// belowRootPort is the path of a card that hangs straight off a host bridge.
func belowRootPort(domain, rootBus, bus int) string {
	return fmt.Sprintf("pci%04x:%02x/%04[1]x:%02[2]x:%02[3]x.0/%04[1]x:%02[4]x:00.0", domain, rootBus, bus%32, bus)
}

var allCPUs = []int{0, 1, 2, 3, 4, 5, 6, 7}

func (m *machine) discover(t *testing.T) (topology.Host, []string) {
	t.Helper()
	host, err := topology.Discover(m, allCPUs, false)
	require.NoError(t, err)
	host.Attach(m, m.gpus, m.nics)
	return host, host.Guesses
}

func each[T, V any](items []T, value func(T) V) []V {
	var values []V
	for _, item := range items {
		values = append(values, value(item))
	}
	return values
}
