package preset

import (
	"fmt"
	"slices"

	"transferbench/internal/record"
	"transferbench/pkg/transfer"
)

// A figure is a cell of a table: a bandwidth in GB/s or a time in microseconds, or the reason that there is none.
type figure struct {
	value float64
	state state
}

type state int8

const (
	absent state = iota
	failed
	measured
)

func gbps(value float64) figure { return figure{value, measured} }

func bandwidthOf(r *transfer.TransferResult) figure {
	if r.Failure != nil {
		return figure{state: failed}
	}
	return gbps(r.GBps())
}

// bandwidths is that of each transfer of a test.
func bandwidths(result *transfer.Result) figures {
	all := make(figures, len(result.Transfers))
	for i := range all {
		all[i] = bandwidthOf(&result.Transfers[i])
	}
	return all
}

// whole is a figure about all of a test, which it has only if no transfer failed.
func whole(result *transfer.Result, f figure) figure {
	if bandwidths(result).anyFailed() {
		return figure{state: failed}
	}
	return f
}

// cpuTimed is all bytes of a test over the host's time for an iteration.
func cpuTimed(result *transfer.Result) figure { return whole(result, gbps(result.Aggregate.GBps())) }

func (f figure) times(factor float64) figure { return figure{f.value * factor, f.state} }

// beats reports whether a figure is measured and higher than another, or the only one measured.
func (f figure) beats(other figure) bool {
	return f.state == measured && (other.state != measured || f.value > other.value)
}

// Format prints a figure as the verb would print a number, or else N/A or FAIL in the same width.
func (f figure) Format(out fmt.State, verb rune) {
	if f.state == measured {
		fmt.Fprintf(out, fmt.FormatString(out, verb), f.value)
		return
	}
	width, _ := out.Width()
	fmt.Fprintf(out, "%*s", width, [...]string{absent: "N/A", failed: "FAIL"}[f.state])
}

// named is the figure as a summary holds it.
func (f figure) named(name, path string) record.Figure {
	entry := record.Figure{Name: name, Path: path, Unit: record.GBps, Value: record.Number(f.value)}
	if f.state != measured {
		entry.Value, entry.Reason = record.Missing(), [...]string{absent: "not measured", failed: "a transfer failed"}[f.state]
	}
	return entry
}

// figures are summed and compared without those that are absent. A failure spoils a sum or a lowest value,
// which would otherwise pass for that of healthy hardware, but not a mean or a highest value.
type figures []figure

func (fs figures) anyFailed() bool {
	return slices.ContainsFunc(fs, func(f figure) bool { return f.state == failed })
}

// fold combines the measured figures and counts them. Without any, the result says why.
func (fs figures) fold(combine func(a, b float64) float64) (result figure, count int) {
	for _, f := range fs {
		switch {
		case f.state != measured:
			result.state = max(result.state, f.state)
			continue
		case count == 0:
			result = f
		default:
			result.value = combine(result.value, f.value)
		}
		count++
	}
	return result, count
}

func (fs figures) unlessFailed(f figure) figure {
	if fs.anyFailed() {
		return figure{state: failed}
	}
	return f
}

func add(a, b float64) float64    { return a + b }
func lower(a, b float64) float64  { return min(a, b) }
func higher(a, b float64) float64 { return max(a, b) }

func (fs figures) sum() figure {
	sum, _ := fs.fold(add)
	return fs.unlessFailed(sum)
}

func (fs figures) mean() figure {
	sum, count := fs.fold(add)
	return figure{sum.value / float64(max(count, 1)), sum.state}
}

func (fs figures) min() figure {
	lowest, _ := fs.fold(lower)
	return fs.unlessFailed(lowest)
}

func (fs figures) max() figure {
	highest, _ := fs.fold(higher)
	return highest
}

// actual is what transfers that start together achieve until the slowest ends.
func (fs figures) actual() figure {
	lowest, count := fs.fold(lower)
	return fs.unlessFailed(lowest.times(float64(count)))
}

// overall names the mean, the sum and the CPU-timed bandwidth of a test.
func overall(result *transfer.Result, path string) []record.Figure {
	all := bandwidths(result)
	return []record.Figure{
		all.mean().named("average", path), all.sum().named("sum", path), cpuTimed(result).named("cpu-timed", path),
	}
}
