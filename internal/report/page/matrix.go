package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/words"
)

const (
	maxMatrices = 12
	// maxLayers is how often a link can be measured at one size before that is a sweep, which a curve shows better.
	maxLayers = 4
	// maxSide is the most rows or columns. Beyond it they are whole hosts, and beyond that there is no map.
	maxSide = 1024
)

// link is what a cell measures, as a row and a column.
type link struct{ from, to record.Place }

// layer is a set of cells that measure different links in the same way.
type layer struct {
	cells []*record.Cell
	links []link
}

// layers sorts transfers into matrices, the largest size first. A link that is measured again at the same size,
// as by another executor, goes into the next.
func layers(cells []*record.Cell) (list []*layer) {
	type way struct {
		unit    record.Unit
		bytes   int64
		options string
		alone   bool
	}
	type position struct {
		way int
		link
	}
	var stacks [][]*layer
	ways, depths := map[way]int{}, make(map[position]int, len(cells))
	for _, cell := range cells {
		from, to, ok := cell.Ends()
		if !ok || cell.Kind != record.OfTransfer || cell.IsRepeat() {
			continue
		}
		w := way{cell.Unit, cell.Bytes, cell.Options, cell.Together == 1 && cell.NICs == nil}
		if _, seen := ways[w]; !seen {
			ways[w], stacks = len(stacks), append(stacks, nil)
		}
		at := position{ways[w], link{from, to}}
		depth := depths[at]
		if depths[at]++; depth == len(stacks[at.way]) {
			stacks[at.way] = append(stacks[at.way], &layer{})
		}
		l := stacks[at.way][depth]
		l.cells, l.links = append(l.cells, cell), append(l.links, at.link)
	}
	for _, stack := range stacks {
		if len(stack) <= maxLayers {
			list = append(list, stack...)
		}
	}
	slices.SortStableFunc(list, func(a, b *layer) int { return cmp.Compare(b.cells[0].Bytes, a.cells[0].Bytes) })
	return list
}

// matrix is a layer laid out.
type matrix struct {
	rows, columns []slot
	rowTitle      string
	columnTitle   string
	// cells is row after row. Where several share a square, it has the worst.
	cells []*record.Cell
}

// slot is a row or a column. Those of one group, such as a host, lie together.
type slot struct{ name, group string }

// newMatrix returns nil for a layer that is too small or too large to draw.
func newMatrix(run *record.Run, l *layer) *matrix {
	if len(l.cells) < 2 {
		return nil
	}
	host := func(p record.Place) record.Place { return record.Place{Rank: p.Rank} }
	part := func(p record.Place) record.Place { return record.Place{Hardware: p.Hardware, Index: p.Index} }
	byPart := func(k link) slot { return slot{label(run, k.from), groupOf(run, k.from)} }
	layouts := []layout{
		{"source", "destination", func(k link) (link, link) { return link{from: k.from}, link{from: k.to} }, byPart},
		{"source host", "destination host, worst link", func(k link) (link, link) { return link{from: host(k.from)}, link{from: host(k.to)} }, byPart},
	}
	// Hosts that each measure themselves would fill only the diagonal.
	if len(run.Ranks) > 1 && !slices.ContainsFunc(l.links, func(k link) bool { return k.from.Rank != k.to.Rank }) {
		layouts = []layout{{"host", "link", func(k link) (link, link) { return link{from: host(k.from)}, link{part(k.from), part(k.to)} },
			func(k link) slot {
				if k.from.Hardware == "" {
					return byPart(k)
				}
				return slot{k.from.String() + " → " + k.to.String(), k.from.String() + " →"}
			}}}
	}
	for _, layout := range layouts {
		if m := layout.apply(l); m != nil {
			return m
		}
	}
	return nil
}

func groupOf(run *record.Run, place record.Place) string {
	if len(run.Ranks) == 1 {
		return place.String()
	}
	return run.Host(place.Rank).Name
}

// layout is one way to give each link a row and a column.
type layout struct {
	rowTitle, columnTitle string
	place                 func(link) (row, column link)
	name                  func(link) slot
}

func (y layout) apply(l *layer) *matrix {
	rows, columns := map[link]int{}, map[link]int{}
	for _, k := range l.links {
		row, column := y.place(k)
		rows[row], columns[column] = 0, 0
	}
	if min(len(rows), len(columns)) < 2 || max(len(rows), len(columns)) > maxSide {
		return nil
	}
	m := &matrix{y.number(rows), y.number(columns), y.rowTitle, y.columnTitle, make([]*record.Cell, len(rows)*len(columns))}
	for i, cell := range l.cells {
		row, column := y.place(l.links[i])
		square := &m.cells[rows[row]*len(columns)+columns[column]]
		if *square == nil || !cell.Value.Known() || gain(float64(cell.Value), float64((*square).Value), cell.Unit) < 0 {
			*square = cell
		}
	}
	return m
}

// number puts the positions of an axis in order, and names them.
func (y layout) number(positions map[link]int) (slots []slot) {
	byPlace := func(a, b record.Place) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Hardware, b.Hardware), cmp.Compare(a.Index, b.Index))
	}
	byLink := func(a, b link) int { return cmp.Or(byPlace(a.from, b.from), byPlace(a.to, b.to)) }
	for i, k := range slices.SortedFunc(maps.Keys(positions), byLink) {
		positions[k], slots = i, append(slots, y.name(k))
	}
	return slots
}

// title says what the cells of a layer have in common.
func (l *layer) title() string {
	const mostShapes = 4
	first := l.cells[0]
	shapes, least, most := map[string]bool{}, first.Together, first.Together
	for _, cell := range l.cells {
		shapes[cell.Shape()], least, most = true, min(least, cell.Together), max(most, cell.Together)
	}
	names := slices.Sorted(maps.Keys(shapes))
	parts := []string{strings.Join(names[:min(len(names), mostShapes)], ", ")}
	if first.Bytes > 0 {
		parts = append(parts, words.Size(first.Bytes))
	}
	switch {
	case most == 1:
		parts = append(parts, "one at a time on each rank")
	case least == most:
		parts = append(parts, fmt.Sprintf("%d at once on each rank", most))
	default:
		parts = append(parts, fmt.Sprintf("%d to %d at once on each rank", least, most))
	}
	return strings.TrimSuffix(strings.Join(append(parts, first.Options), " · "), " · ")
}

// likeGains compares each square with the median of those that have the same shape and reach.
func (m *matrix) likeGains() []float64 {
	type kind struct {
		shape string
		reach record.Reach
	}
	squares := map[kind][]int{}
	for i, cell := range m.cells {
		if cell != nil && cell.Value.Known() {
			k := kind{cell.Shape(), cell.Reach()}
			squares[k] = append(squares[k], i)
		}
	}
	gains := m.blank()
	for _, alike := range squares {
		values := make([]float64, len(alike))
		for j, i := range alike {
			values[j] = float64(m.cells[i].Value)
		}
		median := record.Median(values)
		for _, i := range alike {
			gains[i] = gain(float64(m.cells[i].Value), median, m.cells[i].Unit)
		}
	}
	return gains
}

// baselineGains compares each square with its baselines.
func (m *matrix) baselineGains(judged judgements) []float64 {
	gains := m.blank()
	for i, cell := range m.cells {
		if row := judged[cell]; row != nil {
			gains[i] = gain(float64(row.Measured), float64(row.Expected), row.Unit)
		}
	}
	return gains
}

func (m *matrix) values() []float64 {
	values := m.blank()
	for i, cell := range m.cells {
		if cell != nil {
			values[i] = float64(cell.Value)
		}
	}
	return values
}

// blank has NaN for every square.
func (m *matrix) blank() []float64 {
	return slices.Repeat([]float64{float64(record.Missing())}, len(m.cells))
}
