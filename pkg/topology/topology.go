// Package topology describes what a machine has and what is near what.
//
// Everything here is plain data: it can be sent to other ranks, stored with a result, or written by hand in a test.
package topology

// Unknown stands for a node, NIC or pod that the system does not name.
const Unknown = -1

// Host is the machine as one rank sees it. Two ranks on one machine each have their own.
type Host struct {
	Name string `json:"host"`
	// Boot is equal for ranks under one kernel, which share cores and memory even from separate containers.
	Boot string `json:"-" cbor:"boot"`
	// Machine is equal for ranks that can pass file descriptors to each other.
	Machine  string `json:"-" cbor:"machine"`
	Kernel   string `json:"kernel"`
	PageSize int    `json:"page_size"`
	// Pod numbers the ranks whose GPUs share a scale-up fabric, or is Unknown.
	Pod     int     `json:"pod"`
	Runtime Runtime `json:"runtime,omitzero"`
	// WhyNoGPUs says what was tried, on a host without any.
	WhyNoGPUs string `json:"-" cbor:"why_no_gpus,omitempty"`
	// Guesses says where NICs were placed for want of any nearness. It bears only on tests that use them.
	Guesses []string `json:"-" cbor:"guesses,omitempty"`
	// NICTransport is how NICs are driven, or empty where they cannot be.
	NICTransport NICTransport `json:"nic_transport,omitempty"`

	Nodes []Node `json:"numa_nodes"`
	GPUs  []GPU  `json:"gpus"`
	NICs  []NIC  `json:"nics"`
}

// Node is a NUMA node. Transfers name it by its position in Host.Nodes, which need not be its ID.
type Node struct {
	ID      int    `json:"id"`
	CPUName string `json:"cpu_name"`
	// CPUs are the logical CPUs of the node that the process's cpuset allows.
	CPUs []int `json:"cpus"`
	// MemoryBytes is 0 for a node without memory, or one that the cpuset forbids.
	MemoryBytes int64 `json:"memory_bytes"`
	// CacheBytes is the size of the last-level cache that one CPU sees.
	CacheBytes int64 `json:"cache_bytes"`
	// Distances is indexed like Host.Nodes.
	Distances []int `json:"distances"`
}

// PCI is where a device sits and how its link trained. Zero values are unknown.
type PCI struct {
	// Address is in the lower-case form of sysfs: 0000:0c:00.0.
	Address string `json:"address"`
	// Speeds are in GT/s.
	Speed    float64 `json:"speed_gt_per_s,omitempty"`
	MaxSpeed float64 `json:"max_speed_gt_per_s,omitempty"`
	Width    int     `json:"width,omitempty"`
	MaxWidth int     `json:"max_width,omitempty"`
}

// Vendor is the maker of a host's GPUs.
type Vendor string

// The vendors that have a back end.
const (
	AMD    Vendor = "AMD"
	NVIDIA Vendor = "NVIDIA"
)

// Runtime is the GPU software in use.
type Runtime struct {
	Vendor        Vendor `json:"vendor"`
	Version       string `json:"version"`
	DriverVersion string `json:"driver_version"`
	// HardwareQueues is how many streams of one GPU run at once, or 0 for no known limit.
	HardwareQueues int `json:"hardware_queues,omitempty"`
	// DMADisabled means that the runtime has been told to copy with kernels instead of DMA engines.
	DMADisabled bool `json:"dma_disabled,omitempty"`
}

// GPU is one device of the runtime, in the runtime's order.
type GPU struct {
	Name string `json:"name"`
	// Arch is the instruction set: gfx942, sm_90.
	Arch string `json:"arch"`
	PCI  PCI    `json:"pci"`
	// Node is the position of the nearest NUMA node in Host.Nodes, or Unknown.
	Node int `json:"numa_node"`
	// NICs are the nearest NICs, by slot.
	NICs []int `json:"nearest_nics"`

	CUs      int `json:"compute_units"`
	WaveSize int `json:"wave_size"`
	// XCCs and Engines count the compute dies and DMA engines that a sub-index can name.
	XCCs        int   `json:"xccs"`
	Engines     int   `json:"dma_engines"`
	MemoryBytes int64 `json:"memory_bytes"`
	CacheBytes  int64 `json:"cache_bytes"`
	// PeakMemoryGBps is the memory's ceiling from its clock and bus width, or 0.
	PeakMemoryGBps float64 `json:"peak_memory_gb_per_s,omitempty"`
	// ClockKHz is the rate of the clock that kernels read, or 0 if the runtime does not say.
	ClockKHz int `json:"clock_khz"`
	// SharedBytes is the most shared memory that one block can have.
	SharedBytes int `json:"shared_bytes"`

	// Links leads to each GPU of the host.
	Links []Link   `json:"links"`
	Can   Features `json:"features"`
}

// Link is the path from one GPU to another.
type Link struct {
	// Type is XGMI, PCIE, NVLK and so on, or empty if unknown.
	Type string `json:"type"`
	Hops int    `json:"hops"`
	// Peer tells whether the first GPU can address the memory of the second.
	Peer bool `json:"peer_access"`
}

// Features is what a GPU can do. Code above the back ends asks this instead of the vendor.
type Features struct {
	// MemoryKinds holds the letter of each kind of memory that the runtime can allocate.
	MemoryKinds string `json:"memory_kinds"`
	// HostAccess means that CPUs can address the GPU's memory (a large BAR).
	HostAccess bool `json:"host_access"`
	// PageableAccess means that kernels can address host memory that is not pinned.
	PageableAccess bool `json:"pageable_access"`
	CUMask         bool `json:"cu_mask"`
	// AttachedEvents means that a launch can carry its own start and stop events.
	AttachedEvents bool `json:"attached_events"`
	// DirectDMA means that engines can be driven below the runtime's streams (HSA).
	DirectDMA  bool `json:"direct_dma"`
	BatchedDMA bool `json:"batched_dma"`
	// BulkCopy means that the T executor can run.
	BulkCopy bool `json:"bulk_copy"`
	// BalancedBlocks means that the blocks of a kernel can draw their work from a counter.
	BalancedBlocks bool `json:"balanced_blocks"`
	// FabricHandles and FileHandles are the ways in which memory can be lent to another process.
	FabricHandles bool `json:"fabric_handles"`
	FileHandles   bool `json:"file_handles"`
}

// NICTransport is the protocol that the NIC executor speaks.
type NICTransport string

// The transports.
const (
	Verbs NICTransport = "verbs"
	TCP   NICTransport = "tcp"
)

// NIC is an RDMA device, or an IP interface under the TCP transport.
type NIC struct {
	Name  string `json:"name"`
	Model string `json:"model,omitempty"`
	PCI   PCI    `json:"pci"`
	// Node is the position of the nearest NUMA node in Host.Nodes, or Unknown.
	Node int `json:"numa_node"`
	// GPUs are the GPUs nearest this NIC.
	GPUs   []int `json:"nearest_gpus"`
	Active bool  `json:"active"`
	// LinkLayer is InfiniBand or Ethernet.
	LinkLayer string `json:"link_layer"`
	// RateGbps is the port's rate in gigabits per second, or 0.
	RateGbps float64 `json:"rate_gbit_per_s,omitempty"`
	// GIDIndex is the automatic choice on an active RoCE port, else Unknown.
	GIDIndex       int    `json:"gid_index"`
	GIDDescription string `json:"gid_description,omitempty"`
}

// ActiveNICs counts the NICs that are up.
func (h *Host) ActiveNICs() (n int) {
	for i := range h.NICs {
		if h.NICs[i].Active {
			n++
		}
	}
	return n
}

// NICsOnNode lists the NICs, active or not, whose nearest NUMA node is at that position.
func (h *Host) NICsOnNode(node int) []int {
	var nics []int
	for i := range h.NICs {
		if h.NICs[i].Node == node {
			nics = append(nics, i)
		}
	}
	return nics
}
