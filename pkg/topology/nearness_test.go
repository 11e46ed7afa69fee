package topology_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/pkg/topology"
)

func nicsOfGPUs(host *topology.Host) [][]int {
	return each(host.GPUs, func(gpu topology.GPU) []int { return gpu.NICs })
}

func gpusOfNICs(host *topology.Host) [][]int {
	return each(host.NICs, func(nic topology.NIC) []int { return nic.GPUs })
}

func nodesOfNICs(host *topology.Host) []int {
	return each(host.NICs, func(nic topology.NIC) int { return nic.Node })
}

func TestNearestNICs(t *testing.T) {
	tests := map[string]struct {
		build                  func(m *machine)
		nicsOfGPUs, gpusOfNICs [][]int
		spread                 bool
	}{
		"a NIC on each GPU's switch, and a front-end NIC whose bus number is closer": {
			build: func(m *machine) {
				m.nic(belowRootPort(0, 0x1e, 0x1f), 0)
				for i, root := range []int{0x00, 0x20, 0x80, 0xa0} {
					m.gpu(belowSwitch(0, root, root+0x03, 0), i/2)
					m.nic(belowSwitch(0, root, root+0x0c, 0), i/2)
				}
			},
			nicsOfGPUs: [][]int{{1}, {2}, {3}, {4}},
			gpusOfNICs: [][]int{{1, 0}, {0}, {1}, {2}, {3}},
		},
		"PCI domains with equal bus numbers": {
			build: func(m *machine) {
				for domain := range 3 {
					m.gpu(belowSwitch(domain, 0, 5, 0), 0)
					m.nic(belowSwitch(2-domain, 0, 6, 0), 0)
				}
			},
			nicsOfGPUs: [][]int{{2}, {1}, {0}},
			gpusOfNICs: [][]int{{2}, {1}, {0}},
		},
		"two GPUs share the ports of one card": {
			build: func(m *machine) {
				m.gpu(belowSwitch(0, 0, 3, 0), 0)
				m.gpu(belowSwitch(0, 0, 4, 0), 0)
				m.nic(belowSwitch(0, 0, 5, 0), 0)
				m.nic(belowSwitch(0, 0, 5, 1), 0)
			},
			nicsOfGPUs: [][]int{{0, 1}, {1, 0}},
			gpusOfNICs: [][]int{{1, 0}, {0, 1}},
		},
		"the only card is far from the GPU, which is no cause for a warning": {
			build: func(m *machine) {
				m.gpu(belowRootPort(0, 0, 1), 0)
				m.nic(belowSwitch(0, 0x80, 0x85, 0), 1)
				m.nic(belowSwitch(0, 0x80, 0x85, 1), 1)
			},
			nicsOfGPUs: [][]int{{0, 1}},
			gpusOfNICs: [][]int{{0}, {0}},
		},
		"bus numbers order the NICs of one switch": {
			build: func(m *machine) {
				m.gpu(belowSwitch(0, 0, 0x10, 0), 0)
				m.gpu(belowSwitch(0, 0, 0x03, 0), 0)
				m.nic(belowSwitch(0, 0, 0x04, 0), 0)
				m.nic(belowSwitch(0, 0, 0x11, 0), 0)
			},
			nicsOfGPUs: [][]int{{1, 0}, {0, 1}},
			gpusOfNICs: [][]int{{1, 0}, {0, 1}},
		},
		"the NUMA node beats the bus number": {
			build: func(m *machine) {
				m.gpu(belowRootPort(0, 0x70, 0x7e), 0)
				m.nic(belowRootPort(0, 0x80, 0x81), 1)
				m.nic(belowRootPort(0, 0x00, 0x01), 0)
			},
			nicsOfGPUs: [][]int{{1}},
			gpusOfNICs: [][]int{{0}, {0}},
		},
		"an inactive NIC is passed over": {
			build: func(m *machine) {
				m.gpu(belowSwitch(0, 0, 3, 0), 0)
				m.nic(belowSwitch(0, 0, 4, 0), 0)
				m.nic(belowSwitch(0, 0x80, 0x84, 0), 1)
				m.nics[0].Active = false
			},
			nicsOfGPUs: [][]int{{1}},
			gpusOfNICs: [][]int{nil, {0}},
		},
		"a hypervisor gives each device a domain, but tells its node": {
			build: func(m *machine) {
				const bus = "LNXSYSTM:00/LNXSYBUS:00/ACPI0004:00/VMBUS:00/%d/pci%04[1]x:00/%04[1]x:00:00.0"
				for i := range 4 {
					m.gpu(fmt.Sprintf(bus, 1+i), 1-i/2)
					m.nic(fmt.Sprintf(bus, 0x101+i), i/2)
				}
			},
			nicsOfGPUs: [][]int{{2, 3}, {3, 2}, {0, 1}, {1, 0}},
			gpusOfNICs: [][]int{{2, 3}, {3, 2}, {0, 1}, {1, 0}},
		},
		"a flat virtual machine without nodes": {
			build: func(m *machine) {
				for bus := range 4 {
					m.gpu(belowRootPort(0, 0, 1+bus), -1)
				}
				m.nic(belowRootPort(0, 0, 5), -1)
				m.nic(belowRootPort(0, 0, 6), -1)
			},
			nicsOfGPUs: [][]int{{0, 1}, {1, 0}, {0, 1}, {1, 0}},
			gpusOfNICs: [][]int{{3, 2, 1, 0}, {2, 1, 0, 3}},
			spread:     true,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			m := twoSockets()
			test.build(m)
			host, warnings := m.discover(t)
			assert.Equal(t, test.nicsOfGPUs, nicsOfGPUs(&host))
			assert.Equal(t, test.gpusOfNICs, gpusOfNICs(&host))
			if test.spread {
				assert.Contains(t, fmt.Sprint(warnings), "spread evenly over GPUs")
			} else {
				assert.Empty(t, warnings)
			}
		})
	}
}

func TestNICsWithoutANodeAreSpreadOverUsableNodes(t *testing.T) {
	m := gappyNodes()
	software := topology.NIC{Node: topology.Unknown, Active: true}
	m.nics = []topology.NIC{software, {Node: topology.Unknown}, software, software}
	host, warnings := m.discover(t)
	assert.Equal(t, []int{0, topology.Unknown, 1, 0}, nodesOfNICs(&host))
	assert.Contains(t, fmt.Sprint(warnings), "spread evenly over nodes")
}

func TestTheOnlyNodeIsNearEverything(t *testing.T) {
	m := newMachine().node(0, "0-7", 64, "10")
	m.gpu(belowRootPort(0, 0, 1), -1)
	m.nic(belowRootPort(0, 0, 2), -1)
	host, warnings := m.discover(t)
	assert.Zero(t, host.GPUs[0].Node)
	assert.Equal(t, []int{0}, host.NICsOnNode(0))
	assert.Empty(t, warnings)
}

func TestNodeIDsBecomePositions(t *testing.T) {
	m := gappyNodes()
	m.gpu(belowRootPort(0, 0, 1), 8)
	m.gpu(belowRootPort(0, 0, 2), 252) // Hidden, and nearest node 8.
	m.gpu(belowRootPort(0, 0, 3), 0)
	m.gpus[2].Node = 10 // The runtime's word counts.
	m.gpu(belowRootPort(0, 0, 4), -1)
	host, _ := m.discover(t)
	assert.Equal(t, []int{1, 1, 2, topology.Unknown}, each(host.GPUs, func(gpu topology.GPU) int { return gpu.Node }))
	assert.Equal(t, 10, m.gpus[2].Node, "the arguments are left alone")
}

func TestPCILinks(t *testing.T) {
	m := twoSockets()
	link := func(device, speed, width, maxSpeed, maxWidth string) {
		m.gpu(device, 1)
		m.file("sys/devices/"+device+"/current_link_speed", speed)
		m.file("sys/devices/"+device+"/current_link_width", width)
		m.file("sys/devices/"+device+"/max_link_speed", maxSpeed)
		m.file("sys/devices/"+device+"/max_link_width", maxWidth)
	}
	link(belowRootPort(0, 0xc0, 0xcb), "2.5 GT/s PCIe", "8", "32.0 GT/s PCIe", "16")
	link(belowRootPort(0, 0xc0, 0xcc), "Unknown", "0", "Unknown", "255")
	m.gpus[0].PCI.Address = "0000:CB:00.0" // As CUDA writes it.
	host, _ := m.discover(t)
	assert.Equal(t, topology.PCI{Address: "0000:cb:00.0", Speed: 2.5, Width: 8, MaxSpeed: 32, MaxWidth: 16}, host.GPUs[0].PCI)
	assert.Equal(t, 1, host.GPUs[0].Node)
	assert.Equal(t, topology.PCI{Address: "0000:cc:00.0"}, host.GPUs[1].PCI)
}
