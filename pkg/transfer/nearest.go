package transfer

import (
	"slices"

	"transferbench/pkg/topology"
)

// nicEnd is one end of a nearest-NIC transfer: the NIC in a slot of a GPU, or failing that one known only by number.
// Either of gpu and nic may be topology.Unknown.
type nicEnd struct{ rank, gpu, slot, nic int }

// farMemory is the memory at the other end from a NIC on that rank: the destination, unless the NIC reads remotely.
func (r *Route) farMemory(rank int) Memory {
	if source, destination := r.Sources[0], r.Destinations[0]; rank != source.Rank && rank == destination.Rank {
		return source
	}
	return r.Destinations[0]
}

func (x *expansion) nicsNear(rank, gpu int) []int {
	if gpus := x.host(rank).GPUs; gpu < len(gpus) {
		return gpus[gpu].NICs
	}
	return nil
}

func (x *expansion) eachSlot(slots numbers, rank, gpu int, inner func(nicEnd) bool) bool {
	nics := x.nicsNear(rank, gpu)
	return x.each(slots, 0, len(nics), func(slot int) bool {
		end := nicEnd{rank, gpu, slot, topology.Unknown}
		if slot < len(nics) {
			end.nic = nics[slot]
		}
		return inner(end)
	})
}

// nearestNIC is the first NIC of the memory's GPU, or the first working one of its NUMA node.
func (x *expansion) nearestNIC(m Memory) (nicEnd, bool) {
	if m.Kind.IndexedByGPU() {
		nics := x.nicsNear(m.Rank, m.Index)
		if len(nics) == 0 {
			return nicEnd{}, false
		}
		return nicEnd{m.Rank, m.Index, 0, nics[0]}, true
	}
	host := x.host(m.Rank)
	nics := host.NICsOnNode(m.Index)
	if len(nics) == 0 {
		return nicEnd{}, false
	}
	nic := nics[max(0, slices.IndexFunc(nics, func(nic int) bool { return host.NICs[nic].Active }))]
	for gpu := range host.GPUs {
		if slot := slices.Index(host.GPUs[gpu].NICs, nic); slot >= 0 {
			return nicEnd{m.Rank, gpu, slot, nic}, true
		}
	}
	return nicEnd{m.Rank, topology.Unknown, 0, nic}, true
}

// eachFarNIC completes a nearest-NIC executor whose own end is known.
func (x *expansion) eachFarNIC(p *executorPattern, near nicEnd, route *Route, inner func() bool) bool {
	memory := route.farMemory(near.rank)
	connect := func(far nicEnd) bool {
		var ok bool
		route.Executor, ok = nicExecutor(near, far)
		return !ok || inner()
	}
	if p.sub.given() {
		return x.each(p.sub, 0, len(x.host(memory.Rank).GPUs), func(gpu int) bool {
			return x.eachSlot(p.subSlot, memory.Rank, gpu, connect)
		})
	}
	switch far, ok := x.nearestNIC(memory); {
	case !ok || near.nic == topology.Unknown:
		return true
	case p.subSlot.given() && far.gpu != topology.Unknown:
		return x.eachSlot(p.subSlot, far.rank, far.gpu, connect)
	default:
		return connect(far)
	}
}

// nicExecutor names two ends by their GPUs where both have one, and else by their NICs.
func nicExecutor(near, far nicEnd) (Executor, bool) {
	if near.gpu != topology.Unknown && far.gpu != topology.Unknown {
		return Executor{Device: Device{NearestNIC, near.gpu, near.rank}, Sub: far.gpu, HasSub: true, Slot: near.slot, SubSlot: far.slot}, true
	}
	return Executor{Device: Device{NIC, near.nic, near.rank}, Sub: far.nic, HasSub: true},
		near.nic != topology.Unknown && far.nic != topology.Unknown
}
