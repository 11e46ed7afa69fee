package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

const (
	nsPerMs = 1e6
	nsPerUs = 1e3
)

// Result is one test as its table shows it.
type Result struct {
	Number  int
	Result  *transfer.Result
	Cluster topology.Cluster
	// Options are those that the test ran with.
	Options *transfer.Options
}

// Write prints the test's heading and table, but not its warnings.
func (r Result) Write(w io.Writer, display Display) {
	if !display.CSV {
		fmt.Fprintf(w, "Test %d:\n", r.Number)
		if r.Options.Data.Validate < 0 {
			fmt.Fprintln(w, "Validation disabled (ALWAYS_VALIDATE < 0)")
		}
	}
	t := resultTable{Result: r, display: display, ranked: len(r.Cluster) > 1}
	t.fill()
	t.grid.Write(w, display)
}

type resultTable struct {
	Result
	display Display
	ranked  bool
	grid    Grid
}

func (t *resultTable) fill() {
	const detailColumn = 4
	result := t.Result.Result
	t.grid.AlignColumn(detailColumn, Left)
	for i := range result.Executors {
		t.addExecutor(&result.Executors[i])
	}
	t.grid.RuleAbove(t.grid.Rows())
	pingPong := false
	for i := range result.Transfers {
		switch r := &result.Transfers[i]; {
		case r.Failure != nil:
			t.grid.AddRow(fmt.Sprintf("Transfer %-4d ", i), " N/A ", " N/A ", " N/A ", t.path(&r.Transfer))
		case r.Transfer.PingPong != nil:
			t.addPingPong(i, r)
			pingPong = true
		}
	}
	// The time of an iteration says nothing about bandwidth if it includes round trips.
	if !pingPong && len(result.Executors) > 0 {
		t.grid.RuleAbove(t.grid.Rows())
		t.addTiming("Aggregate (CPU) ", result.Aggregate, fmt.Sprintf(" Overhead %.3f ms", result.OverheadNs()/nsPerMs))
	}
	for column := 1; column <= detailColumn; column++ {
		t.grid.RuleDown(column, 0, t.grid.Rows())
	}
	t.grid.RuleAbove(t.grid.Rows(), Last)
	if t.Options.Iterations < 0 || result.Partial {
		t.grid.Align(t.grid.AddRow("# Iters Run:", fmt.Sprintf("%d ", result.Iterations)), 1, Left)
	}
}

func (t *resultTable) addRow(label string, gbps, ns float64, count, detail string) int {
	return t.grid.AddRow(label, fmt.Sprintf("%8.3f GB/s ", gbps), milliseconds(ns), count, detail)
}

func milliseconds(ns float64) string { return fmt.Sprintf("%8.3f ms ", ns/nsPerMs) }
func microseconds(ns float64) string { return fmt.Sprintf("%8.3f us ", ns/nsPerUs) }

func (t *resultTable) addTiming(label string, timing transfer.Timing, detail string) int {
	return t.addRow(label, timing.GBps(), timing.MeanNs, fmt.Sprintf("%12d bytes ", timing.Bytes), detail)
}

func (t *resultTable) addExecutor(e *transfer.ExecutorResult) {
	name := fmt.Sprintf("%3s %02d", e.Device.Kind.Name(), e.Device.Index)
	sum := fmt.Sprintf(" %7.3f GB/s (sum)", e.SumGBps)
	if t.ranked {
		name = fmt.Sprintf("Rank %d %s", e.Device.Rank, name)
		sum += " [" + shortHost(t.Cluster[e.Device.Rank].Name) + "]"
	}
	row := t.addTiming(" Executor: "+name+" ", e.Timing, sum)
	t.grid.RuleAbove(row, row+1)
	for _, i := range e.Transfers {
		r := &t.Result.Result.Transfers[i]
		t.addTiming(fmt.Sprintf("Transfer %-4d ", i), r.Timing, t.path(&r.Transfer))
		t.addSamples(r)
	}
}

func (t *resultTable) addPingPong(index int, r *transfer.TransferResult) {
	laps := r.Transfer.PingPong.Laps
	addLap := func(label string, ns float64, count, detail string) {
		t.grid.AddRow(label, microseconds(ns), milliseconds(ns*float64(laps)), count, detail)
	}
	addLap(fmt.Sprintf("PingPong %-4d ", index), r.MeanNs, fmt.Sprintf("%12d laps  ", laps), t.path(&r.Transfer))
	if l := r.Latency; l != nil {
		t.grid.AddRow("Median ", microseconds(l.MedianNs))
		t.grid.AddRow("p99 ", microseconds(l.P99Ns))
		t.grid.AddRow("Worst ", microseconds(l.WorstNs))
	}
	if t.display.Iterations {
		for _, i := range fastestFirst(r.SamplesNs) {
			addLap(t.iterationLabel(i), r.SamplesNs[i], "", "")
		}
		addLap("StandardDev ", Deviation(r.SamplesNs, r.MeanNs), "", "")
	}
}

func (t *resultTable) path(r *transfer.Transfer) string {
	if r.PingPong != nil {
		return " " + r.Format(t.ranked) + " <+> " + r.PingPong.Reply.Format(t.ranked)
	}
	return fmt.Sprintf(" %s -> %s:%d -> %s", transfer.FormatMemories(r.Sources, t.ranked), r.Executor.Format(t.ranked),
		r.SubExecutors, transfer.FormatMemories(r.Destinations, t.ranked))
}

func (t *resultTable) iterationLabel(sample int) string {
	return fmt.Sprintf("Iter %03d    ", sample*max(1, t.Result.Result.SampleStride)+1)
}

func (t *resultTable) addSamples(r *transfer.TransferResult) {
	if len(r.SamplesNs) == 0 {
		return
	}
	if t.display.Iterations {
		rates := make([]float64, len(r.SamplesNs))
		for _, i := range fastestFirst(r.SamplesNs) {
			var cus, xccs string
			if i < len(r.CUs) {
				cus, xccs = formatCUs(r.CUs[i])
			}
			rates[i] = transfer.GBps(r.Bytes, r.SamplesNs[i])
			t.grid.Align(t.addRow(t.iterationLabel(i), rates[i], r.SamplesNs[i], cus, xccs), 4, Right)
		}
		t.grid.RuleAbove(t.addRow("StandardDev ", Deviation(rates, r.GBps()), Deviation(r.SamplesNs, r.MeanNs), "", "") + 1)
	}
	if len(t.display.Percentiles) > 0 {
		sorted := slices.Sorted(slices.Values(r.SamplesNs))
		for _, p := range t.display.Percentiles {
			ns := Percentile(sorted, p)
			t.addRow(fmt.Sprintf("p%d ", p), transfer.GBps(r.Bytes, ns), ns, " ", " ")
		}
	}
}

func fastestFirst(samples []float64) []int {
	order := make([]int, len(samples))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(samples[a], samples[b]) })
	return order
}

func formatCUs(used []transfer.CU) (cus, xccs string) {
	if len(used) == 0 {
		return "", ""
	}
	var cuText, xccText strings.Builder
	for i, cu := range used {
		fmt.Fprintf(&cuText, "%d:%02d ", cu.XCC, cu.Index)
		if i == 0 || cu.XCC != used[i-1].XCC {
			fmt.Fprintf(&xccText, " %d", cu.XCC)
		}
	}
	return " CUs: " + cuText.String(), " XCCs:" + xccText.String()
}

// Deviation is the root mean square of the values' distances from a centre, which need not be their mean.
func Deviation(values []float64, centre float64) float64 {
	var squares float64
	for _, value := range values {
		squares += (value - centre) * (value - centre)
	}
	return math.Sqrt(squares / float64(max(1, len(values))))
}

// Percentile interpolates between the two nearest of some ascending values.
func Percentile(sorted []float64, p int) float64 {
	whole, fraction := math.Modf(float64(p) / 100 * float64(len(sorted)-1))
	below := int(whole)
	return sorted[below] + fraction*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}
