package transfer

import "transferbench/pkg/topology"

// hardware is a GPU, or a set of CPUs, that the executors of several ranks may be using.
type hardware struct {
	boot string
	// address is a GPU's. CPUs go by the first of them and their number.
	address        string
	firstCPU, cpus int
}

func hardwareOf(d Device, cluster topology.Cluster) (_ hardware, known bool) {
	host := &cluster[d.Rank]
	switch {
	case host.Boot == "":
	case d.Kind == CPU:
		cpus := host.Nodes[d.Index].CPUs
		return hardware{boot: host.Boot, firstCPU: cpus[0], cpus: len(cpus)}, true
	case d.Kind == GFX || d.Kind == TDM:
		address := host.GPUs[d.Index].PCI.Address
		return hardware{boot: host.Boot, address: address}, address != ""
	}
	return hardware{}, false
}

// warnOfSharing finds work that takes turns with another rank's, while each rank's clock covers only its own:
// kernels of several processes on one GPU, and more threads than the CPUs that their ranks have in common.
func (p *Plan) warnOfSharing(transfers []Transfer, options *Options, cluster topology.Cluster) {
	type use struct {
		lastRank, ranks, threads int
	}
	if len(cluster) == 1 {
		return
	}
	uses := map[hardware]use{}
	for _, e := range p.Executors {
		if h, known := hardwareOf(e.Device, cluster); known {
			u := uses[h]
			if u.ranks == 0 || u.lastRank != e.Device.Rank {
				u.lastRank, u.ranks = e.Device.Rank, u.ranks+1
			}
			u.threads += e.workers(transfers, options)
			uses[h] = u
		}
	}
	for _, e := range p.Executors {
		h, known := hardwareOf(e.Device, cluster)
		switch u := uses[h]; {
		case !known || u.ranks == 1:
		case e.Device.Kind != CPU:
			p.warnOf(e.Device, e.Transfers, "also runs another rank's kernels, so they may take turns")
		// A rank that is over the limit by itself has been warned of.
		case u.threads > h.cpus && e.workers(transfers, options) <= h.cpus:
			p.warnOf(e.Device, e.Transfers, "runs %d threads of %d ranks on %d CPUs, so they will take turns", u.threads, u.ranks, h.cpus)
		}
	}
}
