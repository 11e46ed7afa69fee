package verdict

import (
	"fmt"
	"slices"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/words"
	"transferbench/pkg/topology"
)

// The units of rows that are not those of a figure.
const (
	Percent record.Unit = "%"
	Parts   record.Unit = "parts"
)

// measure is one of the things that a rule can bound.
type measure struct {
	name string
	// bound is the rule's bound in the measure's unit, or 0.
	bound   func(*Rule) float64
	unit    record.Unit
	applies func(*record.Cell) bool
	// of returns the function that takes the measure of each of the cells.
	of func(cells []*record.Cell) func(*record.Cell) record.Number
}

const nsPerUs = 1000

var measures = []measure{
	{"bandwidth", func(r *Rule) float64 { return float64(r.MinGBps) }, record.GBps, isBandwidth, each(value)},
	{"latency", func(r *Rule) float64 { return float64(r.MaxLatencyUs) * nsPerUs }, record.Nanoseconds, isLatency, each(value)},
	{"99th percentile", func(r *Rule) float64 { return float64(r.MaxP99Us) * nsPerUs }, record.Nanoseconds, isLatency, each(p99)},
	{"spread", func(r *Rule) float64 { return float64(r.MaxSpreadPercent) }, Percent, isAny, each(spread)},
	{"imbalance", func(r *Rule) float64 { return float64(r.MaxImbalancePercent) }, Percent, isAny, imbalance},
}

func isBandwidth(c *record.Cell) bool { return c.Unit == record.GBps }
func isLatency(c *record.Cell) bool   { return c.Unit == record.Nanoseconds }
func isAny(*record.Cell) bool         { return true }

func each(of func(*record.Cell) record.Number) func([]*record.Cell) func(*record.Cell) record.Number {
	return func([]*record.Cell) func(*record.Cell) record.Number { return of }
}

func value(c *record.Cell) record.Number { return c.Value }

func p99(c *record.Cell) record.Number {
	if c.Latency == nil {
		return record.Missing()
	}
	return record.Number(c.Latency.P99Ns)
}

func spread(c *record.Cell) record.Number {
	if c.Samples.Count < minSamples {
		return record.Missing()
	}
	return record.Number(100 * c.Samples.Range())
}

// imbalance is how far a figure lags behind the best of its unit. Against the median, half could be slow unseen.
func imbalance(cells []*record.Cell) func(*record.Cell) record.Number {
	best := map[record.Unit]record.Number{}
	for _, c := range cells {
		if so, seen := best[c.Unit]; c.Value.Known() && (!seen || isWorse(float64(so), float64(c.Value), c.Unit)) {
			best[c.Unit] = c.Value
		}
	}
	return func(c *record.Cell) record.Number {
		return record.Number(max(0, 100*direction(c.Unit)*float64(c.Value/best[c.Unit]-1)))
	}
}

// checker holds one result to limits.
type checker struct {
	*Limits
	run *record.Run
	// bySize spares each of the many rules of a size sweep a pass over all cells. Size 0 has them all.
	bySize map[Count][]*record.Cell
	models map[[3]string]bool
}

// Check holds a result to the limits. A bound that is met has one row, for the worst figure; one that is not has a row for each miss.
func Check(limits *Limits, result *record.Result) *Verdict {
	c := checker{limits, &result.Run, map[Count][]*record.Cell{}, map[[3]string]bool{}}
	for _, cell := range result.Cells {
		c.bySize[Count(cell.Bytes)] = append(c.bySize[Count(cell.Bytes)], cell)
	}
	c.bySize[0] = result.Cells

	v := &Verdict{Basis: Limit, Result: result, Rows: slices.Concat(endRows(result), c.countRows())}
	skipped := 0
	for i := range limits.Rules {
		if rule := &limits.Rules[i]; c.skips(rule) {
			skipped++
		} else {
			v.Rows = append(v.Rows, c.ruleRows(rule)...)
		}
	}
	if skipped > 0 && skipped == len(limits.Rules) {
		v.Rows = append(v.Rows, unjudged("limits", "no limit is for "+c.run.Preset+" on these GPUs"))
	} else if skipped > 0 {
		v.Notes = append(v.Notes, "Skipped "+words.Plural(skipped, "limit")+" for other presets or GPUs.")
	}
	if limits.Note != "" {
		v.Notes = append(v.Notes, limits.Note)
	}
	return v.conclude(words.Plural(len(v.Rows), "limit") + " met")
}

func (c *checker) skips(rule *Rule) bool {
	hasModel := func(rank record.Rank) bool { return c.anyIsModel(rule.GPU, rank.GPUs) }
	return c.SkipOtherPresets && !rule.isFor(c.run) || c.SkipOtherGPUs && rule.GPU != "" && !slices.ContainsFunc(c.run.Ranks, hasModel)
}

func (c *checker) countRows() (rows []Row) {
	expect := func(name string, expected *int, count func(*topology.Host) int) {
		if expected == nil {
			return
		}
		hosts := map[int][]string{}
		for rank := range c.run.Ranks {
			host := c.run.Host(rank)
			hosts[count(host)] = append(hosts[count(host)], host.Name)
		}
		if len(hosts) == 0 {
			hosts[0] = nil
		}
		for found, names := range hosts {
			row := Row{Outcome: Pass, Label: OK, Name: name, Unit: Parts, Measured: record.Number(found), Expected: record.Number(*expected)}
			if row.Where, row.severity = ListHosts(names), 1+1/float64(1+found); found != *expected {
				row.Outcome, row.Label = Fail, Missed
			}
			rows = append(rows, row)
		}
	}
	expect("ranks", c.Expect.Ranks, func(*topology.Host) int { return len(c.run.Ranks) })
	expect("GPUs of each rank", c.Expect.GPUs, func(h *topology.Host) int { return len(h.GPUs) })
	expect("active NICs of each rank", c.Expect.NICs, (*topology.Host).ActiveNICs)
	return rows
}

func (c *checker) ruleRows(rule *Rule) (rows []Row) {
	if !rule.isFor(c.run) {
		return []Row{unjudged(rule.title(), fmt.Sprintf("the limit %q is for %s, and this is %s", rule.title(), rule.Preset, c.run.Preset))}
	}
	var picked []*record.Cell
	for _, cell := range c.bySize[rule.Bytes] {
		if rule.picks(cell) && c.isOnModel(rule.GPU, cell) {
			picked = append(picked, cell)
		}
	}
	for _, m := range measures {
		if m.bound(rule) == 0 {
			continue
		}
		cells := slices.DeleteFunc(slices.Clone(picked), func(cell *record.Cell) bool { return !m.applies(cell) })
		rows = append(rows, c.boundRows(rule, m, cells)...)
	}
	return rows
}

func (c *checker) isOnModel(model string, cell *record.Cell) bool {
	return model == "" || c.anyIsModel(model, gpusOf(c.run, cell))
}

// gpusOf returns the first GPU that a figure involves or, if none, those of its rank.
func gpusOf(run *record.Run, cell *record.Cell) []topology.GPU {
	places := cell.Places()
	for _, place := range places {
		if gpus := run.Host(place.Rank).GPUs; place.Hardware == record.GPU && place.Index < len(gpus) {
			return gpus[place.Index : place.Index+1]
		}
	}
	if len(places) == 0 {
		return run.Host(0).GPUs
	}
	return run.Host(places[0].Rank).GPUs
}

func (c *checker) anyIsModel(model string, gpus []topology.GPU) bool {
	for i := range gpus {
		question := [3]string{model, gpus[i].Name, gpus[i].Arch}
		if _, asked := c.models[question]; !asked {
			c.models[question] = isModel(model, gpus[i].Name, gpus[i].Arch)
		}
		if c.models[question] {
			return true
		}
	}
	return false
}

func (c *checker) boundRows(rule *Rule, m measure, cells []*record.Cell) (rows []Row) {
	name, bound, of := rule.title(), m.bound(rule), m.of(cells)
	if m.unit != record.GBps {
		name += ", " + m.name
	}
	if len(cells) == 0 {
		row := unjudged(name, fmt.Sprintf("the limit %q matches nothing", name))
		row.Unit, row.Measured, row.Expected = m.unit, record.Missing(), record.Number(bound)
		return []Row{row}
	}
	var worst Row
	for _, cell := range cells {
		row := Row{Name: name, Cell: cell, Unit: m.unit, Measured: of(cell), Expected: record.Number(bound)}
		row.severity = direction(m.unit) * float64(row.Change())
		if row.Outcome, row.Label, row.Detail = c.assess(&row); row.Outcome != Pass {
			rows = append(rows, row)
		} else if worst.Cell == nil || row.severity > worst.severity {
			worst = row
		}
	}
	if len(rows) > 0 {
		return rows
	}
	if len(cells) > 1 {
		worst.Detail = fmt.Sprintf("the worst of %d", len(cells))
	}
	worst.severity = 0 // limits that are met stay in the order of the file
	return []Row{worst}
}

func (c *checker) assess(row *Row) (Outcome, Label, string) {
	switch cell := row.Cell; {
	case !cell.Value.Known():
		return Fail, Missing, cell.Note
	case !row.Measured.Known():
		return NoVerdict, NotJudged, "too few samples for " + row.Name
	case row.severity > 0:
		return Fail, Missed, ""
	case cell.Unvalidated():
		return NoVerdict, NotJudged, "the data was not validated (ALWAYS_VALIDATE)"
	}
	for _, doubt := range row.Cell.Doubts {
		if !slices.ContainsFunc(c.AcceptDoubts, func(text string) bool { return strings.Contains(doubt, text) }) {
			return NoVerdict, NotJudged, "the figure is doubtful: " + doubt
		}
	}
	return Pass, OK, ""
}
