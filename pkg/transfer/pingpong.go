package transfer

import (
	"errors"
	"fmt"
	"slices"

	"transferbench/pkg/topology"
)

const (
	// MaxLaps is the most laps of a ping-pong in one iteration. The time of each is kept until the iteration ends.
	MaxLaps = 1 << 20
	// endsPerCU is how many blocks every GPU can keep running on one compute unit.
	endsPerCU = 8
)

// Slots is the number of places in its buffer that a flag moves through.
func (o *PingPongOptions) Slots() int64 {
	if o.Stride == 0 {
		return 1
	}
	return (o.FlagBytes + o.Stride - 1) / o.Stride
}

// Routes lists the route of a transfer and, for a ping-pong, then that of the reply.
func (t *Transfer) Routes() []*Route {
	if t.PingPong == nil {
		return []*Route{&t.Route}
	}
	return []*Route{&t.Route, &t.PingPong.Reply}
}

func (c checker) pingPong(t *Transfer) error {
	if laps := t.PingPong.Laps; laps < 1 || laps > MaxLaps {
		return fmt.Errorf("the number of laps must be 1 to %d, not %d; NUM_ITERATIONS repeats them", MaxLaps, laps)
	}
	routes := t.Routes()
	for i, name := range []string{"ping", "pong"} {
		if err := c.half(routes[i]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	ping, pong := routes[0], routes[1]
	if ping.Executor.Kind.IsNIC() || pong.Executor.Kind.IsNIC() {
		return c.mirrored(ping, pong)
	}
	if ping.Executor.Rank != pong.Executor.Rank {
		return c.acrossRanks(ping, pong)
	}
	return c.eachPolls(ping, pong)
}

func (c checker) half(r *Route) error {
	switch e := &r.Executor; {
	case len(r.Sources) > 1 || len(r.Destinations) != 1:
		return errors.New("it needs one destination for its flag, and at most one source")
	case e.Kind.IsNIC():
	case e.Kind != CPU && e.Kind != GFX:
		return fmt.Errorf("the %s executor cannot wait for a flag; use C, G or a NIC", e.Kind.Name())
	case e.HasSub:
		return errors.New("it takes no sub-index")
	}
	return c.route(r)
}

// eachPolls checks that each end can reach the flag that the other writes.
func (c checker) eachPolls(ping, pong *Route) error {
	for _, pair := range [][2]*Route{{ping, pong}, {pong, ping}} {
		writer, reader, flag := pair[0].Executor, pair[1].Executor, pair[0].Destinations[0]
		if flag.Rank != writer.Rank && flag.Rank != reader.Rank {
			return fmt.Errorf("the flag in %s is on the rank of neither end", flag.Format(true))
		}
		if err := c.route(&Route{Sources: []Memory{flag}, Executor: reader}); err != nil {
			return fmt.Errorf("%s cannot poll its flag: %w", reader.Format(len(c.cluster) > 1), err)
		}
	}
	return nil
}

// acrossRanks is strict because lent memory is mapped for just two GPUs: its owner and its borrower.
func (c checker) acrossRanks(ping, pong *Route) error {
	ends := []Device{ping.Executor.Device, pong.Executor.Device}
	for _, r := range []*Route{ping, pong} {
		flag := r.Destinations[0]
		if r.Executor.Kind != GFX || !flag.Kind.OnGPU() || !slices.Contains(ends, Device{GFX, flag.Index, flag.Rank}) {
			return errors.New("ends on different ranks must be NICs, or GPUs with both flags in their own memory")
		}
	}
	return c.eachPolls(ping, pong)
}

func (c checker) mirrored(ping, pong *Route) error {
	// Both routes have been checked.
	pingNIC, pingFar, _ := ping.Devices(c.cluster)
	pongNIC, pongFar, _ := pong.Devices(c.cluster)
	if pingNIC != pongFar || pingFar != pongNIC {
		return errors.New("over a NIC, the pong must come back through the same two NICs, as in (R0C0->R0I0.1->R1C0)+(R1C0->R1I1.0->R0C0)")
	}
	for _, r := range []*Route{ping, pong} {
		switch source := r.Sources[0]; {
		case source.Rank != r.Executor.Rank:
			return errors.New("a flag is written, not read: each NIC must be on the rank of its source")
		case source.Kind.OnGPU() || r.Destinations[0].Kind.OnGPU():
			return errors.New("a CPU thread drives each NIC of a ping-pong, so its buffers must be host memory")
		}
	}
	return nil
}

// checkPingPongs makes sure that all ends, which wait for each other, can run at once.
func (p *Plan) checkPingPongs(transfers []Transfer, options *Options, cluster topology.Cluster) error {
	if len(p.PingPongs) == 0 {
		return nil
	}
	if options.SubIterations > 1 {
		p.warn(nil, "NUM_SUBITERATIONS does not apply to ping-pongs, which have their laps")
	}
	var devices []Device
	ends := map[Device][]int{}
	for _, i := range p.PingPongs {
		for _, r := range transfers[i].Routes() {
			device := r.Executor.Device
			if ends[device] == nil {
				devices = append(devices, device)
			}
			ends[device] = append(ends[device], i)
		}
	}
	for _, d := range devices {
		name, host, count := d.Format(len(cluster) > 1), &cluster[d.Rank], len(ends[d])
		switch {
		case d.Kind == GFX && count > endsPerCU*host.GPUs[d.Index].CUs:
			return fmt.Errorf("%s has %d ping-pong ends, and can run %d at once", name, count, endsPerCU*host.GPUs[d.Index].CUs)
		case d.Kind == CPU && count+p.workers(d, transfers, options) > len(host.Nodes[d.Index].CPUs):
			p.warn(slices.Compact(ends[d]), "%s has more threads than its %d CPUs, so its round trips include waiting for a turn", name, len(host.Nodes[d.Index].CPUs))
		}
	}
	return nil
}

// workers counts the sub-executors that move data on a device.
func (p *Plan) workers(device Device, transfers []Transfer, options *Options) int {
	for _, e := range p.Executors {
		if e.Device == device {
			return e.workers(transfers, options)
		}
	}
	return 0
}
