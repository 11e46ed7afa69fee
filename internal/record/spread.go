package record

import (
	"slices"

	"transferbench/pkg/transfer"
)

// Spread summarises the samples of a figure, in its unit. Without samples it is all zero.
type Spread struct {
	Count                    int
	Min, Q1, Median, Q3, Max float64
}

// newSpread leaves out samples that no clock can have measured.
func newSpread(samples []float64) Spread {
	sorted := append(make([]float64, 0, 32), samples...)
	sorted = slices.DeleteFunc(sorted, func(sample float64) bool { return !isPlausible(sample) })
	if len(sorted) == 0 {
		return Spread{}
	}
	slices.Sort(sorted)
	return Spread{len(sorted), sorted[0], quantile(sorted, 0.25), quantile(sorted, 0.5), quantile(sorted, 0.75), sorted[len(sorted)-1]}
}

// bandwidth turns a spread of times into one of bandwidths.
func (s Spread) bandwidth(bytes int64) Spread {
	if bytes <= 0 {
		return Spread{}
	}
	rate := func(ns float64) float64 { return transfer.GBps(bytes, ns) }
	return Spread{s.Count, rate(s.Max), rate(s.Q3), rate(s.Median), rate(s.Q1), rate(s.Min)}
}

// Range is the distance from the least sample to the greatest, as a share of the median.
func (s Spread) Range() float64 { return (s.Max - s.Min) / s.Median }

// Median returns the middle of one or more values, which it sorts.
func Median(values []float64) float64 {
	slices.Sort(values)
	return quantile(values, 0.5)
}

// quantile places each value in the middle of its share, which keeps the quartiles of ten samples nearly unbiased.
func quantile(sorted []float64, p float64) float64 {
	at := max(0, p*float64(len(sorted))-0.5)
	below, above := sorted[int(at)], sorted[min(int(at)+1, len(sorted)-1)]
	return below + (above-below)*(at-float64(int(at)))
}
