package transfer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"transferbench/pkg/topology"
)

// Plan is a test that has been checked against a cluster and grouped by executor. Every rank makes the same one.
type Plan struct {
	// Executors is ordered by rank, kind and index.
	Executors []PlannedExecutor
	// PingPongs are the positions of the ping-pongs, which belong to no executor.
	PingPongs []int
	Warnings  []Warning
	// warned finds the warning with a text.
	warned map[string]int
}

// PlannedExecutor is a device and the positions of its transfers, ascending.
type PlannedExecutor struct {
	Device    Device
	Transfers []int
}

// executorOrder is the order of kinds in a result.
const executorOrder = "CGDIBT"

// Check returns the first reason why a test cannot run on the cluster, or else its warnings.
func Check(transfers []Transfer, options *Options, cluster topology.Cluster) ([]Warning, error) {
	plan, err := NewPlan(transfers, options, cluster, nil)
	return plan.Warnings, err
}

// NewPlan checks and groups the transfers. Those for which skip, if given, is true are left out.
func NewPlan(transfers []Transfer, options *Options, cluster topology.Cluster, skip func(index int) bool) (Plan, error) {
	if err := options.Validate(); err != nil {
		return Plan{}, err
	}
	return planWithValidOptions(transfers, options, cluster, skip)
}

func planWithValidOptions(transfers []Transfer, options *Options, cluster topology.Cluster, skip func(index int) bool) (Plan, error) {
	var plan Plan
	positions := make(map[Device]int, min(len(cluster), len(transfers)))
	for i := range transfers {
		if skip != nil && skip(i) {
			continue
		}
		t := &transfers[i]
		if err := CheckTransfer(t, options, cluster); err != nil {
			return Plan{}, fmt.Errorf("transfer %d (%s): %w", i, t.Format(len(cluster) > 1), err)
		}
		if t.PingPong != nil {
			plan.PingPongs = append(plan.PingPongs, i)
			continue
		}
		device, _, _ := t.Devices(cluster) // checked above
		position, ok := positions[device]
		if !ok {
			position, positions[device] = len(plan.Executors), len(plan.Executors)
			plan.Executors = append(plan.Executors, PlannedExecutor{Device: device})
		}
		plan.Executors[position].Transfers = append(plan.Executors[position].Transfers, i)
		plan.warnTransfer(i, t, options)
	}
	slices.SortFunc(plan.Executors, func(a, b PlannedExecutor) int {
		order := func(d Device) int { return strings.IndexByte(executorOrder, byte(d.Kind)) }
		return cmp.Or(a.Device.Rank-b.Device.Rank, order(a.Device)-order(b.Device), a.Device.Index-b.Device.Index)
	})
	for _, e := range plan.Executors {
		if err := plan.checkExecutor(e, transfers, options, cluster); err != nil {
			return Plan{}, err
		}
	}
	plan.warnOfSharing(transfers, options, cluster)
	plan.warnOfGuesses(transfers, cluster)
	if err := plan.checkPingPongs(transfers, options, cluster); err != nil {
		return Plan{}, err
	}
	return plan, nil
}

// Workers is how many of a transfer's sub-executors get work.
func (t *Transfer) Workers(blockBytes int64) int {
	return int(min(int64(t.SubExecutors), (t.Bytes+blockBytes-1)/blockBytes))
}

func (e PlannedExecutor) workers(transfers []Transfer, options *Options) (count int) {
	for _, i := range e.Transfers {
		count += transfers[i].Workers(options.Data.BlockBytes)
	}
	return count
}

func (p *Plan) checkExecutor(e PlannedExecutor, transfers []Transfer, options *Options, cluster topology.Cluster) error {
	kind, host := e.Device.Kind, &cluster[e.Device.Rank]
	name := func() string {
		if len(cluster) > 1 {
			return fmt.Sprintf("%s %d of rank %d", kind.Name(), e.Device.Index, e.Device.Rank)
		}
		return fmt.Sprintf("%s %d", kind.Name(), e.Device.Index)
	}
	workers, targeted := e.workers(transfers, options), 0
	for _, i := range e.Transfers {
		if transfers[i].Executor.HasSub {
			targeted++
		}
	}
	if (kind == GFX || kind == DMA) && targeted != 0 && targeted != len(e.Transfers) {
		return fmt.Errorf("%s has a sub-index on %d of its %d transfers; give one to all or to none", name(), targeted, len(e.Transfers))
	}
	kernel := kind == GFX || kind == TDM
	if kernel && options.SingleStream && workers > MaxSubExecutors {
		return fmt.Errorf("%s has %d sub-executors in one launch; the limit is %d", name(), workers, MaxSubExecutors)
	}

	switch {
	case kind == CPU && workers > len(host.Nodes[e.Device.Index].CPUs):
		p.warnOf(e.Device, e.Transfers, "runs %d threads on %d CPUs, so they will take turns", workers, len(host.Nodes[e.Device.Index].CPUs))
	case kernel:
		gpu, unit := &host.GPUs[e.Device.Index], "CUs"
		room := gpu.CUs
		if kind == GFX && options.GFX.WaveSubExecutors {
			room, unit = room*options.GFX.BlockSize/gpu.WaveSize, "waves"
		}
		if workers > room {
			p.warnOf(e.Device, e.Transfers, "runs %d sub-executors on %d %s, so they may take turns", workers, room, unit)
		}
	}
	streams := kind.OnGPU() && (!kernel || !options.SingleStream)
	if queues := host.Runtime.HardwareQueues; streams && queues > 0 && len(e.Transfers) > queues {
		p.warnOf(e.Device, e.Transfers, "runs %d transfers on GPU_MAX_HW_QUEUES=%d queues, so they may take turns", len(e.Transfers), queues)
	}
	if kind == DMA && host.Runtime.DMADisabled {
		p.warnOf(e.Device, e.Transfers, "copies with kernels instead of engines, because HSA_ENABLE_SDMA=0")
	}
	if kind == GFX && options.GFX.Kernel == CopyKernel && slices.ContainsFunc(e.Transfers, func(i int) bool { return !transfers[i].IsCopy() }) {
		p.warnOf(e.Device, nil, "uses the general kernel despite GFX_KERNEL=1, because not all its transfers are plain copies")
	}
	return nil
}

// IsCopy reports whether the route has one source and one destination.
func (r *Route) IsCopy() bool { return len(r.Sources) == 1 && len(r.Destinations) == 1 }
