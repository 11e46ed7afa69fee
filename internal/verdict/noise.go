package verdict

import "math"

// Five runs or ten samples say little about one cell's noise. Student's t makes up for that with a margin so wide,
// once 250,000 cells share the risk of a false alarm, that a large loss hides in it. But cells are alike. So we
// learn from all of them which levels of noise occur, and how often, and weigh each cell's own estimate against
// that (empirical Bayes). A lone cell gets about Student's margin; many that agree get that of known noise.
//
// Noise is a standard deviation of logarithms, so 0.01 is about 1%.

const (
	// Levels of noise are told apart on a scale from 0.01% to 400%.
	leastNoise      = 1e-4
	levelsPerOctave = 4
	levels          = 62

	// Before any cell is seen, noise is taken to be usualNoise, give or take a factor of four.
	usualNoise = 0.015
	usualDoubt = 2 * levelsPerOctave

	// A few cells leave gaps in what is learned. A bell curve around them fills those, with the weight of
	// smoothingCells more cells, and wider than they are spread by smoothingLevels.
	smoothingCells  = 8
	smoothingLevels = 0.75 * levelsPerOctave

	// The more cells share the risk, the further out the tail of the belief matters, and it is the last to settle.
	fewestRounds, mostRounds, cellsPerRound = 30, 500, 20
)

// estimate is what the data of one cell says about its noise.
type estimate struct {
	// freedom is the degrees of freedom behind the level, or 0 if there is no estimate.
	level, freedom int
	// class keeps apart cells that cannot be expected to be alike. They learn from the classes next to theirs, but no further.
	class int
}

func levelOf(noise float64) int {
	if !(noise > leastNoise) {
		return 0
	}
	return int(min(levels-1, math.Round(levelsPerOctave*math.Log2(noise/leastNoise))))
}

func noiseAt(level int) float64 { return leastNoise * math.Exp2(float64(level)/levelsPerOctave) }

// belief gives each level of noise a weight: a probability, or a number of cells.
type belief [levels]float64

// margins returns for each estimate the loss that noise alone exceeds with no more than that risk.
func margins(estimates []estimate, risk float64) []float64 {
	type population struct{ freedom, class int }
	counts := map[population]*belief{}
	for _, e := range estimates {
		p := population{e.freedom, e.class}
		if counts[p] == nil {
			counts[p] = new(belief)
		}
		counts[p][e.level]++
	}
	tables := map[population]*[levels]float64{}
	for p := range counts {
		var alike belief
		for class := p.class - 1; class <= p.class+1; class++ { // or a cell that chance put over the edge would stand alone
			if count := counts[population{p.freedom, class}]; count != nil {
				alike.add(count, 1)
			}
		}
		tables[p] = marginTable(&alike, p.freedom, risk)
	}
	result := make([]float64, len(estimates))
	for i, e := range estimates {
		result[i] = tables[population{e.freedom, e.class}][e.level]
	}
	return result
}

// marginTable gives the margin of each estimated level that occurs in a population, given how often each does.
func marginTable(counts *belief, freedom int, risk float64) *[levels]float64 {
	var table [levels]float64
	if freedom == 0 {
		return &table
	}
	evidence, cells := map[int]*belief{}, 0.0
	for level, count := range counts {
		if count > 0 {
			evidence[level], cells = likelihood(level, freedom), cells+count
		}
	}
	learned := bell(float64(levelOf(usualNoise)), usualDoubt*usualDoubt)
	for range int(min(mostRounds, fewestRounds+cells/cellsPerRound)) {
		var seen belief
		for level, count := range counts {
			if count > 0 {
				posterior := learned.given(evidence[level])
				seen.add(&posterior, count)
			}
		}
		learned = seen.smoothed()
	}
	for level, seen := range evidence {
		posterior := learned.given(seen)
		table[level] = posterior.margin(risk)
	}
	return &table
}

// smoothed turns the number of cells seen at each level into a belief about the next cell.
func (b belief) smoothed() belief {
	var cells, mean, variance float64
	for level, n := range b {
		cells, mean = cells+n, mean+n*float64(level)
	}
	mean = (mean + float64(levelOf(usualNoise))) / (cells + 1) // what was believed beforehand counts as one cell
	for level, n := range b {
		variance += n * (float64(level) - mean) * (float64(level) - mean)
	}
	filling := bell(mean, (variance+usualDoubt*usualDoubt)/(cells+1)+smoothingLevels*smoothingLevels)
	b.add(&filling, smoothingCells)
	return b
}

func bell(mean, variance float64) (b belief) {
	for level := range b {
		b[level] = math.Exp(-(float64(level) - mean) * (float64(level) - mean) / variance / 2)
	}
	return b.normalised()
}

// likelihood is in proportion to the chance, under each true level, of estimating this one: a chi-squared density.
func likelihood(estimated, freedom int) *belief {
	var chances belief
	for level := range chances {
		ratio := math.Pow(noiseAt(estimated)/noiseAt(level), 2)
		chances[level] = math.Exp(float64(freedom) / 2 * (math.Log(ratio) + 1 - ratio))
	}
	return &chances
}

func (b belief) given(evidence *belief) belief {
	for level := range b {
		b[level] *= evidence[level]
	}
	return b.normalised()
}

func (b belief) normalised() belief {
	var sum float64
	for _, p := range b {
		sum += p
	}
	for level := range b {
		b[level] /= sum
	}
	return b
}

func (b *belief) add(other *belief, weight float64) {
	for level := range b {
		b[level] += weight * other[level]
	}
}

// margin bisects for the loss that is exceeded with that risk, when noise is normal at each believed level.
func (b *belief) margin(risk float64) float64 {
	low, high := 0.0, 8*noiseAt(levels-1)
	for high-low > leastNoise {
		loss, chance := (low+high)/2, 0.0
		for level, p := range b {
			chance += p * math.Erfc(loss/noiseAt(level)/math.Sqrt2) / 2
		}
		if chance > risk {
			low = loss
		} else {
			high = loss
		}
	}
	return high
}
