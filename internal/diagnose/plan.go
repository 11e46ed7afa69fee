package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"transferbench/pkg/topology"
)

// check is one kind of measurement on parts that should all give the same figure.
type check struct {
	kind Kind
	class
	groups []*group
	// linked tells which parts of a group the check may pair. Nil allows all.
	linked func(from, to Part) bool
	// mayNotRoute is for parts that need not be connected: a transfer that fails to start proves nothing.
	mayNotRoute bool
}

// class is what makes parts alike.
type class struct {
	model string
	// ceiling is the most that the hardware can do in GB/s, or 0 if that is unknown.
	ceiling float64
}

// group is the parts of a check that can be paired with each other, or that disturb each other: a rail, or a host's GPUs.
type group struct {
	scope
	stations []*station
}

// scope is where a group lies. Findings give the name of one that spans hosts.
type scope struct {
	name       string
	withinHost bool
}

var oneHost = scope{withinHost: true}

func (d *diagnosis) planMemory() []*check {
	nodes := filter(d.parts(Node), func(p Part) bool {
		if !usable(d.node(p)) {
			d.leaveOut("NUMA nodes, from ranks that may not use both their cores and their memory")
		}
		return usable(d.node(p))
	})
	return d.planEach(HostMemory, nodes, func(p Part) class {
		return class{model: fmt.Sprintf("%s, %d threads", d.node(p).CPUName, d.threads(p))}
	})
}

func (d *diagnosis) planGPUs() []*check {
	gpus := d.parts(GPU)
	// A copy reads and writes each byte, which counts once.
	memory := func(p Part) class { return class{d.gpu(p).Name, d.gpu(p).PeakMemoryGBps / 2} }
	link := func(p Part) class { return class{d.gpu(p).Name, capableGBps(d.pci(p))} }
	return slices.Concat(d.planEach(GPUMemory, gpus, memory), d.planEach(ToGPU, gpus, link), d.planEach(FromGPU, gpus, link))
}

// planAllGPUs judges a host's total, since GPUs that share a switch do not share it fairly.
func (d *diagnosis) planAllGPUs() []*check {
	var hosts []Part
	for rank, gpus := range d.owned[GPU] {
		switch {
		case len(gpus) < 2:
		case slices.ContainsFunc(gpus, func(gpu Part) bool { return d.tainted(ToGPU, gpu) }):
			d.leaveOut("all GPUs at once, on hosts that have a bad part")
		default:
			hosts = append(hosts, hostOf(rank))
		}
	}
	alike := func(host Part) class {
		gpus := d.owned[GPU][host.Rank]
		return class{model: fmt.Sprintf("%d x %s", len(gpus), d.gpu(gpus[0]).Name)}
	}
	return slices.Concat(d.planEach(ToAllGPUs, hosts, alike), d.planEach(FromAllGPUs, hosts, alike))
}

// planEach makes a check for each class of parts that are measured on their own.
func (d *diagnosis) planEach(kind Kind, parts []Part, classOf func(Part) class) []*check {
	parts = filter(parts, func(p Part) bool { return d.supported(Probe{Kind: kind, From: p, To: p}) })
	return collect(groupBy(parts, classOf), func(alike []Part) *check {
		c := &check{kind: kind, class: classOf(alike[0])}
		for _, onHost := range groupBy(alike, rankOf) {
			c.add(oneHost, onHost)
		}
		return c
	})
}

func rankOf(p Part) int { return p.Rank }

func (d *diagnosis) planGPULinks() []*check {
	var links []Probe
	for _, gpus := range d.owned[GPU] {
		for _, from := range gpus {
			for _, to := range gpus {
				if link := (Probe{Kind: GPULink, From: from, To: to}); from != to && d.peers(link) {
					links = append(links, link)
				}
			}
		}
	}
	return collect(groupBy(links, d.linkClass), func(alike []Probe) *check {
		pairs := map[[2]Part]bool{}
		for _, link := range alike {
			pairs[[2]Part{link.From, link.To}] = true
		}
		c := &check{kind: GPULink, class: d.linkClass(alike[0]), linked: func(from, to Part) bool { return pairs[[2]Part{from, to}] }}
		for _, onHost := range groupBy(alike, func(link Probe) int { return link.From.Rank }) {
			c.add(oneHost, d.owned[GPU][onHost[0].From.Rank])
		}
		return c
	})
}

func (d *diagnosis) peers(link Probe) bool {
	if !d.gpu(link.From).Links[link.To.Index].Peer {
		d.leaveOut("pairs of GPUs without peer access")
		return false
	}
	return d.supported(link)
}

func (d *diagnosis) linkClass(p Probe) class {
	from, to := d.gpu(p.From), d.gpu(p.To)
	link := from.Links[p.To.Index]
	model := from.Name
	if to.Name != from.Name {
		model += " to " + to.Name
	}
	model += ", " + cmp.Or(link.Type, "unknown link")
	if link.Hops > 1 {
		model += fmt.Sprintf(", %d hops", link.Hops)
	}
	if (link.Type == "PCIE" || link.Type == "") && from.Node != to.Node {
		model += ", across NUMA nodes"
	}
	return class{model: model}
}

// member is a part and the group that it is measured in.
type member struct {
	Part
	scope scope
}

func (d *diagnosis) planNICs() []*check {
	var members []member
	for _, rail := range d.rails() {
		where := scope{name: "rail " + rail.name}
		if len(d.machines) == 1 {
			where = oneHost
		}
		for _, nic := range rail.nics {
			switch {
			case nic.Kind != NIC:
			case !d.nic(nic).Active:
				d.leaveOut("rail %s, where its NICs are down", rail.name)
			case where.withinHost && d.cluster[nic.Rank].NICTransport == topology.TCP:
				d.leaveOut("NICs: within one machine, TCP does not pass through them")
			default:
				members = append(members, member{nic, where})
			}
		}
	}
	if len(d.parts(NIC)) == 0 && len(d.machines) > 1 {
		d.leaveOut("the network: no RDMA device was found; TB_NIC_TRANSPORT=tcp tests IP interfaces instead")
	}
	checks := d.planAcross(NICLink, members, d.nicClass)
	for _, c := range checks {
		c.mayNotRoute = len(d.machines) == 1
	}
	if len(checks) > 0 && len(d.parts(GPU)) > 0 {
		d.leaveOut("transfers between NICs and GPU memory")
	}
	return checks
}

func (d *diagnosis) nicClass(p Part) class {
	nic := d.nic(p)
	alike := class{model: cmp.Or(nic.Model, nic.LinkLayer)}
	if nic.RateGbps > 0 {
		alike.model += fmt.Sprintf(", %g Gb/s", nic.RateGbps)
	}
	// A device without hardware behind it makes its rate up.
	if nic.PCI.Address != "" {
		alike.ceiling = nic.RateGbps / 8
	}
	return alike
}

// planSplitHosts covers the links of a machine whose GPUs are shared out among several ranks.
func (d *diagnosis) planSplitHosts() []*check {
	var members []member
	for _, ranks := range d.machines {
		if gpus := d.onMachine(GPU, ranks); len(groupBy(gpus, rankOf)) > 1 {
			where := scope{d.cluster[ranks[0]].Machine, true}
			members = append(members, collect(gpus, func(gpu Part) member { return member{gpu, where} })...)
		}
	}
	return d.planAcross(GPULink, members, func(p Part) class { return class{model: d.gpu(p).Name + ", between ranks"} })
}

func (d *diagnosis) planPods() []*check {
	var members []member
	for _, gpu := range d.parts(GPU) {
		if pod := d.cluster[gpu.Rank].Pod; pod != topology.Unknown && len(d.machines) > 1 {
			members = append(members, member{gpu, scope{name: fmt.Sprintf("GPU %d of each host in pod %d", gpu.Index, pod)}})
		}
	}
	return d.planAcross(PodLink, members, func(p Part) class { return class{model: d.gpu(p).Name} })
}

// planAcross makes a check for each class of parts that are paired within their groups.
func (d *diagnosis) planAcross(kind Kind, members []member, classOf func(Part) class) []*check {
	var checks []*check
	for _, alike := range groupBy(members, func(m member) class { return classOf(m.Part) }) {
		c := &check{kind: kind, class: classOf(alike[0].Part)}
		for _, together := range groupBy(alike, func(m member) scope { return m.scope }) {
			parts := collect(together, func(m member) Part { return m.Part })
			if len(parts) < 2 {
				d.leaveOut("%s, for each %s that has no partner of its kind", kind, parts[0].Kind)
			} else if d.supported(Probe{Kind: kind, From: parts[0], To: parts[1]}) {
				c.add(together[0].scope, parts)
			}
		}
		if len(c.groups) > 0 {
			checks = append(checks, c)
		}
	}
	return checks
}

func (d *diagnosis) supported(probe Probe) bool {
	err := d.meter.Supports(probe)
	if err != nil {
		d.leaveOut("%s: %v", probe.Kind, err)
	}
	return err == nil
}

func (c *check) add(where scope, parts []Part) {
	g := &group{scope: where}
	for position, part := range parts {
		g.stations = append(g.stations, newStation(part, g, position, c.kind.paired()))
	}
	c.groups = append(c.groups, g)
}
