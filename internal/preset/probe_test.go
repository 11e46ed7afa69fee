package preset

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// printing returns a Bench for two ranks with a 100 MHz clock, and what is printed through it.
func printing(display report.Display) (*Bench, *strings.Builder) {
	out, host := &strings.Builder{}, topology.Host{GPUs: []topology.GPU{{ClockKHz: 100_000}}}
	return &Bench{Cluster: topology.Cluster{host, host}, Ranks: []int{0, 1}, Display: display, Out: out}, out
}

func TestHBMNestsItsConfigurations(t *testing.T) {
	p := hbm{blocks: []int{4}, blockSizes: []int{256}, unrolls: []int{8, 2}, elements: []int{16}, temporalMask: 3}
	probe := p.probe(&session.Session{})
	assert.EqualValues(t, 1<<30, probe.LeastBytes)
	assert.Equal(t, []coordinator.ReadShape{
		{Blocks: 4, Threads: 256, Unroll: 8, ElementBytes: 16}, {Blocks: 4, Threads: 256, Unroll: 8, ElementBytes: 16, NonTemporal: true},
		{Blocks: 4, Threads: 256, Unroll: 2, ElementBytes: 16}, {Blocks: 4, Threads: 256, Unroll: 2, ElementBytes: 16, NonTemporal: true},
	}, probe.Shapes)

	p.temporalMask = 2
	assert.Equal(t, []coordinator.ReadShape{probe.Shapes[1], probe.Shapes[3]}, p.probe(&session.Session{}).Shapes)
}

func TestHBMPicksTheFirstBestByItsCriterion(t *testing.T) {
	probe := &coordinator.ReadProbe{LeastBytes: 8000}
	for _, unroll := range []int{1, 2, 4, 8} {
		probe.Shapes = append(probe.Shapes, coordinator.ReadShape{Blocks: 1, Threads: 128, Unroll: unroll, ElementBytes: 8})
	}
	// Each reads 8192 bytes, at 8 and 1 GB/s, 8 and 2, and twice at 4 and 4.
	times := coordinator.ReadTimes{Shapes: [][]time.Duration{{1024, 8192}, {1024, 4096}, {2048, 2048}, {2048, 2048}}}
	b, out := printing(report.Display{Borders: true})
	var rows []hbmRow
	for criterion := range hbmCriteria {
		p := hbm{criterion: criterion}
		rows = append(rows, p.best(out, hbmRow{rank: criterion / 2, gpu: criterion % 2}, probe, times))
	}
	b.printTable((&hbm{extra: true}).table(rows))
	probe.Shapes = probe.Shapes[:1]
	(&hbm{details: 2}).best(out, hbmRow{gpu: 3}, probe, times)

	assert.Equal(t, `┌------------┬--------------------------------------------┬----------------------------------------------┐
│ Rank   GPU │ MaxBw (GB/s)   AvgBw (GB/s)   MinBw (GB/s) │ #SE   Blocksize   Unroll   EBytes      Loads │
├------------┼--------------------------------------------┼----------------------------------------------┤
│    0     0 │         8.00           4.50           1.00 │   1         128        1        8   temporal │
│    0     1 │         8.00           5.00           2.00 │   1         128        2        8   temporal │
├------------┼--------------------------------------------┼----------------------------------------------┤
│    1     0 │         4.00           4.00           4.00 │   1         128        4        8   temporal │
└------------┴--------------------------------------------┴----------------------------------------------┘
GPU 03 |   1 |  128 |  1 |  8 |       8192 |     8 |    8.000
GPU 03 |   1 |  128 |  1 |  8 |       8192 |     8 |    1.000
GPU 03 |   1 |  128 |  1 |  8 |       8192 |     8 |    8.000 |    4.500 |    1.000
`, out.String())
	assert.Equal(t, record.Figure{
		Name: "read", Path: "R0G1", Unit: record.GBps, Value: 5, Samples: []float64{8, 2}, Validation: transfer.NothingToCheck,
		Note: "1 blocks of 128 threads, unroll 2, 8-byte temporal loads",
	}, rows[1].figure())
}

func TestEmptyDividesByTheBatch(t *testing.T) {
	b, out := printing(report.Display{CSV: true, Iterations: true, Percentiles: []int{75}})
	times := coordinator.LaunchTimes{Events: []time.Duration{64_000, 32_000}, Host: []time.Duration{160_000, 192_000}}

	(&empty{passes: passes{timed: 2}}).printHeading(b)
	figures := printLaunchRow(b, &coordinator.LaunchProbe{Batch: 16, Blocks: 304, Threads: 256}, 1, 7, times)
	b.Display = report.Display{}
	printLaunchRow(b, &coordinator.LaunchProbe{Blocks: 1, Threads: 1}, 0, 0, times)

	assert.Equal(t, `BatS,    GrdS,BlkS,Rank,GPU,  Evt0,  Evt1,EvtMin,EvtAvg,EvtMax,Evtp75,  Cpu0,  Cpu1,CpuMin,CpuAvg,CpuMax,Cpup75
  16,     304, 256,   1,  7, 4.000, 2.000, 2.000, 3.000, 4.000, 3.500,10.000,12.000,10.000,11.000,12.000,11.500
   0        1    1    0   0 32.000 48.000 64.000 160.000 176.000 192.000
`, out.String())
	require.Len(t, figures, 2)
	assert.Equal(t, record.Figure{
		Name: "launch cpu-timed batch 16 grid 304 block 256", Path: "R1G7", Unit: record.Nanoseconds, Value: 11_000,
		Samples: []float64{10_000, 12_000}, Validation: transfer.NothingToCheck,
	}, figures[1])
}

func TestWallclockComparesTheXCCsThatAreNotMasked(t *testing.T) {
	sample := func(readTicks float64, ticks ...uint64) coordinator.ClockSample {
		return coordinator.ClockSample{Ticks: ticks, XCCs: []int{1, 2, 0}, ReadTicks: readTicks}
	}
	byGPU := [][][]coordinator.ClockSample{{
		{sample(4, 9, 520, 500), sample(5, 9, 700, 741)},
		{sample(4, 9, 100, 100), sample(4, 9, 210, 200)},
	}}
	b, out := printing(report.Display{Borders: true})
	p := wallclock{passes: passes{timed: 2}, mask: 2, detail: 1}

	summary, err := p.print(b, 3, byGPU)

	require.NoError(t, err)
	assert.Equal(t, squeezed(`Running 2 iterations on 3 items.  Detected wall clock rate of 100000Khz = 0.01 usec per cycle
		Rank GPU Iter Delta(cycles) Delta(usec)  XCC 0   XCC 1   XCC 2  TS cost(usec)
		-------------------------------------------------------------------------------
		 0    0   0        20          0.20        0     SKIP     20       0.0400
		 0    0   1        41          0.41       41     SKIP      0       0.0500
		 0    0  AVG      30.50        0.30                                0.0450
		-------------------------------------------------------------------------------
		 1    0   0         0          0.00        0     SKIP      0       0.0400
		 1    0   1        10          0.10        0     SKIP     10       0.0400
		 1    0  AVG       5.00        0.05                                0.0400
		Minimum Delta detected: 5.00 cycles (0.05 usec)
		Maximum Delta detected: 30.50 cycles (0.30 usec)`), squeezed(out.String()))
	assert.Equal(t, record.Figure{Name: "clock delta", Path: "R1G0", Unit: record.Nanoseconds, Value: 50}, summary.Figures[2])

	p.detail = rawStamps
	_, err = p.print(b, 3, byGPU)
	require.NoError(t, err)
	assert.Contains(t, squeezed(out.String()), "0 0 0 20 0.20 500 SKIP 520 0.0400")

	byGPU[0][1][0].XCCs = []int{0, 0, 0}
	_, err = p.print(b, 3, byGPU)
	assert.ErrorContains(t, err, "the blocks on R1G0 landed on 1 of the XCCs")
}
