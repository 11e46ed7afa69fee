package topology

import (
	"cmp"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Attach gives a discovered host its GPUs and NICs, reads their PCI links, and works out what is near what.
// In the arguments, Node is the system's ID of a NUMA node, or Unknown to have it looked up.
//
// The nearest devices are those that share the most PCIe bridges, and of those, the ones on the nearest NUMA node.
// All that tie are listed: first the one that is least often another's first, then by distance in bus numbers.
// Inactive NICs are near no GPU. Guesses says where NICs were spread evenly for want of any nearness.
func (h *Host) Attach(root fs.FS, gpus []GPU, nics []NIC) {
	h.GPUs, h.NICs = slices.Clone(gpus), slices.Clone(nics)
	gpuPlaces, nicPlaces := map[int]place{}, map[int]place{}
	for i := range h.GPUs {
		gpuPlaces[i] = h.locate(root, &h.GPUs[i].PCI, &h.GPUs[i].Node)
	}
	for i := range h.NICs {
		if at := h.locate(root, &h.NICs[i].PCI, &h.NICs[i].Node); h.NICs[i].Active {
			nicPlaces[i] = at
		}
	}
	for gpu, nearest := range h.pair(gpuPlaces, nicPlaces) {
		h.GPUs[gpu].NICs = nearest
	}
	for nic, nearest := range h.pair(nicPlaces, gpuPlaces) {
		h.NICs[nic].GPUs = nearest
	}
	if h.spreadOverGPUs(gpuPlaces, nicPlaces) {
		h.Guesses = append(h.Guesses, "The system does not say which NIC is nearest each GPU, so NICs are spread evenly over GPUs")
	}
	if h.spreadOverNodes() {
		h.Guesses = append(h.Guesses, "The system does not say which NUMA node is nearest each NIC, so NICs are spread evenly over nodes")
	}
}

// pair lists the nearest candidates of each target, serving targets in the order of their indices.
func (h *Host) pair(targets, candidates map[int]place) map[int][]int {
	if len(candidates) == 0 {
		return nil
	}
	lists := map[int][]int{}
	timesFirst := map[int]int{}
	for _, index := range slices.Sorted(maps.Keys(targets)) {
		target := targets[index]
		tied := h.nearest(target, candidates)
		slices.SortFunc(tied, func(a, b int) int {
			return cmp.Or(timesFirst[a]-timesFirst[b], target.busDistance(candidates[a])-target.busDistance(candidates[b]), a-b)
		})
		timesFirst[tied[0]]++
		lists[index] = tied
	}
	return lists
}

// nearest returns the candidates that no other is nearer than, in any order.
func (h *Host) nearest(target place, candidates map[int]place) []int {
	compare := func(a, b int) int {
		return cmp.Or(
			target.sharedBridges(candidates[b])-target.sharedBridges(candidates[a]),
			h.nodeDistance(target, candidates[a])-h.nodeDistance(target, candidates[b]),
		)
	}
	indices := slices.Collect(maps.Keys(candidates))
	best := slices.MinFunc(indices, compare)
	return slices.DeleteFunc(indices, func(i int) bool { return compare(i, best) > 0 })
}

func (h *Host) nodeDistance(a, b place) int {
	if a.node == Unknown || b.node == Unknown {
		return math.MaxInt32
	}
	return h.Nodes[a.node].Distances[b.node]
}

// spreadOverGPUs reports whether there was a choice of cards, and nothing to make it by.
func (h *Host) spreadOverGPUs(gpus, nics map[int]place) bool {
	const hostBridgeOnly = 1
	cards := map[string]bool{}
	for i, at := range nics {
		card, _, _ := strings.Cut(at.address, ".")
		cards[cmp.Or(card, strconv.Itoa(i))] = true
	}
	for i, at := range gpus {
		tied := h.GPUs[i].NICs
		if len(cards) < 2 || len(tied) < len(nics) || at.sharedBridges(nics[tied[0]]) > hostBridgeOnly {
			return false
		}
	}
	return len(gpus) > 0
}

// spreadOverNodes deals the active NICs without a node to the usable nodes, and reports whether there were any.
func (h *Host) spreadOverNodes() bool {
	var usable []int
	for i, node := range h.Nodes {
		if len(node.CPUs) > 0 && node.MemoryBytes > 0 {
			usable = append(usable, i)
		}
	}
	dealt := 0
	for i := range h.NICs {
		if nic := &h.NICs[i]; nic.Active && nic.Node == Unknown && len(usable) > 0 {
			nic.Node = usable[dealt%len(usable)]
			dealt++
		}
	}
	return dealt > 0
}
