package transfer

import (
	"errors"
	"fmt"

	"transferbench/pkg/topology"
)

// Devices returns the device that does a route's work and, for a NIC, the one at the far end.
// NearestNIC is resolved to NIC.
func (r *Route) Devices(cluster topology.Cluster) (active, far Device, err error) {
	e := &r.Executor
	if !e.Kind.IsNIC() {
		return e.Device, Device{}, nil
	}
	if len(r.Sources) != 1 || len(r.Destinations) != 1 {
		return active, far, errors.New("a NIC transfer needs exactly one source and one destination")
	}
	if !e.HasSub {
		return active, far, errors.New("a NIC transfer needs the far end as its sub-index, as in I0.1")
	}
	farRank := r.Destinations[0].Rank
	switch e.Rank {
	case r.Sources[0].Rank:
	case r.Destinations[0].Rank:
		farRank = r.Sources[0].Rank
	default:
		return active, far, fmt.Errorf("the NIC on rank %d is beside neither the source nor the destination", e.Rank)
	}
	if active, err = resolveNIC(cluster, Device{e.Kind, e.Index, e.Rank}, e.Slot); err != nil {
		return active, far, err
	}
	far, err = resolveNIC(cluster, Device{e.Kind, e.Sub, farRank}, e.SubSlot)
	return active, far, err
}

func resolveNIC(cluster topology.Cluster, d Device, slot int) (Device, error) {
	if err := exists("rank", d.Rank, len(cluster)); err != nil {
		return d, err
	}
	host := &cluster[d.Rank]
	if host.NICTransport == "" {
		return d, fmt.Errorf("rank %d has no RDMA, because libibverbs.so.1 cannot be loaded; TB_NIC_TRANSPORT=tcp uses IP interfaces instead", d.Rank)
	}
	if d.Kind == NearestNIC {
		if err := hasGPU(cluster, d.Rank, d.Index); err != nil {
			return d, err
		}
		nearest := host.GPUs[d.Index].NICs
		if slot < 0 || slot >= len(nearest) {
			return d, fmt.Errorf("GPU %d of rank %d has no nearest NIC in slot %c: it has %d", d.Index, d.Rank, 'A'+slot, len(nearest))
		}
		d = Device{NIC, nearest[slot], d.Rank}
	}
	if err := existsOn(cluster, d.Rank, "NIC", d.Index, len(host.NICs)); err != nil {
		return d, err
	}
	if nic := &host.NICs[d.Index]; !nic.Active {
		return d, fmt.Errorf("NIC %d (%s) of rank %d is not active", d.Index, nic.Name, d.Rank)
	}
	return d, nil
}

// Node is the position of the NUMA node that holds host memory.
func (m Memory) Node(cluster topology.Cluster) int {
	if m.Kind.IndexedByGPU() {
		return cluster[m.Rank].GPUs[m.Index].Node
	}
	return m.Index
}

func exists(what string, index, count int) error {
	if index >= 0 && index < count {
		return nil
	}
	return fmt.Errorf("there is no %s %d: found %d", what, index, count)
}

func existsOn(cluster topology.Cluster, rank int, what string, index, count int) error {
	err := exists(what, index, count)
	if err != nil && len(cluster) > 1 {
		return fmt.Errorf("%w on rank %d (%s)", err, rank, cluster[rank].Name)
	}
	return err
}

func hasGPU(cluster topology.Cluster, rank, index int) error {
	host := &cluster[rank]
	err := existsOn(cluster, rank, "GPU", index, len(host.GPUs))
	if err != nil && host.WhyNoGPUs != "" {
		return fmt.Errorf("%w; %s", err, host.WhyNoGPUs)
	}
	return err
}
