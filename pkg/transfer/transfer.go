// Package transfer is the vocabulary of the benchmark, free of hardware: transfers and the language
// that describes them, options, checks and results.
//
// A transfer reads zero or more sources, adds them as 32-bit floats, and writes the sum to zero or more
// destinations. An executor does the work, split over sub-executors. A test runs its transfers at the same time.
package transfer

import (
	"strconv"
	"strings"
)

// MaxBuffers is the most sources, and the most destinations, of one transfer.
const MaxBuffers = 8

// MemoryKind is a kind of memory. Its value is its letter in the transfer language.
type MemoryKind byte

// The kinds of memory.
const (
	HostPinned      MemoryKind = 'C'
	HostNearGPU     MemoryKind = 'P'
	HostCoherent    MemoryKind = 'B'
	HostNonCoherent MemoryKind = 'D'
	HostUncached    MemoryKind = 'K'
	HostUnpinned    MemoryKind = 'H'
	GPUDefault      MemoryKind = 'G'
	GPUFineGrained  MemoryKind = 'F'
	GPUUncached     MemoryKind = 'U'
	GPUManaged      MemoryKind = 'M'
)

var memoryNames = map[MemoryKind]string{
	HostPinned:      "default CPU",
	HostNearGPU:     "nearest CPU",
	HostCoherent:    "coherent CPU",
	HostNonCoherent: "non-coherent CPU",
	HostUncached:    "uncached CPU",
	HostUnpinned:    "unpinned CPU",
	GPUDefault:      "default GPU",
	GPUFineGrained:  "fine-grained GPU",
	GPUUncached:     "uncached GPU",
	GPUManaged:      "managed",
}

// Name is how tables call the kind. It is empty for a letter that is no kind.
func (k MemoryKind) Name() string { return memoryNames[k] }

// OnGPU reports whether the memory belongs to a GPU rather than to a NUMA node.
func (k MemoryKind) OnGPU() bool {
	return k == GPUDefault || k == GPUFineGrained || k == GPUUncached || k == GPUManaged
}

// IndexedByGPU reports whether an index of this kind counts GPUs rather than NUMA nodes.
func (k MemoryKind) IndexedByGPU() bool { return k.OnGPU() || k == HostNearGPU }

// Memory is the place of one buffer. Every mention in a transfer is a buffer of its own.
type Memory struct {
	Kind        MemoryKind
	Index, Rank int
}

// Format writes the memory as the language does, with or without its rank.
func (m Memory) Format(ranked bool) string { return place(byte(m.Kind), m.Index, m.Rank, ranked) }

// FormatMemories runs locations together; none is N.
func FormatMemories(memories []Memory, ranked bool) string {
	if len(memories) == 0 {
		return "N"
	}
	var text strings.Builder
	for _, m := range memories {
		text.WriteString(m.Format(ranked))
	}
	return text.String()
}

// ExecutorKind is a kind of executor. Its value is its letter in the transfer language.
type ExecutorKind byte

// The kinds of executor.
const (
	CPU        ExecutorKind = 'C'
	GFX        ExecutorKind = 'G'
	DMA        ExecutorKind = 'D'
	NIC        ExecutorKind = 'I'
	NearestNIC ExecutorKind = 'N'
	BatchedDMA ExecutorKind = 'B'
	TDM        ExecutorKind = 'T'
)

var executorNames = map[ExecutorKind]string{
	CPU: "CPU", GFX: "GPU", DMA: "DMA", NIC: "NIC", NearestNIC: "NIC", BatchedDMA: "BMA", TDM: "TDM",
}

// Name is how result tables call the kind. It is empty for a letter that is no kind.
func (k ExecutorKind) Name() string { return executorNames[k] }

// OnGPU reports whether a GPU does the work.
func (k ExecutorKind) OnGPU() bool { return k == GFX || k == DMA || k == BatchedDMA || k == TDM }

// IsNIC reports whether a NIC does the work.
func (k ExecutorKind) IsNIC() bool { return k == NIC || k == NearestNIC }

// Device is one executor of the cluster: a row of the result table.
type Device struct {
	Kind        ExecutorKind
	Index, Rank int
}

// Format writes the device as the language does, with or without its rank.
func (d Device) Format(ranked bool) string { return place(byte(d.Kind), d.Index, d.Rank, ranked) }

// Executor is a device as a transfer names it.
type Executor struct {
	Device
	// Sub is an XCC, a DMA engine or the far end of a NIC transfer. It counts only with HasSub.
	Sub    int
	HasSub bool
	// Slot and SubSlot pick among the NICs nearest GPUs Index and Sub, for NearestNIC.
	Slot, SubSlot int
}

// Format writes the executor as the language does, with or without its rank.
func (e Executor) Format(ranked bool) string {
	text := e.Device.Format(ranked) + slotLetter(e.Slot)
	if e.HasSub {
		text += "." + strconv.Itoa(e.Sub)
	}
	return text + slotLetter(e.SubSlot)
}

// Route says who moves data from where to where.
type Route struct {
	Sources      []Memory
	Executor     Executor
	Destinations []Memory
}

// Format writes the route as the language does, with or without ranks: G0->G0->G1.
func (r Route) Format(ranked bool) string {
	return FormatMemories(r.Sources, ranked) + "->" + r.Executor.Format(ranked) + "->" + FormatMemories(r.Destinations, ranked)
}

// EachRank visits the rank of each source, of the executor, and of each destination. Stored keys depend on that order.
func (r *Route) EachRank(visit func(rank int)) {
	for _, m := range r.Sources {
		visit(m.Rank)
	}
	visit(r.Executor.Rank)
	for _, m := range r.Destinations {
		visit(m.Rank)
	}
}

// Transfer is one measurement: of bandwidth, or with PingPong of latency.
type Transfer struct {
	Route
	// SubExecutors counts threads, blocks, batch entries or queue pairs.
	SubExecutors int
	Bytes        int64
	PingPong     *PingPong
}

// PingPong turns a transfer into round trips: its route writes a flag, and Reply answers it.
type PingPong struct {
	Reply Route
	Laps  int
}

func place(letter byte, index, rank int, ranked bool) string {
	text := string(letter) + strconv.Itoa(index)
	if ranked {
		return "R" + strconv.Itoa(rank) + text
	}
	return text
}

func slotLetter(slot int) string {
	if slot == 0 {
		return ""
	}
	return string(rune('A' + slot))
}

// MaxBytes is the largest transfer, far beyond any machine's memory and far from overflowing a sum.
const MaxBytes = 1 << 42
