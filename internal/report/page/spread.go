package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"transferbench/internal/record"
	"transferbench/internal/report/export"
	"transferbench/internal/verdict"
	"transferbench/internal/words"
)

// boxWidth is the width of a box plot in pixels, as in the template.
const boxWidth = 320.0

// spreadView shows the samples of every measurement or, if there are many, of those that scatter most.
type spreadView struct {
	Note string
	// Reach is the distance from the median to either edge of the plots.
	Reach string
	Boxes []boxView
}

type boxView struct {
	Key, Where, Value, Range string
	Count                    int
	Min, Q1, Box, Max        float64
}

func newSpreadView(run *record.Run, measurements []*record.Cell) (view spreadView) {
	const all, widest = 24, 10
	cells := slices.DeleteFunc(slices.Clone(measurements), func(c *record.Cell) bool { return c.Samples.Count == 0 })
	if len(cells) > all {
		slices.SortFunc(cells, func(a, b *record.Cell) int { return cmp.Compare(b.Samples.Range(), a.Samples.Range()) })
		view.Note = fmt.Sprintf("The %d widest of %d. In a typical measurement the samples lie within %.1f%%.",
			widest, len(cells), 100*cells[len(cells)/2].Samples.Range())
		cells = cells[:widest]
	}
	reach := 0.05
	for _, c := range cells {
		reach = max(reach, 1-c.Samples.Min/c.Samples.Median, min(1, c.Samples.Max/c.Samples.Median-1))
	}
	reach = math.Ceil(reach*20) / 20
	view.Reach = fmt.Sprintf("%.0f%%", 100*reach)
	for _, c := range cells {
		s := c.Samples
		at := func(sample float64) float64 {
			return boxWidth * min(1, scale{low: -reach, high: reach}.share(sample/s.Median-1))
		}
		view.Boxes = append(view.Boxes, boxView{
			shortKey(run, c.Key), placeName(run, c), export.Quantity(c.Value, c.Unit), fmt.Sprintf("%.1f%%", 100*s.Range()), s.Count,
			at(s.Min), at(s.Q1), max(1, at(s.Q3)-at(s.Q1)), at(s.Max),
		})
	}
	return view
}

// histogramView counts the measurements of a comparison by how much they changed.
type histogramView struct {
	Bars  []barView
	Ticks []mark
}

type barView struct {
	X, Y, Width, Height float64
	Text                string
	Regressed           bool
}

// histogramHeight is in pixels, as in the template.
const histogramHeight = 120.0

// newHistogram has a logarithmic height, so that one measurement shows beside a quarter of a million.
func newHistogram(judged judgements) *histogramView {
	const side = 20 // bars to either side of no change
	if len(judged) == 0 {
		return nil
	}
	reach := 0.1
	for _, row := range judged {
		reach = max(reach, min(1, math.Abs(float64(row.Change()))))
	}
	reach = math.Ceil(reach*10) / 10
	var counts [2*side + 1]int
	var regressed [len(counts)]bool
	for _, row := range judged {
		share := gain(float64(row.Measured), float64(row.Expected), row.Unit) / reach
		bar := side + int(math.Round(side*max(-1, min(share, 1))))
		counts[bar]++
		regressed[bar] = regressed[bar] || row.Outcome == verdict.Fail
	}
	view, width := &histogramView{}, chartWidth/float64(len(counts))
	for bar, count := range counts {
		percent := fmt.Sprintf("%+.3g%%", 100*reach*float64(bar-side)/side)
		if bar%(side/2) == 0 {
			view.Ticks = append(view.Ticks, mark{X: (float64(bar) + 0.5) * width, Text: percent})
		}
		if count > 0 {
			height := histogramHeight * math.Log1p(float64(count)) / math.Log1p(float64(slices.Max(counts[:])))
			text := words.Plural(count, "measurement") + " near " + percent
			view.Bars = append(view.Bars, barView{float64(bar) * width, histogramHeight - height, width - 1, height, text, regressed[bar]})
		}
	}
	return view
}
