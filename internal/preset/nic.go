package preset

import (
	"fmt"
	"slices"

	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// nicMemory is where a NIC preset keeps buffers: on the NIC's nearest GPU or NUMA node, in a numbered kind of memory.
type nicMemory struct {
	onCPU  bool
	number int
	// placeName and typeName are the variables behind those.
	placeName, typeName string
}

func (m *nicMemory) kinds() memoryKinds {
	if m.onCPU {
		return cpuKinds()
	}
	return gpuKinds()
}

func (m *nicMemory) placeVariable(name, help string) settings.Var {
	m.placeName = name
	return settings.Flag(name, &m.onCPU, help).EchoEach("Using closest GPU memory", "Using closest CPU memory")
}

// nicMemoryType declares the number. Where the runtime lacks the preferred kind, the default is the plain one.
func (s *Setup) nicMemoryType(name string, m *nicMemory, preferred int) settings.Var {
	m.typeName, m.number = name, preferred
	s.derive(func() {
		if kinds := m.kinds(); !s.Given(name) {
			m.number = slices.Index(kinds, offered(s.host(), kinds[preferred]))
		}
	})
	help := fmt.Sprintf("The kind of memory. On a GPU %s; on a NUMA node %s.", gpuKinds().legend(), cpuKinds().legend())
	return settings.Int(name, &m.number, settings.Between(0, len(cpuKinds())-1), help).EchoFunc(func() string {
		kinds := m.kinds()
		return fmt.Sprintf("Using %s memory (%s)", kinds[min(m.number, len(kinds)-1)].Name(), kinds.legend())
	})
}

func (m *nicMemory) kind(host *topology.Host) (transfer.MemoryKind, error) {
	switch {
	case m.number >= len(m.kinds()):
		return 0, fmt.Errorf("%s=%d: GPU memory must be one of %s", m.typeName, m.number, m.kinds().legend())
	case !m.onCPU && len(host.GPUs) == 0:
		return 0, session.Unfit("there is no GPU to hold the buffers; %s", hostMemoryAdvice)
	case !m.onCPU && host.NICTransport == topology.TCP:
		return 0, session.Unfit("the TCP transport cannot reach GPU memory; %s", hostMemoryAdvice)
	}
	return m.kinds()[m.number], nil
}

// nicTraffic is what nicrings and nica2a share.
type nicTraffic struct {
	copier
	memory  nicMemory
	details bool
}

func (n *nicTraffic) declareMemory(s *Setup) {
	s.add(n.memory.placeVariable("USE_CPU_MEM", "Keep buffers on each NIC's nearest NUMA node instead of its nearest GPU."),
		s.nicMemoryType("MEM_TYPE", &n.memory, 0))
}

func (n *nicTraffic) declareQueuePairs(s *Setup) {
	n.kind, n.subExecutors = transfer.NIC, 1
	s.queuePairs(&n.subExecutors, 1, "Queue pairs of each transfer.")
	s.add(s.showDetails(&n.details))
}

func (n *nicTraffic) readVariable() settings.Var {
	return settings.Flag("USE_RDMA_READ", &n.remoteRead, "The destination's NIC reads, instead of the source's NIC writing.").
		EchoEach("Performing RDMA writes", "Performing RDMA reads")
}

// A port is a NIC and the memory that it sends from or receives into.
type port struct {
	transfer.Memory
	nic  int
	name string
}

func (p port) path() string {
	return transfer.Device{Kind: transfer.NIC, Index: p.nic, Rank: p.Rank}.Format(true)
}

func memoriesOf(ports []port) []transfer.Memory {
	memories := make([]transfer.Memory, len(ports))
	for i := range ports {
		memories[i] = ports[i].Memory
	}
	return memories
}

// send builds a copy from one NIC to another.
func (c copier) send(from, to port, bytes int64) transfer.Transfer {
	t := c.copy(from.Memory, to.Memory, bytes)
	near, far := ends(c, from, to)
	t.Executor.Index, t.Executor.Sub, t.Executor.HasSub = near.nic, far.nic, true
	return t
}

const (
	nicAdvice        = "TB_NIC_FILTER chooses which NICs to use"
	hostMemoryAdvice = "USE_CPU_MEM=1 uses host memory"
)

func errNoNICs(host *topology.Host) error {
	if host.NICTransport == topology.TCP {
		return session.Unfit("this preset needs NICs, and there are none; %s", nicAdvice)
	}
	return session.Unfit("this preset needs NICs, and there is no RDMA device; TB_NIC_TRANSPORT=tcp uses IP interfaces instead")
}

// nics returns how many NICs each rank has.
func (b *Bench) nics() (int, error) {
	nics, err := b.alike("NICs", countNICs, nicAdvice)
	if err == nil && nics == 0 {
		err = errNoNICs(b.host())
	}
	return nics, err
}

// ports lists every NIC, rank by rank, with its nearest memory.
func (b *Bench) ports(memory *nicMemory) ([]port, error) {
	if _, err := b.nics(); err != nil {
		return nil, err
	}
	var ports []port
	for _, rank := range b.Ranks {
		kind, err := memory.kind(&b.Cluster[rank])
		if err != nil {
			return nil, err
		}
		for i, nic := range b.Cluster[rank].NICs {
			p := port{transfer.Memory{Kind: kind, Rank: rank}, i, nic.Name}
			switch {
			case !nic.Active && !b.keepGoing:
				return nil, session.Unfit("%s of %s is not active; %s, and --keep-going measures the others", nic.Name, b.describeRank(rank), nicAdvice)
			case !nic.Active: // near nothing, and bound to fail wherever its buffers are
			case memory.onCPU:
				p.Index = nic.Node
			case len(nic.GPUs) > 0:
				p.Index = nic.GPUs[0]
			default:
				return nil, session.Unfit("no GPU is nearest %s of %s; %s", nic.Name, b.describeRank(rank), hostMemoryAdvice)
			}
			ports = append(ports, p)
		}
	}
	return ports, nil
}
