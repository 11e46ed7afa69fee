package report

import (
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf8"
)

// Alignment places a cell's text in its column.
type Alignment int8

// The alignments. A centred cell has its odd space on the right.
const (
	Right Alignment = iota + 1
	Left
	Center
)

// Last stands for the grid's bottom or right edge, wherever that turns out to be.
const Last = math.MaxInt

// Grid is a table whose columns are as wide as their longest cell. Cells bring their own spaces.
//
// The zero Grid is empty, and grows to hold the cells that are set. Rules lie on the boundaries:
// boundary n is above row n, or to the left of column n.
type Grid struct {
	rows       [][]cell
	widths     []int
	alignments []Alignment
	horizontal []rule
	vertical   []rule
}

type cell struct {
	text      string
	alignment Alignment
}

// rule runs along boundary at, from one crossing boundary to another.
type rule struct{ at, from, to int }

// Rows is the number of rows so far, and so the position of the next.
func (g *Grid) Rows() int { return len(g.rows) }

// Set fills a cell, as fmt.Sprintf would.
func (g *Grid) Set(row, column int, format string, args ...any) {
	g.SetText(row, column, fmt.Sprintf(format, args...))
}

// SetText fills a cell with the text as it is.
func (g *Grid) SetText(row, column int, text string) {
	g.cell(row, column).text = text
	g.widths[column] = max(g.widths[column], utf8.RuneCountInString(text))
}

// AddRow fills a new last row from its first column on, and returns its position.
func (g *Grid) AddRow(cells ...string) int {
	row := len(g.rows)
	g.rows = append(g.rows, make([]cell, 0, len(cells)))
	for column, text := range cells {
		g.SetText(row, column, text)
	}
	return row
}

// Align overrides the alignment of one cell.
func (g *Grid) Align(row, column int, alignment Alignment) { g.cell(row, column).alignment = alignment }

// AlignColumn sets the alignment of a column, which is Right to begin with.
func (g *Grid) AlignColumn(column int, alignment Alignment) {
	g.alignments = grow(g.alignments, column)
	g.alignments[column] = alignment
}

// RuleAbove draws a rule across the whole grid above each of the rows; Last is the bottom edge.
func (g *Grid) RuleAbove(rows ...int) {
	for _, row := range rows {
		g.RuleAcross(row, 0, Last)
	}
}

// RuleBefore draws a rule down the whole grid to the left of each of the columns; Last is the right edge.
func (g *Grid) RuleBefore(columns ...int) {
	for _, column := range columns {
		g.RuleDown(column, 0, Last)
	}
}

// RuleAcross draws a rule above a row, over the columns from first up to but not including end.
func (g *Grid) RuleAcross(row, first, end int) {
	g.horizontal = append(g.horizontal, rule{row, first, end})
}

// RuleDown draws a rule to the left of a column, along the rows from first up to but not including end.
func (g *Grid) RuleDown(column, first, end int) {
	g.vertical = append(g.vertical, rule{column, first, end})
}

func (g *Grid) cell(row, column int) *cell {
	g.rows = grow(g.rows, row)
	g.rows[row] = grow(g.rows[row], column)
	g.widths = grow(g.widths, column)
	return &g.rows[row][column]
}

// grow makes a slice long enough to have that index.
func grow[T any](items []T, index int) []T {
	return append(items, make([]T, max(0, index+1-len(items)))...)
}

// Write prints the grid. Like all text output, it leaves a write error for the writer to remember.
func (g *Grid) Write(w io.Writer, display Display) {
	rows, columns := len(g.rows), len(g.widths)
	var across, down ruling
	if display.Borders && !display.CSV {
		across, down = newRuling(g.horizontal, rows, columns), newRuling(g.vertical, columns, rows)
	}
	var text strings.Builder
	for row := range rows + 1 {
		if across != nil && across[row] != nil {
			g.writeRule(&text, row, across, down)
		}
		if row < rows {
			g.writeRow(&text, row, down, display.CSV)
		}
	}
	fmt.Fprint(w, text.String())
}

// ruling tells, for each boundary in one direction, which cells a rule runs along.
type ruling [][]bool

func newRuling(rules []rule, lastBoundary, cells int) ruling {
	drawn := make(ruling, lastBoundary+1)
	for _, r := range rules {
		at := min(r.at, lastBoundary)
		drawn[at] = grow(drawn[at], cells-1)
		for i := r.from; i < min(r.to, cells); i++ {
			drawn[at][i] = true
		}
	}
	return drawn
}

// has is 1 where a rule on the boundary runs along the cell, else 0.
func (r ruling) has(boundary, cell int) int {
	if r != nil && cell >= 0 && cell < len(r[boundary]) && r[boundary][cell] {
		return 1
	}
	return 0
}

// junctions is indexed by the rules that meet: none, below, above or both; then none, right, left or both.
var junctions = [4][4]rune{
	{' ', '-', '-', '-'},
	{' ', '┌', '┐', '┬'},
	{' ', '└', '┘', '┴'},
	{'│', '├', '┤', '┼'},
}

func (g *Grid) writeRule(text *strings.Builder, row int, across, down ruling) {
	for column := range len(g.widths) + 1 {
		vertical := down.has(column, row) + 2*down.has(column, row-1)
		horizontal := across.has(row, column) + 2*across.has(row, column-1)
		text.WriteRune(junctions[vertical][horizontal])
		if column < len(g.widths) {
			text.WriteString(strings.Repeat([]string{" ", "-"}[across.has(row, column)], g.widths[column]))
		}
	}
	text.WriteByte('\n')
}

func (g *Grid) writeRow(text *strings.Builder, row int, down ruling, csv bool) {
	for column := range len(g.widths) + 1 {
		switch {
		case !csv:
			text.WriteRune([]rune{' ', '│'}[down.has(column, row)])
		case column > 0:
			text.WriteByte(',')
		}
		if column < len(g.widths) {
			g.writeCell(text, row, column)
		}
	}
	text.WriteByte('\n')
}

func (g *Grid) writeCell(text *strings.Builder, row, column int) {
	var c cell
	if column < len(g.rows[row]) {
		c = g.rows[row][column]
	}
	if c.alignment == 0 && column < len(g.alignments) {
		c.alignment = g.alignments[column]
	}
	padding := g.widths[column] - utf8.RuneCountInString(c.text)
	before := padding
	switch c.alignment {
	case Left:
		before = 0
	case Center:
		before = padding / 2
	case Right:
	}
	text.WriteString(strings.Repeat(" ", before))
	text.WriteString(c.text)
	text.WriteString(strings.Repeat(" ", padding-before))
}
