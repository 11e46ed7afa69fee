package kernel

// rowAlignment is the boundary at which rows begin, so that a wave's access touches whole cache lines.
const rowAlignment = 128

// Team is the sub-executors that stripe over one range of floats together.
type Team struct {
	// Size counts sub-executors, and Waves the waves of each.
	Size, Waves int
	Unroll      int
	// WaveOrder nests unroll, wave and sub-executor (CU), smallest stride first: UWC, UCW, WUC, WCU, CUW, CWU, and WUC for tickets.
	WaveOrder int
}

var waveOrders = [...]string{"UWC", "UCW", "WUC", "WCU", "CUW", "CWU", "WUC"}

// Part returns the work of one member on a range of bytes of each buffer. The buffers must be aligned alike.
func (t Team) Part(member int, sources, destinations []uintptr, offset, bytes int64) Part {
	part := Part{
		Floats: uint64(bytes / 4), XCC: AnyXCC,
		SourceCount: uint32(len(sources)), DestinationCount: uint32(len(destinations)),
	}
	for i, address := range sources {
		part.Sources[i] = address + uintptr(offset)
	}
	for i, address := range destinations {
		part.Destinations[i] = address + uintptr(offset)
	}
	part.Head = uint32(min(uint64(-max(part.Sources[0], part.Destinations[0])%rowAlignment/4), part.Floats))

	part.StepRows, part.RestRows = 1, 1
	for _, axis := range waveOrders[t.WaveOrder] {
		switch axis {
		case 'U':
			part.UnrollStride = part.StepRows
			part.StepRows *= uint32(t.Unroll)
		case 'W':
			part.WaveStride, part.RestWaveStride = part.StepRows, part.RestRows
			part.StepRows *= uint32(t.Waves)
			part.RestRows *= uint32(t.Waves)
		case 'C':
			part.FirstRow, part.RestFirstRow = part.StepRows*uint32(member), part.RestRows*uint32(member)
			part.StepRows *= uint32(t.Size)
			part.RestRows *= uint32(t.Size)
		}
	}
	return part
}
