package verdict

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"transferbench/internal/record"
)

const (
	// falseAlarms is the chance that noise fails a comparison, however many measurements it has.
	falseAlarms = 0.01
	// minSamples is the fewest that have a median and quartiles.
	minSamples = 4
	// fewBaselines say little about how much runs differ.
	fewBaselines = 3
)

// observation is one run's figure on a logarithmic scale of cost, on which more is worse whatever the unit.
type observation struct {
	cost float64
	// scatter is the standard deviation of the samples, taken from their quartiles so that a stall does not count.
	scatter float64
	samples int
}

func observe(cell *record.Cell) observation {
	const quartilesApart = 1.349 // standard deviations
	s := cell.Samples
	if s.Count == 0 {
		return observation{cost: direction(cell.Unit) * math.Log(float64(cell.Value))}
	}
	return observation{direction(cell.Unit) * math.Log(s.Median), math.Log(s.Q3/s.Q1) / quartilesApart, s.Count}
}

// direction is 1 for a unit in which more is worse, and -1 for bandwidth.
func direction(unit record.Unit) float64 {
	if unit == record.GBps {
		return -1
	}
	return 1
}

// lossAt turns a rise in cost into the share by which the figure gets worse; costOf is its inverse.
func lossAt(rise float64, unit record.Unit) float64 {
	return direction(unit) * math.Expm1(direction(unit)*rise)
}

func costOf(loss float64, unit record.Unit) float64 {
	return direction(unit) * math.Log1p(direction(unit)*loss)
}

func (t *track) baselineCosts(buffer []float64) []float64 {
	for _, o := range t.before {
		buffer = append(buffer, o.cost)
	}
	return buffer
}

func (t *track) baselineCost() float64 { return record.Median(t.baselineCosts(make([]float64, 0, 8))) }

func (t *track) row(outcome Outcome, label Label) Row {
	cell := t.cell
	row := Row{Outcome: outcome, Label: label, Name: cell.Key, Cell: cell, Unit: cell.Unit, Expected: record.Missing()}
	row.Measured = cmp.Or(record.Number(cell.Samples.Median), cell.Value)
	if len(t.before) > 0 {
		row.Expected = record.Number(math.Exp(direction(cell.Unit) * t.baselineCost()))
	}
	return row
}

func (t *track) fewestSamples() int {
	fewest := t.cell.Samples.Count
	for _, o := range t.before {
		fewest = min(fewest, o.samples)
	}
	return fewest
}

// sampleNoise estimates how far the result's median and the baselines' can lie apart, going by their samples.
func (t *track) sampleNoise() estimate {
	const (
		medianVariance = math.Pi / 2 // relative to that of a mean
		freedomKept    = 0.37        // by quartiles, relative to a standard deviation
		ampleFreedom   = 16
	)
	now := observe(t.cell)
	variance := now.scatter * now.scatter / float64(now.samples)
	for _, o := range t.before {
		variance += o.scatter * o.scatter / float64(o.samples*len(t.before)*len(t.before))
	}
	freedom := min(ampleFreedom, int(2*freedomKept*float64(t.fewestSamples()-1)))
	return estimate{level: levelOf(math.Sqrt(medianVariance * variance)), freedom: freedom}
}

// runNoise estimates how far one more run can lie from earlier ones with these costs.
func runNoise(costs []float64, class int) estimate {
	n := float64(len(costs))
	if n < 2 {
		return estimate{}
	}
	var mean, squares float64
	for _, cost := range costs {
		mean += cost / n
	}
	for _, cost := range costs {
		squares += (cost - mean) * (cost - mean)
	}
	return estimate{levelOf(math.Sqrt(squares / (n - 1) * (1 + 1/n))), len(costs) - 1, class}
}

// noiseMargins returns the rise in cost that noise can explain in each track: within the runs, or between them.
func noiseMargins(tracks []*track) []float64 {
	const levelsPerClass = 2 * levelsPerOctave
	within, between := make([]estimate, len(tracks)), make([]estimate, len(tracks))
	var costs []float64
	for i, t := range tracks {
		costs = t.baselineCosts(costs[:0])
		within[i] = t.sampleNoise()
		// Cells whose samples scatter alike tend to differ alike between runs.
		between[i] = runNoise(costs, within[i].level/levelsPerClass)
	}
	risk := falseAlarms / float64(len(tracks))
	noise := margins(within, risk)
	for i, margin := range margins(between, risk) {
		noise[i] = max(noise[i], margin)
	}
	return noise
}

// judge gives a row to each figure of the result. An executor has one only if it regressed and none of its transfers did.
func (c *Comparison) judge(threshold float64) []Row {
	rows := make([]Row, 0, len(c.tracks))
	var figures, executors []*track
	for i := range c.tracks {
		switch t := &c.tracks[i]; {
		case !t.measured():
		case t.cell.Kind == record.OfExecutor:
			if len(t.before) > 0 && t.fewestSamples() >= minSamples {
				executors = append(executors, t)
			}
		case len(t.before) == 0:
			rows = append(rows, t.row(Skipped, New))
		case t.fewestSamples() < minSamples:
			row := t.row(NoVerdict, NotJudged)
			row.Detail = fmt.Sprintf("too few samples: %d, and %d are needed (NUM_ITERATIONS)", t.fewestSamples(), minSamples)
			rows = append(rows, row)
		default:
			figures = append(figures, t)
		}
	}
	explained := map[*record.Cell]bool{}
	for i, noise := range noiseMargins(figures) {
		row := figures[i].judge(noise, threshold)
		if rows = append(rows, row); row.Outcome == Fail {
			explained[row.Cell.Executor] = true
		}
	}
	for i, noise := range noiseMargins(executors) {
		if row := executors[i].judge(noise, threshold); row.Outcome == Fail && !explained[row.Cell] {
			rows, explained[row.Cell] = append(rows, row), true
		}
	}
	if len(explained) == 0 {
		rows = append(rows, judgeTogether(figures, c.baselines, threshold)...)
	}
	return rows
}

func (t *track) judge(noise, threshold float64) Row {
	row := t.row(Pass, OK)
	least := costOf(threshold, row.Unit)
	rise, allowed := observe(t.cell).cost-t.baselineCost(), max(noise, least)
	row.Allowed, row.severity = lossAt(allowed, row.Unit), rise
	switch {
	case rise > allowed:
		row.Outcome, row.Label = Fail, Regression
	case rise > least:
		row.Label = WithinNoise
	case rise < -allowed:
		row.Label, row.severity = Improved, -rise
	}
	return row
}

// judgeTogether finds a loss that all figures share, but that is within the noise of each.
func judgeTogether(tracks []*track, baselines int, threshold float64) []Row {
	var costs []float64 // of each baseline, then of the result
	n := 0.0
	for _, t := range tracks {
		if len(t.before) == baselines {
			costs, n = slices.Grow(costs, baselines+1)[:baselines+1], n+1
			for run, o := range t.before {
				costs[run] += o.cost
			}
			costs[baselines] += observe(t.cell).cost
		}
	}
	if n < 2 || baselines < 2 {
		return nil
	}
	for run := range costs {
		costs[run] /= n
	}
	noise := margins([]estimate{runNoise(costs[:baselines], 0)}, falseAlarms/2)[0]
	rise, allowed := costs[baselines]-record.Median(costs[:baselines]), max(noise, costOf(threshold, record.GBps))
	if rise <= allowed {
		return nil
	}
	return []Row{{
		Outcome: Fail, Label: Regression, Name: "all measurements together", Detail: "their geometric mean",
		Unit: Percent, Measured: record.Number(100 * math.Exp(-rise)), Expected: 100, Allowed: lossAt(allowed, record.GBps),
	}}
}

// compared counts the figures that were held against a baseline.
func (v *Verdict) compared() (n int) {
	for i := range v.Rows {
		if v.Rows[i].Allowed > 0 {
			n++
		}
	}
	return n
}

// explain says how sharp the comparison was, and what it leaves open.
func (c *Comparison) explain(v *Verdict, policy Policy) (notes []string) {
	var allowed []float64
	untrusted := 0
	for i := range v.Rows {
		if row := &v.Rows[i]; row.Allowed > 0 && row.Cell != nil {
			if allowed = append(allowed, 100*row.Allowed); row.Cell.Unvalidated() || len(row.Cell.Doubts) > 0 {
				untrusted++
			}
		}
	}
	if len(allowed) == 0 {
		return nil
	}
	notes = append(notes, fmt.Sprintf("Medians of %s against %s. The threshold of %.3g%% and the noise allow a loss of %.1f%% in a typical one, %.1f%% in the noisiest.",
		Plural(len(allowed), "measurement"), Plural(c.baselines, "baseline"), 100*policy.Threshold, record.Median(allowed), slices.Max(allowed)))
	if part, n := commonPart(v); n > 0 {
		notes = append(notes, fmt.Sprintf("%s is part of %d of the %d regressions.", part, n, v.Count(Regression)))
	}
	if c.baselines < fewBaselines && v.Count(Regression) > 0 {
		notes = append(notes, "Runs often differ by more than the samples within one. Five baselines show how much.")
	}
	if n := v.Count(New); n > 0 {
		notes = append(notes, "No baseline has "+Plural(n, "measurement")+" of the result.")
	}
	if untrusted > 0 {
		notes = append(notes, "Unvalidated or doubtful: "+Plural(untrusted, "measurement")+".")
	}
	return notes
}

// commonPart returns the device, or else the host, that nearly all of several regressions share, and how many do.
func commonPart(v *Verdict) (record.Part, int) {
	const several, nearlyAll = 3, 0.8
	total, counts := 0, map[record.Place]int{}
	for i := range v.Rows {
		if row := &v.Rows[i]; row.Label == Regression && row.Cell != nil {
			total++
			places := row.Cell.Places()
			for j, place := range places {
				counts[place]++
				firstOfRank := !slices.ContainsFunc(places[:j], func(p record.Place) bool { return p.Rank == place.Rank })
				if firstOfRank && place.Hardware != "" && len(v.Result.Run.Ranks) > 1 {
					counts[record.Place{Rank: place.Rank}]++
				}
			}
		}
	}
	var devices, hosts []record.Place
	for place, n := range counts {
		switch {
		case total < several || float64(n) < nearlyAll*float64(total):
		case place.Hardware == "":
			hosts = append(hosts, place)
		default:
			devices = append(devices, place)
		}
	}
	for _, suspects := range [][]record.Place{devices, hosts} {
		if len(suspects) == 1 {
			return v.Result.Run.Part(suspects[0]), counts[suspects[0]]
		}
	}
	return record.Part{}, 0
}
