package preset

import (
	"slices"

	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

// latency is what the four latency presets share. They differ in which pairs play, and which at the same time.
type latency struct {
	memory              transfer.MemoryKind
	gpus                hostInt
	laps                int
	remoteRead, details bool
}

func declareLatency(s *Setup) *latency {
	p := &latency{laps: 1000}
	s.gpuMemory("GPU_MEM_TYPE", &p.memory, transfer.GPUDefault)
	s.gpuCount(&p.gpus)
	s.add(settings.Int("NUM_LAPS", &p.laps, settings.Between(1, transfer.MaxLaps), "Round trips in each iteration.").Echo("Timing %v laps per iteration"),
		settings.Flag("SHOW_DETAILS", &p.details, "Add matrices of the median, the 99th percentile and the worst lap.").
			EchoEach("Showing the mean lap of each pair", "Showing the mean, median, p99 and worst lap of each pair"),
		settings.Flag("USE_REMOTE_READ", &p.remoteRead, "Write each flag to the sender's memory, for the other end to poll from afar.").
			EchoEach("Writing flags to the partner's memory", "Polling flags in the partner's memory"))
	return p
}

func declareP2PLatency(s *Setup) Program {
	var hostMemory transfer.MemoryKind
	var nodes hostInt
	s.cpuMemory(&hostMemory)
	s.nodeCount(&nodes)
	p := declareLatency(s)
	return func(b *Bench) error {
		devices, err := b.hostDevices(hostMemory, p.memory, &nodes, &p.gpus)
		if err != nil {
			return err
		}
		return p.measure(b, "one pair at a time", devices, slices.Collect(slices.Chunk(allPairs(len(devices), true), 1)))
	}
}

func declareOne2AllLatency(s *Setup) Program {
	return declareLatency(s).allGPUs(s, "one GPU against all at once", func(pairs []pair, gpus int) [][]pair {
		return slices.Collect(slices.Chunk(pairs, len(pairs)/gpus))
	})
}

func declareA2ALatency(s *Setup) Program {
	return declareLatency(s).allGPUs(s, "all pairs at once", func(pairs []pair, _ int) [][]pair { return [][]pair{pairs} })
}

// allGPUs is a program for every pair of a host's GPUs, which schedule is given row by row.
func (p *latency) allGPUs(s *Setup, title string, schedule func(pairs []pair, gpus int) [][]pair) Program {
	var local bool
	s.add(settings.Flag("A2A_LOCAL", &local, "Also pair each GPU with itself.").EchoEach("Exclude local pairs", "Include local pairs"))
	return func(b *Bench) error {
		least := 2
		if local {
			least = 1
		}
		gpus, err := b.gpus(&p.gpus, least)
		if err != nil {
			return err
		}
		return p.measure(b, title, rankMajor(p.memory, b.Ranks, gpus), schedule(allPairs(gpus, local), gpus))
	}
}

func declareRingLatency(s *Setup) Program {
	p := declareLatency(s)
	var size hostInt
	var stride int
	s.ringShape(&p.gpus, &size, &stride)
	return func(b *Bench) error {
		rings, err := b.dealRings(p.memory, &p.gpus, &size, stride)
		if err != nil {
			return err
		}
		devices := rankMajor(p.memory, b.Ranks, len(rings)*size.value/len(b.Ranks))
		var neighbours []pair
		for _, ring := range rings {
			for _, hop := range shifted(len(ring), 1) {
				neighbours = append(neighbours, pair{slices.Index(devices, ring[hop.from]), slices.Index(devices, ring[hop.to])})
			}
		}
		return p.measure(b, "ring neighbours at once", devices, [][]pair{neighbours})
	}
}

// pingPong builds round trips between the owners of two memories.
func (p *latency) pingPong(ping, pong transfer.Memory) transfer.Transfer {
	half := func(own, other transfer.Memory) transfer.Route {
		flag := other
		// Between a CPU and a GPU both flags are in host memory, which is all that some CPUs can address.
		if mixed := own.Kind.OnGPU() != other.Kind.OnGPU(); mixed && other.Kind.OnGPU() || !mixed && p.remoteRead {
			flag = own
		}
		by := copier{kind: transfer.CPU}
		if own.Kind.OnGPU() {
			by.kind = transfer.GFX
		}
		return by.by(own, nil, only(flag), 0).Route
	}
	return transfer.Transfer{Route: half(ping, pong), SubExecutors: 1, PingPong: &transfer.PingPong{Reply: half(pong, ping), Laps: p.laps}}
}

// measure plays the pairs of each round at once. A pair that the hardware does not allow is left out.
func (p *latency) measure(b *Bench, title string, devices []transfer.Memory, rounds [][]pair) error {
	b.Printf("Round-trip latency in microseconds per lap, %s [%d laps] [MemType:%s]\n", title, p.laps, p.memory.Name())
	table := newLapTable(devices)
	for _, round := range rounds {
		var cells []pair
		var transfers []transfer.Transfer
		for _, cell := range round {
			if t := p.pingPong(devices[cell.from], devices[cell.to]); b.can(&b.Options, t) {
				cells, transfers = append(cells, cell), append(transfers, t)
			} else {
				b.Warn("Left out the ping-pong %v", b.impossible)
			}
		}
		if len(transfers) == 0 {
			continue
		}
		result, err := b.Measure(transfers...)
		if err != nil {
			return err
		}
		for i, cell := range cells {
			table.set(cell, &result.Transfers[i])
		}
	}
	b.printTable(table.grid(table.mean))
	if p.details {
		b.Printf("Median lap:\n")
		b.printTable(table.grid(table.median))
		b.Printf("99th percentile:\n")
		b.printTable(table.grid(table.p99))
		b.Printf("Worst lap:\n")
		b.printTable(table.grid(table.worst))
	}
	table.summarize(b)
	return nil
}
