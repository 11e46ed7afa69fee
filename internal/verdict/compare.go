package verdict

import (
	"fmt"
	"slices"
	"strconv"

	"transferbench/internal/record"
	"transferbench/internal/words"
)

// DefaultThreshold is the smallest loss that counts as a regression, unless the user says otherwise.
const DefaultThreshold = 0.05

// Policy is what the user accepts in a comparison.
type Policy struct {
	// Threshold is the share of a figure that may be lost, however steady it is.
	Threshold float64
	// AllowSettings lets runs be compared although their settings differ.
	AllowSettings bool
}

// Comparison judges one result against baselines. It keeps little of each, so they can be read one after another.
type Comparison struct {
	result *record.Result
	// tracks starts with the result's cells; those that only baselines have follow.
	tracks []track
	byKey  map[string]int
	work   map[string]bool // made when first needed

	baselines   int
	problems    []Row
	differences differences
}

// NewComparison starts to judge a result.
func NewComparison(result *record.Result) *Comparison {
	c := &Comparison{result: result, tracks: make([]track, 0, len(result.Cells)), byKey: make(map[string]int, len(result.Cells))}
	for _, cell := range result.Cells {
		if _, repeated := c.byKey[cell.Key]; repeated {
			c.problems = append(c.problems, unjudged(cell.Key, result.Name+" has two measurements with one key"))
		} else if isCompared(cell) {
			c.byKey[cell.Key] = len(c.tracks)
			c.tracks = append(c.tracks, track{cell: cell})
		}
	}
	return c
}

// isCompared leaves out figures that only restate others.
func isCompared(cell *record.Cell) bool {
	return cell.IsMeasurement() || cell.Kind == record.OfExecutor
}

// Related reports whether another run did any of the same work. It may have done so in other company:
// an all-to-all that has lost a GPU is still related to its baseline.
func (c *Comparison) Related(other *record.Result) bool {
	if slices.ContainsFunc(other.Cells, func(cell *record.Cell) bool { return c.has(cell.Key) }) {
		return true
	}
	if other.Run.Preset != c.result.Run.Preset {
		return false
	}
	return slices.ContainsFunc(other.Cells, c.hasWork)
}

// hasWork reports whether the result has the same transfer, in whatever company.
func (c *Comparison) hasWork(cell *record.Cell) bool {
	if c.work == nil {
		c.work = map[string]bool{}
		for _, own := range c.result.Cells {
			c.work[own.Work()] = own.Kind == record.OfTransfer
		}
	}
	return c.work[cell.Work()]
}

// has reports whether the result has the measurement.
func (c *Comparison) has(key string) bool {
	i, ok := c.byKey[key]
	return ok && c.tracks[i].where == ""
}

// AddBaseline takes in a run that the result should be no worse than.
func (c *Comparison) AddBaseline(baseline *record.Result) {
	if why := c.unusable(baseline); why != "" {
		c.problems = append(c.problems, unjudged("baseline", why))
		return
	}
	c.baselines++
	ranks := c.matchRanks(baseline)
	c.differences.add(&baseline.Run, &c.result.Run, ranks)
	for _, cell := range baseline.Cells {
		if !isCompared(cell) || !cell.Value.Known() {
			continue
		}
		key := ranks.rewrite(cell.Key)
		i, ok := c.byKey[key]
		if !ok {
			i, c.byKey[key] = len(c.tracks), len(c.tracks)
			c.tracks = append(c.tracks, track{cell: cell, where: "was " + baseline.Run.Where(cell)})
		}
		c.tracks[i].before = append(c.tracks[i].before, observe(cell))
	}
}

func (c *Comparison) unusable(baseline *record.Result) string {
	switch rows := endRows(baseline); {
	case baseline.End == nil:
		return "the baseline " + rows[0].Detail
	case len(rows) > 0:
		return fmt.Sprintf("%s is no baseline: %s", baseline.Name, rows[0].Detail)
	case !c.Related(baseline):
		return fmt.Sprintf("%s and %s have no measurement in common", baseline.Name, c.result.Name)
	}
	return ""
}

// renumbering gives each rank of a baseline its number in the result. Nil changes none.
type renumbering []int

func (r renumbering) of(rank int) int {
	if rank < len(r) {
		return r[rank]
	}
	return rank
}

func (r renumbering) rewrite(key string) string {
	if r == nil {
		return key
	}
	return record.ReplaceRanks(key, func(rank int) string { return "R" + strconv.Itoa(r.of(rank)) })
}

// matchRanks compares each host with itself when a launcher has put them in another order,
// unless the tests were tied to rank numbers.
func (c *Comparison) matchRanks(baseline *record.Result) renumbering {
	byHost := renumberByHost(baseline.Run.Ranks, c.result.Run.Ranks)
	if byHost == nil {
		return nil
	}
	for _, cell := range baseline.Cells {
		if cell.Kind != record.OfExecutor && c.has(cell.Key) && !c.has(byHost.rewrite(cell.Key)) {
			return nil
		}
	}
	return byHost
}

// renumberByHost pairs ranks of the same host name, and the rest in order.
func renumberByHost(before, after []record.Rank) renumbering {
	if len(before) != len(after) {
		return nil
	}
	waiting := map[string][]int{}
	for rank := range after {
		waiting[after[rank].Name] = append(waiting[after[rank].Name], rank)
	}
	ranks, taken := make(renumbering, len(before)), make([]bool, len(after))
	var strangers []int
	for rank := range before {
		if same := waiting[before[rank].Name]; len(same) > 0 {
			ranks[rank], taken[same[0]], waiting[before[rank].Name] = same[0], true, same[1:]
		} else {
			strangers = append(strangers, rank)
		}
	}
	for rank := range after {
		if !taken[rank] {
			ranks[strangers[0]], strangers = rank, strangers[1:]
		}
	}
	if slices.IsSorted(ranks) {
		return nil
	}
	return ranks
}

// Verdict judges the result against the baselines added.
func (c *Comparison) Verdict(policy Policy) *Verdict {
	v := &Verdict{Basis: Baselines, Result: c.result, Differences: c.differences.list()}
	v.Rows = slices.Concat(endRows(c.result), c.problems)
	changed := slices.IndexFunc(v.Differences, func(d Difference) bool { return d.Setting })
	if changed >= 0 && !policy.AllowSettings {
		d := v.Differences[changed]
		v.Rows = append(v.Rows, unjudged("settings", fmt.Sprintf(
			"%s was %s and is %s; --allow-settings compares the runs anyway", d.What, d.Before, d.After)))
		if c.differences.lostParts {
			v.Rows = append(v.Rows, c.missingRows()...) // a preset's settings follow the hardware that it finds
		}
	}
	// A run that failed after measuring is still compared; nothing else that is amiss leaves the figures a meaning.
	if !slices.ContainsFunc(v.Rows, func(r Row) bool { return r.Outcome == NoVerdict }) {
		v.Rows = slices.Concat(v.Rows, c.missingRows(), c.judge(policy.Threshold))
		v.Notes = c.explain(v, policy)
	}
	return v.conclude(fmt.Sprintf("no regression in %s against %s", words.Plural(v.compared(), "measurement"), words.Plural(c.baselines, "baseline")))
}

// missingRows lists what the result has no figure for, although most baselines do.
func (c *Comparison) missingRows() (rows []Row) {
	for i := range c.tracks {
		t := &c.tracks[i]
		if t.measured() || t.cell.Kind == record.OfExecutor || 2*len(t.before) < max(1, c.baselines) {
			continue
		}
		row := t.row(Fail, Missing)
		row.Where, row.Measured, row.Detail = t.where, record.Missing(), t.cell.Note
		if t.where != "" && c.hasWork(t.cell) {
			row.Detail, row.severity = "now measured only in other company or with other options", -1
		}
		rows = append(rows, row)
	}
	return rows
}
