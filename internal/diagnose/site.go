package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"transferbench/internal/record"
	"transferbench/pkg/topology"
)

// PartKind is a kind of thing that can be replaced.
type PartKind string

// The kinds of part, by the names that findings give them.
const (
	Host PartKind = "host"
	Node PartKind = "NUMA node"
	GPU  PartKind = "GPU"
	NIC  PartKind = "NIC"
)

// Part is a host, or one of its devices by the index that transfers use.
type Part struct {
	Kind        PartKind
	Rank, Index int
}

func hostOf(rank int) Part { return Part{Kind: Host, Rank: rank} }

// site is the hardware behind a cluster's ranks. Ranks on one machine may see the same device,
// which belongs to the first of them, so that it is tested once and never against itself.
type site struct {
	cluster topology.Cluster
	// machines holds the ranks of each machine.
	machines [][]int
	// owned holds each rank's devices of a kind.
	owned map[PartKind][][]Part
}

func survey(cluster topology.Cluster) *site {
	s := &site{cluster: cluster, owned: map[PartKind][][]Part{}}
	ranks := make([]int, len(cluster))
	for rank := range ranks {
		ranks[rank] = rank
	}
	s.machines = groupBy(ranks, func(rank int) string { return cmp.Or(cluster[rank].Machine, strconv.Itoa(rank)) })
	// Containers of one kernel have devices of their own, but not memory.
	kernels := groupBy(ranks, func(rank int) string { return cmp.Or(cluster[rank].Boot, cluster[rank].Machine, strconv.Itoa(rank)) })
	s.assign(Node, kernels, func(h *topology.Host) []string {
		return collect(h.Nodes, func(node topology.Node) string { return fmt.Sprint(node.ID, usable(&node)) })
	})
	s.assign(GPU, s.machines, func(h *topology.Host) []string { return collect(h.GPUs, gpuAddress) })
	s.assign(NIC, s.machines, func(h *topology.Host) []string { return collect(h.NICs, nicName) })
	return s
}

// usable reports whether the rank's cpuset has both cores and memory of the node.
func usable(node *topology.Node) bool { return len(node.CPUs) > 0 && node.MemoryBytes > 0 }

func gpuAddress(gpu topology.GPU) string { return gpu.PCI.Address }
func nicAddress(nic topology.NIC) string { return nic.PCI.Address }
func nicName(nic topology.NIC) string    { return nic.Name }

// assign gives each rank the devices that no earlier rank of its machine has listed.
func (s *site) assign(kind PartKind, machines [][]int, list func(*topology.Host) []string) {
	s.owned[kind] = make([][]Part, len(s.cluster))
	for _, ranks := range machines {
		var taken []string
		for _, rank := range ranks {
			devices := list(&s.cluster[rank])
			for index, device := range devices {
				if !slices.Contains(taken, device) {
					s.owned[kind][rank] = append(s.owned[kind][rank], Part{kind, rank, index})
				}
			}
			taken = append(taken, devices...)
		}
	}
}

func (s *site) parts(kind PartKind) []Part { return slices.Concat(s.owned[kind]...) }

func (s *site) onMachine(kind PartKind, ranks []int) (parts []Part) {
	for _, rank := range ranks {
		parts = append(parts, s.owned[kind][rank]...)
	}
	return parts
}

func (s *site) node(p Part) *topology.Node { return &s.cluster[p.Rank].Nodes[p.Index] }
func (s *site) gpu(p Part) *topology.GPU   { return &s.cluster[p.Rank].GPUs[p.Index] }
func (s *site) nic(p Part) *topology.NIC   { return &s.cluster[p.Rank].NICs[p.Index] }

// nearestMemory is the NUMA node that holds the host buffers of a GPU or NIC.
func (s *site) nearestMemory(p Part) Part {
	nodes, index := s.cluster[p.Rank].Nodes, topology.Unknown
	switch p.Kind {
	case GPU:
		index = s.gpu(p).Node
	case NIC:
		index = s.nic(p).Node
	}
	if index == topology.Unknown || nodes[index].MemoryBytes == 0 {
		index = slices.IndexFunc(nodes, func(node topology.Node) bool { return node.MemoryBytes > 0 })
	}
	return Part{Node, p.Rank, index}
}

func (s *site) pci(p Part) topology.PCI {
	switch p.Kind {
	case GPU:
		return s.gpu(p).PCI
	case NIC:
		return s.nic(p).PCI
	}
	return topology.PCI{}
}

func (s *site) identify(p Part) record.Part {
	identity := record.Part{Rank: p.Rank, Host: s.cluster[p.Rank].Name, PCI: s.pci(p).Address}
	switch p.Kind {
	case Node:
		identity.Device = fmt.Sprintf("%s %d", p.Kind, s.node(p).ID)
	case GPU:
		identity.Device = fmt.Sprintf("%s %d", p.Kind, p.Index)
	case NIC:
		identity.Device = fmt.Sprintf("%s %d %s", p.Kind, p.Index, s.nic(p).Name)
	}
	return identity
}

// name is how a finding calls the part: rank 2 (node07) NIC 1 mlx5_1 (0000:2c:00.0).
func (s *site) name(p Part) string {
	identity := s.identify(p)
	text := fmt.Sprintf("rank %d (%s)", identity.Rank, identity.Host)
	if identity.Device != "" {
		text += " " + identity.Device
	}
	if identity.PCI != "" {
		text += " (" + identity.PCI + ")"
	}
	return text
}

// rail is the NICs in the same place of each machine, which are normally cabled to the same network.
type rail struct {
	name string
	// nics has an entry for each machine. That of a machine without such a NIC is its host.
	nics []Part
}

// rails lines the NICs of every machine up with those of the machine that has most.
// A NIC that has gone shifts the indices after it and often the names, so addresses are tried first.
func (s *site) rails() []rail {
	nics := collect(s.machines, func(ranks []int) []Part { return s.onMachine(NIC, ranks) })
	fullest := slices.MaxFunc(nics, func(a, b []Part) int { return len(a) - len(b) })
	rails := make([]rail, len(fullest))
	for i, nic := range fullest {
		rails[i] = rail{s.nic(nic).Name, collect(s.machines, func(ranks []int) Part { return hostOf(ranks[0]) })}
	}
	for machine, own := range nics {
		for i, place := range s.lineUp(own, fullest) {
			rails[place].nics[machine] = own[i]
		}
	}
	return rails
}

// lineUp returns the place among the model's NICs of each of a machine's own.
func (s *site) lineUp(own, model []Part) []int {
	for _, label := range []func(topology.NIC) string{nicAddress, nicName} {
		places := collect(own, func(p Part) int {
			wanted := label(*s.nic(p))
			return slices.IndexFunc(model, func(m Part) bool { return wanted != "" && label(*s.nic(m)) == wanted })
		})
		distinct := slices.Compact(slices.Sorted(slices.Values(places)))
		if len(distinct) == len(places) && !slices.Contains(places, -1) {
			return places
		}
	}
	return collect(own, func(p Part) int { return slices.Index(own, p) })
}
