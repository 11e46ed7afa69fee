package page

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/png"
	"math"
	"slices"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/report/export"
	"transferbench/internal/verdict"
)

// Sizes in pixels. A map of 512 by 512 has one for each square.
const (
	mapSide       = 512.0
	largestSquare = 64.0
	tallestSquare = 30.0
	// A square at least this large has its figure written in it.
	writableWidth, writableHeight = 34.0, 14.0
	labelSpacing                  = 14.0
	labelCharacter                = 6.8
	longestLabel                  = 18
)

const (
	// fullGain is the difference that has the strongest colour.
	fullGain = 0.2
	// lagging is how far a link must be behind its like to be pointed out.
	lagging  = -0.15
	maxMarks = 40
	maxNamed = 3
)

// matrixView is a matrix drawn twice: its figures, and how they compare.
type matrixView struct {
	Title, Axes           string
	Width, Height         float64
	ViewBox               string
	FullWidth             float64
	RowLabels             []mark
	ColumnLabels          []mark
	UprightColumns        bool
	RowRules, ColumnRules []float64
	Maps                  [2]mapView
	// Marks point out the worst squares, and Worst names the first few.
	Marks []mark
	Worst []string
	Hover hoverData
}

type mapView struct {
	Caption string
	Image   template.URL
	Figures []mark
	Colours []string
	Legend  []string
}

// mark is something at a point of a drawing.
type mark struct {
	X, Y  float64
	Text  string
	Light bool
}

// hoverData lets the page's script name the square under the pointer. Its figures are separated by commas.
type hoverData struct {
	Rows    []string `json:"rows"`
	Columns []string `json:"columns"`
	Unit    string   `json:"unit"`
	Values  string   `json:"values"`
	Gains   string   `json:"gains"`
}

func matrixViews(run *record.Run, cells []*record.Cell, judged judgements) (views []matrixView, more int) {
	for _, l := range layers(cells) {
		switch m := newMatrix(run, l); {
		case m == nil:
		case len(views) == maxMatrices:
			more++
		default:
			views = append(views, m.view(run, l, judged))
		}
	}
	return views, more
}

func (m *matrix) view(run *record.Run, l *layer, judged judgements) matrixView {
	v := matrixView{
		Title: l.title(), Axes: fmt.Sprintf("%d × %d; rows: %s; columns: %s", len(m.rows), len(m.columns), m.rowTitle, m.columnTitle),
		Width: min(mapSide, largestSquare*float64(len(m.columns))), Height: min(mapSide, tallestSquare*float64(len(m.rows))),
	}
	v.frame(m)

	unit, values := l.cells[0].Unit, m.values()
	caption, gains := "Against the median of like links", m.likeGains()
	standsOut := func(square int) bool { return gains[square] < lagging }
	if len(judged) > 0 {
		caption, gains = "Against the baselines", m.baselineGains(judged)
		standsOut = func(square int) bool {
			return judged[m.cells[square]] != nil && judged[m.cells[square]].Outcome == verdict.Fail
		}
	}
	figure := func(value float64) string { return export.Digits(value, 3) }
	v.Maps[0] = v.paint(m, values, sequential, valueScale(values, unit), figure)
	v.Maps[1] = v.paint(m, gains, diverging, scale{low: -fullGain, high: fullGain}, formatGain)
	v.Maps[0].Caption, v.Maps[1].Caption = string(unit), caption+", %"
	v.pointOut(run, m, gains, standsOut)
	v.Hover = hoverData{names(m.rows), names(m.columns), string(unit), joinKnown(values, figure), joinKnown(gains, formatGain)}
	return v
}

// frame lays out the labels, and the rules between hosts.
func (v *matrixView) frame(m *matrix) {
	const gap = 8
	v.RowLabels, v.RowRules = axisLabels(m.rows, v.Height)
	v.ColumnLabels, v.ColumnRules = axisLabels(m.columns, v.Width)
	left, top := longest(v.RowLabels)+gap, longest(v.ColumnLabels)+gap
	if v.UprightColumns = top > v.Width/float64(len(v.ColumnLabels)); !v.UprightColumns {
		top = labelSpacing + gap
	}
	v.FullWidth = left + v.Width + gap
	v.ViewBox = fmt.Sprintf("%.0f %.0f %.0f %.0f", -left, -top, v.FullWidth, top+v.Height+gap)
}

// axisLabels names each slot if there is room, and otherwise as many groups as fit. X is the position along the axis.
func axisLabels(slots []slot, length float64) (labels []mark, rules []float64) {
	size := length / float64(len(slots))
	for start, end := 0, 0; start < len(slots); start = end {
		for end < len(slots) && slots[end].group == slots[start].group {
			end++
		}
		if start > 0 && end-start > 1 {
			rules = append(rules, float64(start)*size)
		}
		middle := float64(start+end) / 2 * size
		switch {
		case size >= labelSpacing:
			for i := start; i < end; i++ {
				labels = append(labels, mark{X: (float64(i) + 0.5) * size, Text: shorten(slots[i].name)})
			}
		case len(labels) == 0 || middle-labels[len(labels)-1].X >= labelSpacing:
			labels = append(labels, mark{X: middle, Text: shorten(slots[start].group)})
		}
	}
	if float64(len(rules)) > length/labelSpacing {
		return labels, nil // they would hide the squares
	}
	return labels, rules
}

// shorten keeps both ends of a name: hosts differ before their domain, and devices at the end.
func shorten(name string) string {
	if runes := []rune(name); len(runes) > longestLabel {
		return string(runes[:longestLabel/2+1]) + "…" + string(runes[len(runes)-longestLabel/2+2:])
	}
	return name
}

func longest(labels []mark) (width float64) {
	for _, l := range labels {
		width = max(width, labelCharacter*float64(len([]rune(l.Text))))
	}
	return width
}

// valueScale runs from the worst figure to the best. It spans at least a quarter, so that noise does not look like a pattern.
func valueScale(values []float64, unit record.Unit) scale {
	const leastRatio, logarithmicRatio = 1.25, 8
	low, high := math.Inf(1), 0.0
	for _, value := range values {
		if value > 0 {
			low, high = min(low, value), max(high, value)
		}
	}
	high = cmp.Or(high, 1)
	if unit != record.GBps {
		low = min(low, high)
		return scale{max(high, low*leastRatio), low, high > low*logarithmicRatio}
	}
	return scale{min(low, high/leastRatio), high, high > low*logarithmicRatio}
}

func (v *matrixView) centre(m *matrix, square int) mark {
	columns, rows := len(m.columns), len(m.rows)
	return mark{X: (float64(square%columns) + 0.5) * v.Width / float64(columns), Y: (float64(square/columns) + 0.5) * v.Height / float64(rows)}
}

func (v *matrixView) writable(m *matrix) bool {
	return v.Width/float64(len(m.columns)) >= writableWidth && v.Height/float64(len(m.rows)) >= writableHeight
}

// paint draws a pixel for each square; the browser enlarges them.
func (v *matrixView) paint(m *matrix, values []float64, colours ramp, s scale, format func(float64) string) (view mapView) {
	picture := image.NewNRGBA(image.Rect(0, 0, len(m.columns), len(m.rows)))
	for square, value := range values {
		colour, known := failedColour, record.Number(value).Known()
		if known {
			colour = colours.at(s.share(value))
		} else if cell := m.cells[square]; cell == nil || cell.Value.Known() {
			continue
		}
		picture.SetNRGBA(square%len(m.columns), square/len(m.columns), colour)
		if v.writable(m) {
			figure := v.centre(m, square)
			if figure.Text, figure.Light = "failed", isDark(colour); known {
				figure.Text = format(value)
			}
			view.Figures = append(view.Figures, figure)
		}
	}
	var encoded bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&encoded, picture) // fails only for an empty picture
	view.Image = template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes()))
	for i, colour := range colours {
		view.Colours = append(view.Colours, hex(colour))
		view.Legend = append(view.Legend, format(s.value(float64(i)/float64(len(colours)-1))))
	}
	return view
}

// pointOut names the worst squares, and rings them if they are too small to see.
func (v *matrixView) pointOut(run *record.Run, m *matrix, gains []float64, standsOut func(square int) bool) {
	var squares []int
	for square, cell := range m.cells {
		if cell != nil && (!cell.Value.Known() || standsOut(square)) {
			squares = append(squares, square)
		}
	}
	slices.SortStableFunc(squares, func(a, b int) int { return cmp.Compare(gains[a], gains[b]) }) // failed ones first
	cells := make([]*record.Cell, len(squares))
	for i, square := range squares {
		cells[i] = m.cells[square]
	}
	if part, n := verdict.CommonPart(run, cells); n > 0 {
		v.Worst = append(v.Worst, fmt.Sprintf("%s is in %d of the %d links that stand out", part, n, len(cells)))
	}
	for i, cell := range cells[:min(len(cells), maxNamed)] {
		how := cell.Note
		if cell.Value.Known() {
			how = fmt.Sprintf("%s, %.0f%% worse", export.Quantity(cell.Value, cell.Unit), -100*gains[squares[i]])
		}
		v.Worst = append(v.Worst, run.Where(cell)+": "+how)
	}
	if more := len(cells) - maxNamed; more > 0 {
		v.Worst = append(v.Worst, fmt.Sprintf("and %d more", more))
	}
	if !v.writable(m) {
		v.ring(m, squares)
	}
}

// ring marks those of the squares that stand alone. A whole row or column shows by itself.
func (v *matrixView) ring(m *matrix, squares []int) {
	inRow, inColumn := make([]int, len(m.rows)), make([]int, len(m.columns))
	for _, square := range squares {
		inRow[square/len(m.columns)]++
		inColumn[square%len(m.columns)]++
	}
	const fewInLine = 4
	for _, square := range squares {
		if len(v.Marks) < maxMarks && max(inRow[square/len(m.columns)], inColumn[square%len(m.columns)]) <= fewInLine {
			v.Marks = append(v.Marks, v.centre(m, square))
		}
	}
}

func formatGain(gain float64) string {
	if text := fmt.Sprintf("%+.1f", 100*gain); text[1:] != "0.0" {
		return text
	}
	return "0"
}

func names(slots []slot) []string {
	list := make([]string, len(slots))
	for i, s := range slots {
		list[i] = s.name
	}
	return list
}

func joinKnown(values []float64, format func(float64) string) string {
	var text strings.Builder
	for _, value := range values {
		if record.Number(value).Known() {
			text.WriteString(strings.TrimPrefix(format(value), "+"))
		}
		text.WriteByte(',')
	}
	return text.String()
}
