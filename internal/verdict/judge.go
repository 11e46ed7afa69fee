package verdict

import (
	"fmt"
	"math"
	"slices"

	"transferbench/internal/record"
	"transferbench/internal/words"
)

const (
	// falseAlarms is the chance that normal noise fails a comparison, however many measurements it has.
	falseAlarms = 0.01
	// minSamples is the fewest that have a median and quartiles.
	minSamples = 4
	// fewBaselines say little about how much runs differ.
	fewBaselines = 3
)

// noiseMargins returns the rise in cost that noise can explain in each track: within the runs, or between them.
func noiseMargins(tracks []*track) []float64 {
	within, between := make([]estimate, len(tracks)), make([]estimate, len(tracks))
	var costs []float64
	for i, t := range tracks {
		costs = t.baselineCosts(costs[:0])
		within[i] = t.sampleNoise()
		// Cells whose samples scatter alike tend to differ alike between runs.
		between[i] = runNoise(costs, within[i].level/levelsPerOctave)
	}
	risk := falseAlarms / float64(len(tracks))
	noise := margins(within, risk)
	for i, margin := range margins(between, risk) {
		noise[i] = max(noise[i], withOutliers(margin, risk))
	}
	return noise
}

// withOutliers doubles the part of a margin that lies beyond that of steady runs. Runs that differ by more
// do so because something disturbs them, and that has a longer tail than normal noise.
func withOutliers(margin, risk float64) float64 {
	const steadyNoise = 0.015
	return margin + max(0, margin-steadyNoise*math.Sqrt2*math.Erfcinv(2*risk))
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
	rise, allowed := t.rise(), max(noise, least)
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

// judgeTogether finds a loss that many figures share, but that is within the noise of each.
func judgeTogether(tracks []*track, baselines int, threshold float64) []Row {
	const many, risk = 10, falseAlarms / 4
	costs, n := make([]float64, baselines+1), 0.0 // of each baseline, then of the result
	for _, t := range tracks {
		if len(t.before) == baselines {
			n++
			for run, o := range t.before {
				costs[run] += o.cost
			}
			costs[baselines] += observe(t.cell).cost
		}
	}
	if n < many || baselines < 2 {
		return nil
	}
	for run := range costs {
		costs[run] /= n
	}
	noise := withOutliers(margins([]estimate{runNoise(costs[:baselines], 0)}, risk)[0], risk)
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
		words.Plural(len(allowed), "measurement"), words.Plural(c.baselines, "baseline"), 100*policy.Threshold, record.Median(allowed), slices.Max(allowed)))
	if c.baselines < fewBaselines && v.Count(Regression) > 0 {
		notes = append(notes, "Runs often differ by more than the samples within one. Five baselines show how much.")
	}
	if n := v.Count(New); n > 0 {
		notes = append(notes, "No baseline has "+words.Plural(n, "measurement")+" of the result.")
	}
	if untrusted > 0 {
		notes = append(notes, "Unvalidated or doubtful: "+words.Plural(untrusted, "measurement")+".")
	}
	return notes
}
