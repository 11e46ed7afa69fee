package topology

import (
	"cmp"
	"slices"
)

// Cluster is what every rank sees, indexed by rank.
type Cluster []Host

// SamePod reports whether the GPUs of two ranks share a fabric.
func (c Cluster) SamePod(a, b int) bool {
	return c[a].Pod != Unknown && c[a].Pod == c[b].Pod
}

// SameMachine reports whether two ranks can pass file descriptors to each other.
func (c Cluster) SameMachine(a, b int) bool {
	return c[a].Machine != "" && c[a].Machine == c[b].Machine
}

// RanksOnCPUs counts the ranks, this one included, that may run on the CPUs of a rank. A scheduler may give each its own.
func (c Cluster) RanksOnCPUs(rank int) int {
	own := map[int]bool{}
	for _, node := range c[rank].Nodes {
		for _, cpu := range node.CPUs {
			own[cpu] = true
		}
	}
	overlaps := func(node Node) bool { return slices.ContainsFunc(node.CPUs, func(cpu int) bool { return own[cpu] }) }
	// Containers have host names of their own, and the CPUs of their kernel.
	kernel := func(rank int) string { return cmp.Or(c[rank].Boot, c[rank].Name) }
	ranks := 1
	for other := range c {
		if other != rank && kernel(other) == kernel(rank) && slices.ContainsFunc(c[other].Nodes, overlaps) {
			ranks++
		}
	}
	return ranks
}

// Sharing is how one rank can map the GPU memory of another.
type Sharing int

// The ways of sharing.
const (
	NoSharing Sharing = iota
	// ByFabric works anywhere in a pod, ByFile between the ranks of one machine.
	ByFabric
	ByFile
)

// Sharing tells how two ranks can map each other's GPU memory.
func (c Cluster) Sharing(a, b int) Sharing {
	if len(c[a].GPUs) == 0 || len(c[b].GPUs) == 0 {
		return NoSharing
	}
	switch first, second := &c[a].GPUs[0].Can, &c[b].GPUs[0].Can; {
	case c.SamePod(a, b) && first.FabricHandles && second.FabricHandles:
		return ByFabric
	case c.SameMachine(a, b) && first.FileHandles && second.FileHandles:
		return ByFile
	}
	return NoSharing
}
