package preset

import (
	"slices"

	"transferbench/pkg/transfer"
)

// A stage is one line of healthcheck's report: some tests, and a limit for each reading that they give.
type stage struct {
	// check names the stage in result files.
	check, label string
	nominal      float64
	options      transfer.Options
	showsShape   bool
	// tests holds, for each test, the transfers of each of its readings. A reading is their summed bandwidth.
	tests [][]reading
}

type reading struct {
	// gpus is the one that is judged, or the two ends of a link.
	gpus      []int
	transfers []transfer.Transfer
}

func (k kernelLimit) stage(b *Bench, check, label string) stage {
	s := stage{check: check, label: label, nominal: k.Nominal, options: b.Options, tests: [][]reading{nil}}
	s.options.GFX.BlockSize, s.options.GFX.Unroll = k.BlockSize, k.Unroll
	return s
}

func hbmStages(b *Bench, m *machine) []stage {
	var stages []stage
	for _, work := range []struct {
		name string
		shape
		limit kernelLimit
	}{{"READ", shape{1, 0}, m.HBM.Read}, {"WRITE", shape{0, 1}, m.HBM.Write}, {"COPY", shape{1, 1}, m.HBM.Copy}, {"ADD", shape{2, 1}, m.HBM.Add}} {
		s := work.limit.stage(b, "HBM "+work.name, "Testing HBM performance ["+work.name+"]")
		s.options.Iterations, s.options.Warmups, s.options.GFX.Temporal, s.showsShape = m.HBM.Iterations, m.HBM.Warmups, m.HBM.Temporal, true
		for gpu, own := range rankMajor(transfer.GPUDefault, b.Ranks, m.GPUs) {
			t := copier{kind: transfer.GFX, subExecutors: m.CUs}.by(own,
				slices.Repeat(only(own), work.reads), slices.Repeat(only(own), work.writes), m.HBM.BytesPerCU*int64(m.CUs))
			s.tests[0] = append(s.tests[0], reading{[]int{gpu}, []transfer.Transfer{t}})
		}
		stages = append(stages, s)
	}
	return stages
}

func hostStages(b *Bench, m *machine) []stage {
	direct := b.Options
	direct.DirectDMA = firstGPU(b.host()).Can.DirectDMA
	stages := []stage{
		{check: "host to device", label: "Testing unidirectional host to device copy", nominal: m.Host.ToDevice, options: direct},
		{check: "device to host", label: "Testing unidirectional device to host copy", nominal: m.Host.ToHost, options: direct},
		{check: "host and device", label: "Testing bidirectional host<->device copies", nominal: m.Host.BothWays, options: b.Options},
	}
	dma := copier{kind: transfer.DMA, subExecutors: 1}
	for gpu, own := range rankMajor(transfer.GPUDefault, b.Ranks, m.GPUs) {
		node := b.memory(transfer.HostPinned, b.host().GPUs[gpu].Node)
		in, out := dma.by(own, only(node), only(own), m.Host.Bytes), dma.by(own, only(own), only(node), m.Host.Bytes)
		for i, transfers := range [][]transfer.Transfer{{in}, {out}, {out, in}} {
			stages[i].tests = append(stages[i].tests, []reading{{[]int{gpu}, transfers}})
		}
	}
	return stages
}

func linkStages(b *Bench, m *machine) []stage {
	if m.GPUs == 1 {
		return nil
	}
	s := m.AllToAll.stage(b, "all-to-all", "Testing all-to-all XGMI copies")
	places := rankMajor(offered(b.host(), transfer.GPUFineGrained), b.Ranks, m.GPUs)
	for _, link := range allPairs(m.GPUs, false) {
		t := copier{kind: transfer.GFX, subExecutors: m.AllToAll.SubExecutors}.copy(places[link.from], places[link.to], m.AllToAll.Bytes)
		s.tests[0] = append(s.tests[0], reading{[]int{link.from, link.to}, []transfer.Transfer{t}})
	}
	return []stage{s}
}
