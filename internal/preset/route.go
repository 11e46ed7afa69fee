package preset

import "transferbench/pkg/transfer"

// A copier builds transfers that differ only in where they go.
type copier struct {
	kind         transfer.ExecutorKind
	subExecutors int
	// remoteRead executes at the destination instead of the source.
	remoteRead bool
}

// ends returns the end at which a copy executes, and the other.
func ends[T any](c copier, from, to T) (near, far T) {
	if c.remoteRead {
		return to, from
	}
	return from, to
}

// copy builds a copy executed by the device that owns one of its ends.
func (c copier) copy(from, to transfer.Memory, bytes int64) transfer.Transfer {
	near, far := ends(c, from, to)
	t := c.by(near, []transfer.Memory{from}, []transfer.Memory{to}, bytes)
	if c.kind == transfer.NearestNIC {
		t.Executor.Sub, t.Executor.HasSub = far.Index, true
	}
	return t
}

// by builds a transfer executed by the device that owns a memory.
func (c copier) by(owner transfer.Memory, sources, destinations []transfer.Memory, bytes int64) transfer.Transfer {
	executor := transfer.Executor{Device: transfer.Device{Kind: c.kind, Index: owner.Index, Rank: owner.Rank}}
	return transfer.Transfer{
		Route:        transfer.Route{Sources: sources, Executor: executor, Destinations: destinations},
		SubExecutors: c.subExecutors, Bytes: bytes,
	}
}

// only is a list of one memory, or of none if its kind is N.
func only(m transfer.Memory) []transfer.Memory {
	if m.Kind == noMemory {
		return nil
	}
	return []transfer.Memory{m}
}

// rankMajor lists the first count places of a kind on each of the ranks.
func rankMajor(kind transfer.MemoryKind, ranks []int, count int) []transfer.Memory {
	places := make([]transfer.Memory, 0, len(ranks)*count)
	for _, rank := range ranks {
		for index := range count {
			places = append(places, transfer.Memory{Kind: kind, Index: index, Rank: rank})
		}
	}
	return places
}

// pick returns the items at some positions.
func pick[T any](items []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = items[position]
	}
	return picked
}

// executorName is how presets call a kind of executor.
func executorName(kind transfer.ExecutorKind) string {
	if kind == transfer.GFX {
		return "GFX"
	}
	return kind.Name()
}

// deviceKind is CPU or GPU, for the owner of a kind of memory.
func deviceKind(kind transfer.MemoryKind) string {
	if kind.IndexedByGPU() {
		return "GPU"
	}
	return "CPU"
}

// devicePath names the owner of a memory in a summary.
func devicePath(m transfer.Memory) string {
	kind := transfer.CPU
	if m.Kind.IndexedByGPU() {
		kind = transfer.GFX
	}
	return transfer.Device{Kind: kind, Index: m.Index, Rank: m.Rank}.Format(true)
}
