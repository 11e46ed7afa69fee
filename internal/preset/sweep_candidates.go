package preset

import (
	"cmp"
	"slices"

	"transferbench/internal/session"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// candidates describes the transfers that sweep and rsweep combine.
type candidates struct {
	nodes, gpus                      hostInt
	threads, blocks                  int
	sources, executors, destinations string
	// hops has no upper end if last is negative.
	hops span
}

// list returns every transfer that the letters allow, by executor, source and destination, and refuses fewer than least.
func (c *candidates) list(b *Bench, least int) ([]transfer.Transfer, error) {
	nodes, errNodes := b.devices(&c.nodes, "NUMA nodes")
	gpus, errGPUs := b.gpus(&c.gpus, 0)
	if err := cmp.Or(errNodes, errGPUs); err != nil {
		return nil, err
	}
	var all []transfer.Transfer
	for _, letter := range c.executors {
		mover, owners := copier{kind: transfer.ExecutorKind(letter), subExecutors: c.blocks}, gpus
		if mover.kind == transfer.CPU {
			mover.subExecutors, owners = c.threads, nodes
		}
		for _, owner := range rankMajor(noMemory, b.Ranks, owners) {
			for _, from := range expandLetters(b, c.sources, nodes, gpus) {
				for _, to := range expandLetters(b, c.destinations, nodes, gpus) {
					if t := mover.by(owner, only(from), only(to), b.Bytes); c.wanted(b.host(), &t) {
						all = append(all, t)
					}
				}
			}
		}
	}

	wanted := len(all)
	all = slices.DeleteFunc(all, func(t transfer.Transfer) bool { return !b.can(&b.Options, t) })
	if len(all) < least {
		return nil, session.Unfit("a test needs SWEEP_MIN=%d transfer(s), and SWEEP_SRC, SWEEP_EXE and SWEEP_DST give %d that can run here", least, len(all))
	}
	if len(all) < wanted {
		b.Warn("Leaving out %d of %d transfers that cannot run here, such as %v", wanted-len(all), wanted, b.impossible)
	}
	return all, nil
}

func expandLetters(b *Bench, letters string, nodes, gpus int) []transfer.Memory {
	var places []transfer.Memory
	for _, letter := range letters {
		kind, count := transfer.MemoryKind(letter), nodes
		if kind == noMemory {
			count = 1
		} else if kind.IndexedByGPU() {
			count = gpus
		}
		places = append(places, rankMajor(kind, b.Ranks, count)...)
	}
	return places
}

// wanted reports whether a transfer touches memory, and keeps within the bounds on hops.
// With a bound above 0 it must also stay among GPUs that XGMI links.
func (c *candidates) wanted(host *topology.Host, t *transfer.Transfer) bool {
	buffers, hops := slices.Concat(t.Sources, t.Destinations), 0
	onXGMI := t.Executor.Kind.OnGPU()
	for _, m := range buffers {
		switch {
		case !t.Executor.Kind.OnGPU() || !m.Kind.OnGPU():
			onXGMI = false
		case m.Index == t.Executor.Index:
		case host.GPUs[t.Executor.Index].Links[m.Index].Type == "XGMI":
			hops += host.GPUs[t.Executor.Index].Links[m.Index].Hops
		default:
			onXGMI = false
		}
	}
	bounded := c.hops.first > 0 || c.hops.last > 0
	return len(buffers) > 0 && (onXGMI || !bounded) && hops >= c.hops.first && (c.hops.last < 0 || hops <= c.hops.last)
}
