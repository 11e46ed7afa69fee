package preset

import (
	"fmt"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/pkg/transfer"
)

// A lapTable has the times of a lap, in microseconds, with a row for each ping and a column for each pong.
type lapTable struct {
	devices                  []transfer.Memory
	mean, median, p99, worst matrix
}

const nsPerMicrosecond = 1e3

func newLapTable(devices []transfer.Memory) *lapTable {
	n := len(devices)
	return &lapTable{devices, newMatrix(n, n), newMatrix(n, n), newMatrix(n, n), newMatrix(n, n)}
}

func (t *lapTable) set(cell pair, r *transfer.TransferResult) {
	state, spread := failed, transfer.Latency{}
	if r.Failure == nil {
		state, spread = measured, *r.Latency
	}
	put := func(m matrix, ns float64) { m[cell.from][cell.to] = figure{ns / nsPerMicrosecond, state} }
	put(t.mean, r.MeanNs)
	put(t.median, spread.MedianNs)
	put(t.p99, spread.P99Ns)
	put(t.worst, spread.WorstNs)
}

func (t *lapTable) grid(m matrix) *report.Grid {
	g := &report.Grid{}
	g.SetText(1, 1, ` PING\PONG `)
	for i, device := range t.devices {
		g.SetText(1, 2+i, deviceLabel(device))
		g.SetText(2+i, 1, deviceLabel(device))
		for j, lap := range m[i] {
			g.Set(2+i, 2+j, " %.3f ", lap)
		}
	}
	frameRows(g, t.devices, 2, 1)
	frameColumns(g, t.devices, 2)
	return g
}

// pairKind keeps apart the pairs whose figures are of a different order.
func (t *lapTable) pairKind(cell pair) string {
	ping, pong := deviceKind(t.devices[cell.from].Kind), deviceKind(t.devices[cell.to].Kind)
	if cell.from == cell.to {
		return "Same " + ping
	}
	return ping + "-" + pong
}

// summarize gives, for each kind of pair, the range of the means and the highest of each other figure.
func (t *lapTable) summarize(b *Bench) {
	g := &report.Grid{}
	names := []string{"Average", "Minimum", "Maximum", "Max median", "Max p99", "Worst lap"}
	g.AddRow(" Pairs (us) ")
	for i, name := range names {
		g.Set(0, 1+i, " %s ", name)
	}
	path := ""
	if len(b.Ranks) == 1 {
		path = b.hostPath()
	}
	var summary []record.Figure
	for _, kind := range []string{"Same CPU", "CPU-CPU", "CPU-GPU", "GPU-CPU", "Same GPU", "GPU-GPU"} {
		of := func(m matrix) (laps figures) {
			for _, cell := range allPairs(len(m), true) {
				if t.pairKind(cell) == kind {
					laps = append(laps, m[cell.from][cell.to])
				}
			}
			return laps
		}
		means := of(t.mean)
		if means.mean().state == absent {
			continue
		}
		slowest := func(m matrix) figure { return means.unlessFailed(of(m).max()) }
		row := g.AddRow(fmt.Sprintf(" %s ", kind))
		for i, f := range []figure{means.mean(), means.min(), slowest(t.mean), slowest(t.median), slowest(t.p99), slowest(t.worst)} {
			g.Set(row, 1+i, " %.3f ", f)
			entry := f.times(nsPerMicrosecond).named(strings.ToLower(names[i]+" "+kind), path)
			entry.Unit = record.Nanoseconds
			summary = append(summary, entry)
		}
	}
	g.RuleAbove(0, 1, report.Last)
	g.RuleBefore(0, 1, 4, report.Last)
	b.printTable(g)
	b.summarize(summary...)
}
