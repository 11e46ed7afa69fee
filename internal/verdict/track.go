package verdict

import (
	"cmp"
	"math"

	"transferbench/internal/record"
)

// track follows one measurement through the runs.
type track struct {
	cell *record.Cell
	// where is set if the result lacks the measurement, and the cell is a baseline's.
	where  string
	before []observation
}

func (t *track) measured() bool { return t.where == "" && t.cell.Value.Known() }

// medianVariance is that of a median, relative to that of a mean.
const medianVariance = math.Pi / 2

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

// variance is that of the run's median. More samples do not take it to zero:
// part of what makes them scatter, such as clocks and neighbours, lasts for the whole run.
func (o observation) variance() float64 {
	const lasting = 0.15
	return o.scatter * o.scatter * (medianVariance/float64(o.samples) + lasting)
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
		freedomKept  = 0.37 // by quartiles, relative to a standard deviation
		ampleFreedom = 16
	)
	variance := observe(t.cell).variance()
	for _, o := range t.before {
		variance += o.variance() / float64(len(t.before)*len(t.before))
	}
	freedom := min(ampleFreedom, int(2*freedomKept*float64(t.fewestSamples()-1)))
	return estimate{level: levelOf(math.Sqrt(variance)), freedom: freedom}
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
	return estimate{levelOf(math.Sqrt(squares / (n - 1) * (1 + medianVariance/n))), len(costs) - 1, class}
}

// rise is how far the result lies behind the baselines' median.
func (t *track) rise() float64 { return observe(t.cell).cost - t.baselineCost() }
