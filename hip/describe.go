package hip

import (
	"cmp"
	"errors"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"transferbench/internal/gpu/driver"
	"transferbench/internal/kernel"
	"transferbench/pkg/topology"
)

// linkTypes is indexed by hsa_amd_link_info_type_t.
var linkTypes = [...]string{"HT", "QPI", "PCIE", "INFB", "XGMI"}

// transfersPerClock turns the memory clock that the driver reports into a data rate. It is known for HBM alone.
var transfersPerClock = map[string]float64{"gfx906": 2, "gfx908": 2, "gfx90a": 2, "gfx942": 4, "gfx950": 4}

// inquiry asks a series of questions about one GPU and keeps the first failure.
type inquiry struct {
	*runtime
	index uintptr
	err   error
}

func (q *inquiry) check(err error) { q.err = cmp.Or(q.err, err) }

// unlessRefused drops the runtime's refusal of a question that not every version or device knows.
func unlessRefused(err error) error {
	if _, refused := errors.AsType[*driver.StatusError](err); refused {
		return nil
	}
	return err
}

func (q *inquiry) ask(attribute uintptr) (int, error) {
	var value int32
	err := q.attribute.Call(uintptr(unsafe.Pointer(&value)), attribute, q.index)
	return int(value), err
}

func (q *inquiry) number(attribute uintptr) int {
	value, err := q.ask(attribute)
	q.check(err)
	return value
}

// optional is 0 for an attribute that the runtime does not know.
func (q *inquiry) optional(attribute uintptr) int {
	value, err := q.ask(attribute)
	q.check(unlessRefused(err))
	return value
}

func (r *runtime) describe(index, count int, agents []gpuAgent) (topology.GPU, error) {
	q := inquiry{runtime: r, index: uintptr(index)}
	var record properties
	var address [64]byte
	q.check(r.properties.Call(uintptr(unsafe.Pointer(&record)), q.index))
	q.check(r.pciAddress.Call(uintptr(unsafe.Pointer(&address)), uintptr(len(address)), q.index))
	// The target's features follow its name: gfx942:sramecc+:xnack-.
	arch, _, _ := strings.Cut(unix.ByteSliceToString(record.arch[:]), ":")

	description := topology.GPU{
		Name: unix.ByteSliceToString(record.name[:]), Arch: arch,
		PCI: topology.PCI{Address: strings.ToLower(unix.ByteSliceToString(address[:]))},
		CUs: q.number(attributeMultiprocessors), WaveSize: q.number(attributeWarpSize),
		MemoryBytes: record.memoryBytes, CacheBytes: int64(q.number(attributeL2Bytes)), SharedBytes: q.number(attributeSharedBytes),
		PeakMemoryGBps: transfersPerClock[arch] * float64(q.number(attributeMemoryClockKHz)) * float64(q.number(attributeMemoryBusBits)/8) / 1e6,
		ClockKHz:       q.optional(attributeWallClockKHz),
		Can:            q.features(arch),
	}
	for other := range uintptr(count) {
		description.Links = append(description.Links, q.linkTo(other))
	}
	if q.err != nil {
		return description, q.err
	}
	agent, err := agentAt(agents, description.PCI.Address)
	description.Node, description.XCCs, description.Engines = agent.node, agent.xccs, agent.engines
	return description, err
}

func (q *inquiry) features(arch string) topology.Features {
	kinds := "CPBDHG"
	if q.version >= hasUncachedHost && !strings.HasPrefix(arch, "gfx120") {
		kinds += "K"
	}
	if q.number(attributeFineGrained) != 0 {
		kinds += "FU"
	}
	if q.number(attributeManagedMemory) != 0 {
		kinds += "M"
	}
	shares := q.version >= hasImport && q.optional(attributeVirtualMemory) != 0
	return topology.Features{
		MemoryKinds:    kinds,
		HostAccess:     q.number(attributeLargeBAR) != 0,
		PageableAccess: q.number(attributePageableAccess) != 0,
		CUMask:         true,
		AttachedEvents: true,
		DirectDMA:      true,
		BatchedDMA:     q.copyBatch.Exists(),
		BulkCopy:       arch == kernel.TensorTarget,
		FileHandles:    shares,
		FabricHandles:  shares && q.optional(attributeFabricHandles) != 0,
	}
}

func (q *inquiry) linkTo(other uintptr) topology.Link {
	if other == q.index {
		return topology.Link{Peer: true}
	}
	var peer int32
	q.check(q.canAccessPeer.Call(uintptr(unsafe.Pointer(&peer)), q.index, other))
	link := topology.Link{Peer: peer != 0}

	var kind, hops uint32
	err := q.link.Call(q.index, other, uintptr(unsafe.Pointer(&kind)), uintptr(unsafe.Pointer(&hops)))
	q.check(unlessRefused(err))
	if err == nil && int(kind) < len(linkTypes) {
		link.Type, link.Hops = linkTypes[kind], int(hops)
	}
	return link
}
