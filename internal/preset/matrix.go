package preset

import (
	"slices"

	"transferbench/internal/record"
	"transferbench/pkg/transfer"
)

// A matrix has a row for each source and a column for each destination.
type matrix []figures

func newMatrix(rows, columns int) matrix {
	m := make(matrix, rows)
	for row := range m {
		m[row] = make(figures, columns)
	}
	return m
}

// fill puts each figure in the cell that the pair at its position names, and returns the figures left over.
func (m matrix) fill(cells []pair, values figures) figures {
	for i, cell := range cells {
		m[cell.from][cell.to] = values[i]
	}
	return values[len(cells):]
}

func (m matrix) column(column int) figures {
	values := make(figures, len(m))
	for row := range m {
		values[row] = m[row][column]
	}
	return values
}

// withTotals adds the columns STotal and Actual, and then the row RTotal.
func (m matrix) withTotals() matrix {
	totalled := make(matrix, len(m))
	for i, row := range m {
		totalled[i] = append(slices.Clone(row), row.sum(), row.actual())
	}
	totals := make(figures, len(totalled[0]))
	for column := range totals {
		totals[column] = totalled.column(column).sum()
	}
	return append(totalled, totals)
}

// deviceTotals names, in a matrix with totals, what each device sent and received.
func (m matrix) deviceTotals(path func(position int) string) []record.Figure {
	var totals []record.Figure
	last := len(m) - 1
	for i, row := range m[:last] {
		totals = append(totals, row[len(row)-2].named("stotal", path(i)), m[last][i].named("rtotal", path(i)))
	}
	return totals
}

// measure fills some cells with one test, if there are any.
func (m matrix) measure(b *Bench, cells []pair, build func(pair) transfer.Transfer) error {
	if len(cells) == 0 {
		return nil
	}
	transfers := make([]transfer.Transfer, len(cells))
	for i, cell := range cells {
		transfers[i] = build(cell)
	}
	result, err := b.Measure(transfers...)
	if err == nil {
		m.fill(cells, bandwidths(result))
	}
	return err
}

func (m matrix) offDiagonal() figures {
	var values figures
	for i, row := range m {
		values = append(append(values, row[:i]...), row[i+1:]...)
	}
	return values
}

// groupMatrix takes the figures of an all-to-all within a group off the front of values.
// It returns them with their totals, the members in ascending order as the matrix has them, and the remaining values.
func groupMatrix(group []int, diagonal bool, values figures) (m matrix, sorted []int, rest figures) {
	sorted = slices.Sorted(slices.Values(group))
	positions := make([]int, len(group))
	for i, member := range group {
		positions[i], _ = slices.BinarySearch(sorted, member)
	}
	cells := allPairs(len(group), diagonal)
	for i, cell := range cells {
		cells[i] = pair{positions[cell.from], positions[cell.to]}
	}
	m = newMatrix(len(group), len(group))
	rest = m.fill(cells, values)
	return m.withTotals(), sorted, rest
}
