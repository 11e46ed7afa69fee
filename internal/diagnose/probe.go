package diagnose

import (
	"fmt"
	"math/bits"
	"strings"

	"transferbench/internal/words"
	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

// Kind is a kind of measurement. Its value is its name in the output.
type Kind string

// The kinds that measure one part.
const (
	HostMemory  Kind = "host memory"
	GPUMemory   Kind = "GPU memory"
	ToGPU       Kind = "host to GPU"
	FromGPU     Kind = "GPU to host"
	ToAllGPUs   Kind = "host to all GPUs"
	FromAllGPUs Kind = "all GPUs to host"
)

// The kinds that measure the path from one part to another.
const (
	GPULink Kind = "GPU to GPU"
	NICLink Kind = "NIC to NIC"
	PodLink Kind = "pod link"
)

func (k Kind) paired() bool { return k == GPULink || k == NICLink || k == PodLink }

// crossesPCIe reports whether the kind moves data between one device and host memory.
func (k Kind) crossesPCIe() bool { return k == ToGPU || k == FromGPU || k == NICLink }

// Probe is one measurement that the search wants.
type Probe struct {
	Kind Kind
	// From and To are the same part unless the kind measures a path.
	From, To Part
	// Harder spends more sub-executors or queue pairs, to see whether they were the limit.
	Harder bool
	// Long takes more samples, to catch stalls. It is the same for all probes of a round.
	Long bool
}

// Reading is the outcome of a probe.
type Reading struct {
	// GBps is the rate of the better samples: what the parts can do when nothing disturbs them.
	GBps float64
	// Stalls counts the samples that took far longer than the usual one.
	Stalls           int
	UsualNs, WorstNs float64
	// Failure is set if there is no rate.
	Failure *transfer.Failure
}

func (r *Reading) failed() bool { return r.Failure != nil }

// corrupt means that the data arrived, but wrong.
func (r *Reading) corrupt() bool {
	return r.failed() && !r.Failure.Stuck && r.Failure.Stage == collective.StageValidate.String()
}

const (
	mebibyte = 1 << 20
	// Copies within a memory have to outgrow its caches. Those over a link only have to outlast their start.
	memoryBytes = 256 * mebibyte
	linkBytes   = 64 * mebibyte
	// A NIC gets what it can send in nicTransferNs, and nicBytes at least.
	nicBytes      = 4 * mebibyte
	nicTransferNs = 2e6

	mostThreads = 32
	queuePairs  = 4
	harderBy    = 4
)

// bytes is the size of the probe's transfers.
func (s *site) bytes(p Probe, given int64) int64 {
	const cacheMultiple, memoryShare = 4, 16
	switch {
	case given > 0:
		return given
	case p.Kind == HostMemory:
		return min(memoryBytes, powerOfTwo(s.node(p.From).MemoryBytes/memoryShare))
	case p.Kind == GPUMemory:
		gpu := s.gpu(p.From)
		return powerOfTwo(min(max(memoryBytes, cacheMultiple*gpu.CacheBytes), gpu.MemoryBytes/memoryShare))
	case p.Kind == NICLink:
		return max(nicBytes, powerOfTwo(int64(s.nic(p.From).RateGbps/8*nicTransferNs)))
	}
	return linkBytes
}

// powerOfTwo rounds down, but not below a mebibyte.
func powerOfTwo(bytes int64) int64 { return 1 << (bits.Len64(uint64(max(bytes, mebibyte))) - 1) }

// transfers is the work behind a probe: one transfer, or one for each GPU of a host.
func (s *site) transfers(p Probe, givenBytes int64) []transfer.Transfer {
	single, many := map[Kind]Kind{ToAllGPUs: ToGPU, FromAllGPUs: FromGPU}[p.Kind]
	if !many {
		route, subExecutors := s.route(p)
		if p.Harder {
			subExecutors *= harderBy
		}
		return []transfer.Transfer{{Route: route, SubExecutors: subExecutors, Bytes: s.bytes(p, givenBytes)}}
	}
	return collect(s.owned[GPU][p.From.Rank], func(gpu Part) transfer.Transfer {
		return s.transfers(Probe{Kind: single, From: gpu, To: gpu}, givenBytes)[0]
	})
}

func (s *site) route(p Probe) (route transfer.Route, subExecutors int) {
	from, to, kind := p.From, p.To, transfer.GFX
	switch p.Kind {
	case HostMemory:
		kind, subExecutors = transfer.CPU, s.threads(p.From)
	case NICLink:
		from, to = s.nearestMemory(from), s.nearestMemory(to)
		kind, subExecutors = transfer.NIC, queuePairs
	case ToGPU:
		from = s.nearestMemory(from)
	case FromGPU:
		to = s.nearestMemory(to)
	}
	switch {
	case (p.Kind == ToGPU || p.Kind == FromGPU) && !p.Harder: // a DMA engine has nothing to add, so harder is a kernel
		kind, subExecutors = transfer.DMA, 1
	case kind == transfer.GFX:
		subExecutors = s.gpu(p.From).CUs
	}
	executor := transfer.Executor{Device: transfer.Device{Kind: kind, Index: p.From.Index, Rank: p.From.Rank}}
	if p.Kind == NICLink {
		executor.Sub, executor.HasSub = p.To.Index, true
	}
	return transfer.Route{Sources: buffer(from), Executor: executor, Destinations: buffer(to)}, subExecutors
}

func (s *site) threads(node Part) int { return min(len(s.node(node).CPUs), mostThreads) }

func buffer(p Part) []transfer.Memory {
	kind := transfer.HostPinned
	if p.Kind == GPU {
		kind = transfer.GPUDefault
	}
	return []transfer.Memory{{Kind: kind, Index: p.Index, Rank: p.Rank}}
}

// command runs the probes at the same time, under the launcher and variables of the diagnosis.
func (d *diagnosis) command(probes ...Probe) string {
	var routes []string
	var last transfer.Transfer
	for _, probe := range probes {
		for _, last = range d.transfers(probe, d.Bytes) {
			routes = append(routes, "("+last.Format(len(d.cluster) > 1)+")")
		}
	}
	variables := ""
	if probes[0].Long {
		variables = fmt.Sprintf("NUM_ITERATIONS=%d SHOW_ITERATIONS=1 ", longIterations)
	}
	return fmt.Sprintf(`%stransferbench cmdline %s "%d %d %s"`,
		variables, words.Size(last.Bytes), len(routes), last.SubExecutors, strings.Join(routes, " "))
}
