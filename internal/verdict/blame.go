package verdict

import (
	"fmt"

	"transferbench/internal/record"
)

// CommonPart returns the one device, or else the one host, that is at an end of nearly all of several cells, and of how many.
func CommonPart(run *record.Run, cells []*record.Cell) (part record.Part, n int) {
	const several, nearlyAll = 3, 0.8
	if len(cells) < several {
		return part, 0
	}
	levels := []func(record.Place) record.Place{func(p record.Place) record.Place { return p }}
	if len(run.Ranks) > 1 {
		levels = append(levels, func(p record.Place) record.Place { return record.Place{Rank: p.Rank} })
	}
	for _, level := range levels {
		counts := map[record.Place]int{}
		for _, cell := range cells {
			if from, to, ok := cell.Ends(); ok {
				if counts[level(from)]++; level(to) != level(from) {
					counts[level(to)]++
				}
			}
		}
		suspects := 0
		for place, count := range counts {
			if float64(count) >= nearlyAll*float64(len(cells)) {
				part, n, suspects = run.Part(place), count, suspects+1
			}
		}
		if suspects == 1 {
			return part, n
		}
	}
	return record.Part{}, 0
}

// blame ends a headline with the part that the figures which fell short have in common, if there is one.
func (v *Verdict) blame() string {
	var cells []*record.Cell
	for i := range v.Rows {
		if row := &v.Rows[i]; row.Cell != nil && (row.Label == Regression || row.Label == Missed) {
			cells = append(cells, row.Cell)
		}
	}
	part, n := CommonPart(&v.Result.Run, cells)
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("; %s is in %d", part, n)
}
