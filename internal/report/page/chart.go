package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/report/export"
	"transferbench/internal/words"
)

// The plot area in pixels, as in the template.
const chartWidth, chartHeight = 520.0, 240.0

const (
	fewestPoints   = 3
	mostPoints     = 260
	mostDots       = 40
	chartsPerSweep = 4
)

var lineColours = []string{"#1c58a6", "#d9730d", "#1a8a70", "#b5283c", "#7a4fb0", "#8a6d1d", "#c84f9c", "#4a5563", "#3fb1d6", "#8fb31a"}

// sweep is something that a run may vary while all else stays the same.
type sweep struct {
	title  string
	of     func(*record.Cell) int64
	format func(int64) string
	// rest describes what stays the same.
	rest func(*record.Cell) string
}

var sweeps = []sweep{
	{"size", func(c *record.Cell) int64 { return c.Bytes }, words.Size,
		func(c *record.Cell) string { return "x" + strconv.Itoa(c.SubExecutors) }},
	{"sub-executors", func(c *record.Cell) int64 { return int64(c.SubExecutors) }, func(n int64) string { return strconv.FormatInt(n, 10) },
		func(c *record.Cell) string { return words.Size(c.Bytes) }},
}

type chartView struct {
	Title, Note    string
	XTicks, YTicks []mark
	Lines          []lineView
}

// lineView has its points as SVG wants them.
type lineView struct {
	Name, Colour           string
	Points, Band, Baseline string
	Dots                   []mark
}

func charts(run *record.Run, cells []*record.Cell, judged judgements) (views []chartView) {
	for _, s := range sweeps {
		all := s.series(cells)
		shown := all[:min(len(all), chartsPerSweep*len(lineColours))]
		for group := range slices.Chunk(shown, len(lineColours)) {
			views = append(views, s.chart(run, group, judged))
		}
		if more := len(all) - len(shown); more > 0 {
			views[len(views)-1].Note += fmt.Sprintf(" %d more lines are not drawn.", more)
		}
	}
	return views
}

// series returns the sets of cells that differ only in what is swept, each in its order.
func (s sweep) series(cells []*record.Cell) (all [][]*record.Cell) {
	type identity struct {
		path, rest, options string
		together            int
	}
	positions := make(map[identity]int, len(cells))
	for _, cell := range cells {
		if cell.Unit != record.GBps || !cell.Value.Known() || s.of(cell) <= 0 {
			continue
		}
		id := identity{cell.Path, s.rest(cell), cell.Options, cell.Together}
		at, seen := positions[id]
		if !seen {
			at, positions[id], all = len(all), len(all), append(all, nil)
		}
		all[at] = append(all[at], cell)
	}
	for i, line := range all {
		slices.SortStableFunc(line, func(a, b *record.Cell) int { return cmp.Compare(s.of(a), s.of(b)) })
		all[i] = slices.CompactFunc(line, func(a, b *record.Cell) bool { return s.of(a) == s.of(b) })
	}
	return slices.DeleteFunc(all, func(line []*record.Cell) bool { return len(line) < fewestPoints })
}

func (s sweep) chart(run *record.Run, lines [][]*record.Cell, judged judgements) chartView {
	const logarithmicRatio = 64
	x, highest := scale{low: math.Inf(1)}, 0.0
	for _, line := range lines {
		x.low, x.high = min(x.low, float64(s.of(line[0]))), max(x.high, float64(s.of(line[len(line)-1])))
		for _, cell := range line {
			highest = max(highest, float64(cell.Value), cell.Samples.Q3)
			if row := judged[cell]; row != nil {
				highest = max(highest, float64(row.Expected))
			}
		}
	}
	x.logarithmic = x.high >= x.low*logarithmicRatio
	step := roundStep(highest)
	y := scale{high: step * math.Ceil(highest/step)}

	view := chartView{Title: "GB/s against " + s.title, Note: "Bands hold the middle half of the samples.", XTicks: s.ticks(x)}
	if len(judged) > 0 {
		view.Note += " Dashed lines are the baselines."
	}
	for i := range int(math.Round(y.high/step)) + 1 {
		value := float64(i) * step
		view.YTicks = append(view.YTicks, mark{Y: chartHeight * (1 - y.share(value)), Text: strconv.FormatFloat(value, 'g', 6, 64)})
	}
	for i, line := range lines {
		drawn := s.line(thin(line), x, y, judged)
		drawn.Name, drawn.Colour = s.name(run, line[0]), lineColours[i]
		view.Lines = append(view.Lines, drawn)
	}
	return view
}

func (s sweep) name(run *record.Run, cell *record.Cell) string {
	name := shortKey(run, cell.Path) + " " + s.rest(cell) + " " + cell.Options
	if cell.Together > 1 {
		name += fmt.Sprintf(" (%d at once)", cell.Together)
	}
	return name
}

// roundStep is the 1, 2 or 5 times a power of ten that divides a range into about five.
func roundStep(span float64) float64 {
	const steps = 6
	power := math.Pow(10, math.Floor(math.Log10(span/steps)))
	for _, factor := range []float64{1, 2, 5} {
		if span/(factor*power) <= steps {
			return factor * power
		}
	}
	return 10 * power
}

// ticks are at powers of two, or on a linear scale at multiples of one.
func (s sweep) ticks(x scale) (ticks []mark) {
	const most = 10
	low, high := x.low, x.high
	step := math.Exp2(max(0, math.Ceil(math.Log2((high-low)/most))))
	if x.logarithmic {
		low, high = math.Log2(low), math.Log2(high)
		step = math.Ceil((high - low) / most)
	}
	for i := range most + 1 {
		at := (math.Ceil(low/step) + float64(i)) * step
		if at > high {
			break
		}
		if x.logarithmic {
			at = math.Exp2(at)
		}
		ticks = append(ticks, mark{X: chartWidth * x.share(at), Text: s.format(int64(at))})
	}
	return ticks
}

// thin keeps the slowest of each stretch of a line that has more points than can be seen.
func thin(line []*record.Cell) (kept []*record.Cell) {
	for stretch := range slices.Chunk(line, (len(line)+mostPoints-1)/mostPoints) {
		kept = append(kept, slices.MinFunc(stretch, func(a, b *record.Cell) int { return cmp.Compare(a.Value, b.Value) }))
	}
	return kept
}

func (s sweep) line(cells []*record.Cell, x, y scale, judged judgements) (view lineView) {
	var points, lower, upper, baseline []string
	for _, cell := range cells {
		across := chartWidth * x.share(float64(s.of(cell)))
		down := func(value float64) float64 { return chartHeight * (1 - y.share(value)) }
		point := func(value float64) string { return fmt.Sprintf("%.1f,%.1f", across, down(value)) }
		points = append(points, point(float64(cell.Value)))
		if cell.Samples.Count > 0 {
			lower, upper = append(lower, point(cell.Samples.Q1)), append(upper, point(cell.Samples.Q3))
		}
		if row := judged[cell]; row != nil {
			baseline = append(baseline, point(float64(row.Expected)))
		}
		if len(cells) <= mostDots {
			text := s.format(s.of(cell)) + ": " + export.Quantity(cell.Value, cell.Unit)
			view.Dots = append(view.Dots, mark{X: across, Y: down(float64(cell.Value)), Text: text})
		}
	}
	slices.Reverse(lower)
	view.Points, view.Band, view.Baseline = strings.Join(points, " "), strings.Join(append(upper, lower...), " "), strings.Join(baseline, " ")
	return view
}
