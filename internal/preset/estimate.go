package preset

import (
	"cmp"
	"slices"
	"time"

	"transferbench/pkg/coordinator"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Round figures for today's servers, good enough to tell seconds from hours and to weigh one test against another.
const (
	threadGBps    = 10
	blockGBps     = 25
	linkGBps      = 50
	nicGBps       = 10
	gpuMemoryGBps = 2000
	lapTime       = 5 * time.Microsecond
	launchTime    = 20 * time.Microsecond
	// extraPasses stands for filling and checking.
	extraPasses = 2
)

// estimateTime is how long a test might take: as long as its slowest transfer.
func estimateTime(test *coordinator.Test, cluster topology.Cluster) time.Duration {
	var pass time.Duration
	for i := range test.Transfers {
		if t := &test.Transfers[i]; t.PingPong != nil {
			pass = max(pass, time.Duration(t.PingPong.Laps)*lapTime)
		} else {
			pass = max(pass, time.Duration(float64(t.Bytes)/estimateGBps(t, cluster)))
		}
	}
	options := &test.Options
	iteration := float64(launchTime) + float64(pass)*float64(options.SubIterations)
	timed := iteration * float64(options.Iterations)
	if options.Iterations < 0 {
		timed = float64(time.Second) * float64(-options.Iterations)
	}
	const longest = 48 * time.Hour // keeps the sum of a rehearsal from overflowing
	return time.Duration(min(timed+iteration*float64(options.Warmups)+float64(pass*extraPasses), float64(longest)))
}

func estimateGBps(t *transfer.Transfer, cluster topology.Cluster) float64 {
	e := &t.Executor
	if e.Kind.IsNIC() {
		if nic, _, err := t.Devices(cluster); err == nil {
			return cmp.Or(cluster[nic.Rank].NICs[nic.Index].RateGbps/8, nicGBps)
		}
		return nicGBps
	}
	ceiling := float64(gpuMemoryGBps)
	far := func(m transfer.Memory) bool { return !m.Kind.OnGPU() || m.Index != e.Index || m.Rank != e.Rank }
	if slices.ContainsFunc(t.Sources, far) || slices.ContainsFunc(t.Destinations, far) {
		ceiling = linkGBps
	}
	switch e.Kind {
	case transfer.CPU:
		return min(ceiling, float64(t.SubExecutors)*threadGBps)
	case transfer.GFX, transfer.TDM:
		return min(ceiling, float64(t.SubExecutors)*blockGBps)
	default:
		return ceiling
	}
}

// A footprint is the most bytes that buffers take on one GPU, and on one host.
type footprint struct{ gpu, host int64 }

func (f footprint) max(other footprint) footprint {
	return footprint{max(f.gpu, other.gpu), max(f.host, other.host)}
}

func estimateMemory(test *coordinator.Test) footprint {
	type gpu struct{ rank, index int }
	onGPU, onHost := map[gpu]int64{}, map[int]int64{}
	var most footprint
	for i := range test.Transfers {
		t := &test.Transfers[i]
		for _, m := range slices.Concat(t.Sources, t.Destinations) {
			if bytes := t.Bytes + test.Options.Data.ByteOffset; m.Kind.OnGPU() {
				onGPU[gpu{m.Rank, m.Index}] += bytes
			} else {
				onHost[m.Rank] += bytes
			}
			most = most.max(footprint{onGPU[gpu{m.Rank, m.Index}], onHost[m.Rank]})
		}
	}
	return most
}
