package preset

import (
	"fmt"

	"transferbench/internal/report"
	"transferbench/pkg/transfer"
)

// deviceLabel is the owner of a memory as a cell shows it.
func deviceLabel(m transfer.Memory) string {
	return fmt.Sprintf(" %s %02d ", deviceKind(m.Kind), m.Index)
}

func rankLabel(rank int) string { return fmt.Sprintf(" Rank %02d ", rank) }

// either is the first text if a flag is set, and else the second.
func either(flag bool, set, unset string) string {
	if flag {
		return set
	}
	return unset
}

// corner says which side of a matrix executes.
func corner(remoteRead bool) string { return either(remoteRead, `SRC\DST+EXE`, `SRC+EXE\DST`) }

// startsRank reports whether a place is the first of its rank, in a list that is sorted by rank.
func startsRank(places []transfer.Memory, i int) bool {
	return i == 0 || places[i].Rank != places[i-1].Rank
}

// frameRows rules off and labels the rows of each rank, in a matrix that gives each place height rows from top on.
func frameRows(g *report.Grid, places []transfer.Memory, top, height int) {
	for i, place := range places {
		if startsRank(places, i) {
			g.SetText(top+i*height, 0, rankLabel(place.Rank))
			g.RuleAbove(top + i*height)
		}
	}
	g.RuleAbove(0, report.Last)
}

// frameColumns does the same for columns, one for each place from left on.
func frameColumns(g *report.Grid, places []transfer.Memory, left int) {
	for i, place := range places {
		if startsRank(places, i) {
			g.SetText(0, left+i, rankLabel(place.Rank))
			g.RuleBefore(left + i)
		}
	}
	g.RuleBefore(0, report.Last)
}

func figureCell(f figure) string { return fmt.Sprintf(" %.2f ", f) }

// setFigures fills a row from a column on.
func setFigures(g *report.Grid, row, left int, values figures) {
	for i, value := range values {
		g.SetText(row, left+i, figureCell(value))
	}
}

func setCentered(g *report.Grid, row, column int, text string) {
	g.Set(row, column, " %s ", text)
	g.Align(row, column, report.Center)
}
