package transfer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"transferbench/pkg/topology"
)

// MaxSubExecutors is the most sub-executors of one transfer, and of one kernel launch.
const MaxSubExecutors = 65535

// CheckTransfer returns why a transfer cannot run on the cluster, or nil. It touches no hardware.
func CheckTransfer(t *Transfer, options *Options, cluster topology.Cluster) error {
	switch {
	case t.PingPong != nil:
		return checker{options, cluster}.pingPong(t)
	case t.Bytes <= 0 || t.Bytes%4 != 0:
		return fmt.Errorf("the size must be a positive multiple of 4 bytes, not %d", t.Bytes)
	case t.SubExecutors < 1 || t.SubExecutors > MaxSubExecutors:
		return fmt.Errorf("the number of sub-executors must be 1 to %d, not %d", MaxSubExecutors, t.SubExecutors)
	}
	return checker{options, cluster}.route(&t.Route)
}

type checker struct {
	options *Options
	cluster topology.Cluster
}

func (c checker) route(r *Route) error {
	switch sources, destinations := len(r.Sources), len(r.Destinations); {
	case sources+destinations == 0:
		return errors.New("it has neither a source nor a destination")
	case max(sources, destinations) > MaxBuffers:
		return fmt.Errorf("it has %d sources and %d destinations; the limit is %d of each", sources, destinations, MaxBuffers)
	}
	if err := c.eachBuffer(r, c.memory); err != nil {
		return err
	}
	e := &r.Executor
	if err := exists("rank", e.Rank, len(c.cluster)); err != nil {
		return fmt.Errorf("executor: %w", err)
	}
	switch {
	case e.Kind == CPU:
		return c.cpu(r)
	case e.Kind.OnGPU():
		return c.gpu(r)
	case e.Kind.IsNIC():
		return c.nic(r)
	}
	return fmt.Errorf("%q is not a kind of executor", e.Kind)
}

func (c checker) eachBuffer(r *Route, check func(Memory) error) error {
	for i, m := range r.Sources {
		if err := check(m); err != nil {
			return fmt.Errorf("source %d (%s): %w", i, m.Format(len(c.cluster) > 1 || m.Rank != 0), err)
		}
	}
	for i, m := range r.Destinations {
		if err := check(m); err != nil {
			return fmt.Errorf("destination %d (%s): %w", i, m.Format(len(c.cluster) > 1 || m.Rank != 0), err)
		}
	}
	return nil
}

func (c checker) memory(m Memory) error {
	if m.Kind.Name() == "" {
		return fmt.Errorf("%q is not a kind of memory", m.Kind)
	}
	if err := exists("rank", m.Rank, len(c.cluster)); err != nil {
		return err
	}
	host, gpu := &c.cluster[m.Rank], 0
	if m.Kind.IndexedByGPU() {
		if err := hasGPU(c.cluster, m.Rank, m.Index); err != nil {
			return err
		}
		gpu = m.Index
	}
	switch {
	case m.Kind == HostPinned || m.Kind == HostUnpinned:
	case len(host.GPUs) == 0:
		return fmt.Errorf("%s memory comes from a GPU runtime, and there is no GPU", m.Kind.Name())
	case !strings.ContainsRune(host.GPUs[gpu].Can.MemoryKinds, rune(m.Kind)):
		return fmt.Errorf("%s has no %s memory", host.GPUs[gpu].Name, m.Kind.Name())
	}
	if m.Kind.OnGPU() {
		return nil
	}
	node := m.Node(c.cluster)
	if node == topology.Unknown && m.Kind == HostNearGPU {
		return fmt.Errorf("the system does not say which NUMA node is nearest GPU %d", m.Index)
	}
	if err := existsOn(c.cluster, m.Rank, "NUMA node", node, len(host.Nodes)); err != nil {
		return err
	}
	if host.Nodes[node].MemoryBytes == 0 {
		return fmt.Errorf("NUMA node %d has no memory that the cpuset allows", node)
	}
	return nil
}

func (c checker) cpu(r *Route) error {
	e := &r.Executor
	host := &c.cluster[e.Rank]
	if err := existsOn(c.cluster, e.Rank, "NUMA node", e.Index, len(host.Nodes)); err != nil {
		return fmt.Errorf("executor: %w", err)
	}
	if len(host.Nodes[e.Index].CPUs) == 0 {
		return fmt.Errorf("executor: NUMA node %d has no CPU that the cpuset allows", e.Index)
	}
	return c.eachBuffer(r, func(m Memory) error {
		switch {
		case m.Rank != e.Rank:
			return fmt.Errorf("a CPU on rank %d cannot reach another rank; use a NIC executor", e.Rank)
		case m.Kind.OnGPU() && m.Kind != GPUManaged && !host.GPUs[m.Index].Can.HostAccess:
			return fmt.Errorf("a CPU cannot address the memory of %s; use a GPU executor or managed memory", host.GPUs[m.Index].Name)
		}
		return nil
	})
}

func (c checker) nic(r *Route) error {
	active, far, err := r.Devices(c.cluster)
	if err != nil {
		return err
	}
	near, other := &c.cluster[active.Rank], &c.cluster[far.Rank]
	if near.NICTransport != other.NICTransport {
		return fmt.Errorf("rank %d uses %s and rank %d %s; set TB_NIC_TRANSPORT alike", active.Rank, near.NICTransport, far.Rank, other.NICTransport)
	}
	if a, b := &near.NICs[active.Index], &other.NICs[far.Index]; near.NICTransport == topology.Verbs && a.LinkLayer != b.LinkLayer {
		return fmt.Errorf("%s is %s and %s is %s", a.Name, a.LinkLayer, b.Name, b.LinkLayer)
	}
	return c.eachBuffer(r, func(m Memory) error {
		if m.Kind.OnGPU() && near.NICTransport == topology.TCP {
			return errors.New("the TCP transport moves host memory only")
		}
		return nil
	})
}

func (c checker) gpu(r *Route) error {
	e := &r.Executor
	if err := hasGPU(c.cluster, e.Rank, e.Index); err != nil {
		return fmt.Errorf("executor: %w", err)
	}
	gpu := &c.cluster[e.Rank].GPUs[e.Index]
	if err := c.capable(r, gpu); err != nil {
		return err
	}
	// Streams stage unpinned memory; kernels and bare engines have to address it.
	staged := e.Kind == BatchedDMA || e.Kind == DMA && !e.HasSub && !c.options.DirectDMA
	return c.eachBuffer(r, func(m Memory) error {
		switch {
		case m.Rank != e.Rank:
			return c.remote(m, e.Rank)
		case m.Kind == HostUnpinned && !staged && (e.Kind == DMA || !gpu.Can.PageableAccess):
			return fmt.Errorf("this executor of %s cannot address unpinned memory; use C", gpu.Name)
		case m.Kind.OnGPU() && m.Index != e.Index && !gpu.Links[m.Index].Peer:
			return fmt.Errorf("GPU %d has no peer access to GPU %d; check the IOMMU, ACS and large-BAR settings", e.Index, m.Index)
		}
		return nil
	})
}

func (c checker) capable(r *Route, gpu *topology.GPU) error {
	e := &r.Executor
	copies := e.Kind == DMA || e.Kind == BatchedDMA
	switch {
	case copies && (len(r.Sources) != 1 || len(r.Destinations) == 0):
		return fmt.Errorf("the %s executor needs exactly one source and at least one destination", e.Kind.Name())
	case e.Kind == TDM && (len(r.Sources) != 1 || len(r.Destinations) != 1):
		return errors.New("the TDM executor needs exactly one source and one destination")
	case e.Kind == TDM && !gpu.Can.BulkCopy:
		return fmt.Errorf("%s (%s) has no bulk mover for the TDM executor", gpu.Name, gpu.Arch)
	case e.Kind == TDM && c.options.TDM.SharedBytes > gpu.SharedBytes:
		return fmt.Errorf("TDM_LDS_BYTES=%d is above the %d bytes that a block can have", c.options.TDM.SharedBytes, gpu.SharedBytes)
	case e.Kind == BatchedDMA && !gpu.Can.BatchedDMA:
		return errors.New("the BMA executor needs HIP 7.1 or CUDA 12.8")
	case e.Kind == DMA && c.options.DirectDMA && !gpu.Can.DirectDMA:
		return fmt.Errorf("USE_HSA_DMA is set, and %s has no HSA runtime", gpu.Name)
	case !e.HasSub:
		return nil
	case e.Kind == GFX:
		return exists("XCC", e.Sub, gpu.XCCs)
	case e.Kind == DMA:
		return exists("selectable DMA engine", e.Sub, gpu.Engines)
	}
	return fmt.Errorf("the %s executor takes no sub-index", e.Kind.Name())
}

func (c checker) remote(m Memory, user int) error {
	switch {
	case !m.Kind.OnGPU():
		return fmt.Errorf("a GPU on rank %d cannot reach another rank's host memory; use a NIC executor", user)
	case !slices.Contains([]MemoryKind{GPUDefault, GPUUncached}, m.Kind):
		return fmt.Errorf("%s memory cannot be lent to another rank; use G or U", m.Kind.Name())
	case c.cluster.Sharing(m.Rank, user) == topology.NoSharing:
		return fmt.Errorf("ranks %d and %d are neither on one machine nor in one pod with fabric handles "+
			"(TB_FORCE_SINGLE_POD=1 declares a pod); use a NIC executor", m.Rank, user)
	}
	return nil
}
