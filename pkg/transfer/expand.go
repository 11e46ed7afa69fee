package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"transferbench/pkg/topology"
)

// Expand lists the line's transfers on a cluster. Those without a size of their own get bytes.
// Only wildcards and nearest NICs are looked up: whether a named device exists is for Check to say.
func (l *Line) Expand(cluster topology.Cluster, bytes int64) ([]Transfer, error) {
	// Counting first refuses an endless line before any memory is spent on it.
	count := 0
	if err := l.expand(cluster, func(*entry, []Route) { count++ }); err != nil {
		return nil, err
	}
	transfers := make([]Transfer, 0, count)
	err := l.expand(cluster, func(e *entry, routes []Route) { transfers = append(transfers, e.transfer(routes, bytes)) })
	return transfers, err
}

// Check is the package's Check for the line's own transfers. Its error points at the entry that is at fault.
// The options, being those of every line in a file, must have been validated already.
func (l *Line) Check(transfers []Transfer, options *Options, cluster topology.Cluster) error {
	_, cause := planWithValidOptions(transfers, options, cluster, nil)
	if cause == nil {
		return nil
	}
	faulty := slices.IndexFunc(transfers, func(t Transfer) bool { return CheckTransfer(&t, options, cluster) != nil })
	column, index := l.entries[0].column, 0
	err := l.expand(cluster, func(e *entry, _ []Route) {
		if index == faulty {
			column = e.column
		}
		index++
	})
	return cmp.Or(err, error(&LineError{column, cause}))
}

func (e *entry) transfer(routes []Route, bytes int64) Transfer {
	t := Transfer{Route: routes[0].clone(), SubExecutors: e.subExecutors}
	if e.laps > 0 {
		t.PingPong = &PingPong{Reply: routes[1].clone(), Laps: e.laps}
	} else {
		t.Bytes = cmp.Or(e.bytes, bytes)
	}
	return t
}

func (r Route) clone() Route {
	r.Sources, r.Destinations = slices.Clone(r.Sources), slices.Clone(r.Destinations)
	return r
}

// expand visits every combination of every entry. The routes that it passes are overwritten afterwards.
func (l *Line) expand(cluster topology.Cluster, visit func(*entry, []Route)) error {
	x := expansion{cluster: cluster, visit: visit}
	for i := range l.entries {
		if err := x.expandEntry(&l.entries[i]); err != nil {
			return &LineError{l.entries[i].column, err}
		}
	}
	return nil
}

// expansion is the state of the nested loops over an entry's wildcards. Its methods return false to stop them all.
type expansion struct {
	cluster topology.Cluster
	visit   func(*entry, []Route)

	entry     *entry
	localRank int
	routes    []Route
	// fruitless counts the turns of a loop that come to nothing, which can be as endless as the transfers.
	transfers, fruitless int
}

func (x *expansion) expandEntry(e *entry) error {
	x.entry, x.routes = e, make([]Route, len(e.routes))
	for i := range e.routes {
		x.routes[i] = Route{Sources: blank(len(e.routes[i].sources)), Destinations: blank(len(e.routes[i].destinations))}
	}
	ranks := 1
	if e.any((*routePattern).usesLocalRank) {
		ranks = len(x.cluster)
	}
	before := x.transfers
	for x.localRank = range ranks {
		if !x.expandFrom(0, 0) {
			return fmt.Errorf("the line expands to more than the limit of %d transfers in one test", MaxTransfers)
		}
	}
	if x.transfers == before {
		return errors.New("this entry matches nothing here: a wildcard has no devices, or there is no nearest NIC")
	}
	return nil
}

func blank(count int) []Memory {
	if count == 0 {
		return nil
	}
	return make([]Memory, count)
}

// expandFrom loops over one field of one route, and within it over all that follow: sources, destinations, executor.
func (x *expansion) expandFrom(routeIndex, field int) bool {
	if routeIndex == len(x.routes) {
		x.transfers++
		x.visit(x.entry, x.routes)
		return x.transfers <= MaxTransfers
	}
	pattern, route := &x.entry.routes[routeIndex], &x.routes[routeIndex]
	switch destination := field - len(pattern.sources); {
	case destination < 0:
		return x.eachMemory(&pattern.sources[field], &route.Sources[field], func() bool { return x.expandFrom(routeIndex, field+1) })
	case destination < len(pattern.destinations):
		return x.eachMemory(&pattern.destinations[destination], &route.Destinations[destination],
			func() bool { return x.expandFrom(routeIndex, field+1) })
	}
	return x.eachExecutor(&pattern.executor, route, func() bool { return x.expandFrom(routeIndex+1, 0) })
}

// host is empty for a rank that does not exist, so that wildcards match nothing there.
func (x *expansion) host(rank int) *topology.Host {
	if rank >= len(x.cluster) {
		return &topology.Host{}
	}
	return &x.cluster[rank]
}

// each is the loop over one set of numbers.
func (x *expansion) each(n numbers, fallback, count int, inner func(int) bool) bool {
	return n.each(fallback, count, func(value int) bool {
		before := x.transfers
		more := inner(value)
		if x.transfers == before {
			x.fruitless++
		}
		return more && x.fruitless <= MaxTransfers
	})
}

// eachPlace loops over the ranks of a pattern, and within each over its indices.
func (x *expansion) eachPlace(p *placePattern, devices func(*topology.Host) int, inner func(rank, index int) bool) bool {
	return x.each(p.rank, x.localRank, len(x.cluster), func(rank int) bool {
		return x.each(p.index, 0, devices(x.host(rank)), func(index int) bool { return inner(rank, index) })
	})
}

func countNodes(host *topology.Host) int { return len(host.Nodes) }
func countGPUs(host *topology.Host) int  { return len(host.GPUs) }
func countNICs(host *topology.Host) int  { return len(host.NICs) }

func (x *expansion) eachMemory(p *placePattern, into *Memory, inner func() bool) bool {
	kind, devices := MemoryKind(p.letter), countNodes
	if kind.IndexedByGPU() {
		devices = countGPUs
	}
	return x.eachPlace(p, devices, func(rank, index int) bool {
		*into = Memory{kind, index, rank}
		return inner()
	})
}

func (x *expansion) eachExecutor(p *executorPattern, route *Route, inner func() bool) bool {
	if !p.index.given() {
		near, ok := x.nearestNIC(route.Sources[0])
		return !ok || x.eachFarNIC(p, near, route, inner)
	}
	devices := countGPUs
	switch p.kind() {
	case CPU:
		devices = countNodes
	case NIC:
		devices = countNICs
	default:
	}
	return x.eachPlace(&p.placePattern, devices, func(rank, index int) bool {
		if p.kind() == NearestNIC {
			return x.eachSlot(p.slot, rank, index, func(near nicEnd) bool { return x.eachFarNIC(p, near, route, inner) })
		}
		route.Executor = Executor{Device: Device{p.kind(), index, rank}}
		if !p.sub.given() || p.sub.all && (p.kind() == CPU || p.kind() == TDM) {
			return inner()
		}
		return x.each(p.sub, 0, x.countSubs(route), func(sub int) bool {
			route.Executor.Sub, route.Executor.HasSub = sub, true
			return inner()
		})
	})
}

// countSubs is the number of sub-indices of a route's executor.
func (x *expansion) countSubs(route *Route) int {
	e := route.Executor
	switch gpus := x.host(e.Rank).GPUs; {
	case e.Kind == NIC:
		return len(x.host(route.farMemory(e.Rank).Rank).NICs)
	case e.Kind == GFX && e.Index < len(gpus):
		return gpus[e.Index].XCCs
	case e.Kind == DMA && e.Index < len(gpus):
		return gpus[e.Index].Engines
	}
	return 0
}
