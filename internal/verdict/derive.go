package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/BurntSushi/toml"

	"transferbench/internal/record"
	"transferbench/internal/words"
)

// DefaultMargin is how far derived limits lie below the worst figure of a good machine.
const DefaultMargin = 0.1

// Derivation turns results of a good machine into limits. The zero value is ready for the first.
type Derivation struct {
	classes []class
	// worst has, for each class, the worst figure of each path without its ranks.
	worst   map[class]map[string]float64
	presets map[string]bool
	swept   bool
	doubts  []string
	// The counts are those that all results so far agree on, or else nil.
	expect  Expect
	results int
}

// class is a set of figures that ought to be alike, on any machine of the same make.
type class struct {
	preset, gpu, figure, shape, options string
	reach                               record.Reach
	bytes                               int64
	subExecutors, together              int
	unit                                record.Unit
}

// Add takes in a result, which must be sound.
func (d *Derivation) Add(result *record.Result) error {
	if v := OfRun(result); v.Outcome != Pass {
		return fmt.Errorf("%s is not from a good machine: %s", result.Name, v.Headline)
	}
	if d.results++; d.results == 1 {
		d.worst, d.presets = map[class]map[string]float64{}, map[string]bool{}
	}
	d.presets[result.Run.Preset] = true
	d.count(&result.Run)
	for _, cell := range result.Measurements() {
		if cell.Value <= 0 || !isBandwidth(cell) && !isLatency(cell) {
			continue
		}
		if cell.Unvalidated() {
			return fmt.Errorf("%s: the data of %s was not validated (ALWAYS_VALIDATE)", result.Name, cell.Key)
		}
		d.addCell(&result.Run, cell)
	}
	return nil
}

func (d *Derivation) count(run *record.Run) {
	agree := func(so **int, n int, first bool) {
		if first {
			*so = &n
		} else if *so != nil && **so != n {
			*so = nil
		}
	}
	agree(&d.expect.Ranks, len(run.Ranks), d.results == 1)
	for rank := range run.Ranks {
		agree(&d.expect.GPUs, len(run.Host(rank).GPUs), d.results == 1 && rank == 0)
		agree(&d.expect.NICs, run.Host(rank).ActiveNICs(), d.results == 1 && rank == 0)
	}
}

func (d *Derivation) addCell(run *record.Run, cell *record.Cell) {
	c := class{
		preset: run.Preset, shape: cell.Shape(), options: cell.Options, unit: cell.Unit,
		bytes: cell.Bytes, subExecutors: cell.SubExecutors, together: cell.Together,
	}
	if gpus := gpusOf(run, cell); len(gpus) > 0 {
		c.gpu = gpus[0].Name
	}
	if cell.Kind == record.OfProbe {
		c.figure = cell.Name
	} else {
		c.reach = cell.Reach()
	}
	if d.worst[c] == nil {
		d.classes, d.worst[c] = append(d.classes, c), map[string]float64{}
	}
	path := record.Unranked(cell.Path)
	if so, seen := d.worst[c][path]; !seen || isWorse(float64(cell.Value), so, c.unit) {
		d.worst[c][path] = float64(cell.Value)
	}
	d.swept = d.swept || cell.Options != ""
	if len(d.doubts) == 0 {
		d.doubts = cell.Doubts
	}
}

func isWorse(a, b float64, unit record.Unit) bool { return direction(unit)*(a-b) > 0 }

// Write writes the limits file. Each bound leaves the margin, a share of the figure, beyond the worst seen.
func (d *Derivation) Write(w io.Writer, margin float64) error {
	limits := Limits{SkipOtherPresets: len(d.presets) > 1, Expect: d.expect}
	if ranks := d.expect.Ranks; ranks != nil && *ranks == 1 {
		limits.Expect.Ranks = nil // what one host achieves holds for each of many
	}
	for _, c := range d.classes {
		rules, err := d.rules(c, margin)
		if err != nil {
			return err
		}
		if limits.Rules = append(limits.Rules, rules...); len(limits.Rules) > maxRules {
			return fmt.Errorf("the results would need more than %d limits; compare judges so many different measurements", maxRules)
		}
	}
	if len(limits.Rules) == 0 {
		return errors.New("the results have no bandwidth or latency to derive limits from")
	}
	fmt.Fprintf(w, "%s: %.3g%% beyond the worst figure of each kind in %s.\n", DerivedMark, 100*margin, words.Plural(d.results, "result"))
	if len(d.doubts) > 0 {
		fmt.Fprintf(w, "# Some figures were doubtful, and such figures will not pass unless you accept the doubt:\n# accept_doubts = [%q]\n", d.doubts[0])
	}
	encoder := toml.NewEncoder(w)
	encoder.Indent = ""
	return encoder.Encode(limits)
}

// DerivedMark is how a derived limits file starts.
const DerivedMark = "# Derived by transferbench check --derive"

// rules gives a class one rule, and one more for each path that is much better than its worst:
// a near NUMA node must not get by with the bandwidth of a far one.
func (d *Derivation) rules(c class, margin float64) ([]Rule, error) {
	const muchBetter = 0.25
	byPath := d.worst[c]
	worst := slices.MaxFunc(slices.Collect(maps.Values(byPath)), func(a, b float64) int {
		return cmp.Compare(direction(c.unit)*a, direction(c.unit)*b)
	})
	rules := []Rule{d.rule(c, worst, margin)}
	paths := []string{c.shape}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if direction(c.unit)*math.Log(worst/byPath[path]) > muchBetter {
			rules, paths = append(rules, d.rule(c, byPath[path], margin)), append(paths, path)
		}
	}
	for i, path := range paths {
		if path == "" {
			continue
		}
		if err := rules[i].Path.UnmarshalText([]byte(path)); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

func (d *Derivation) rule(c class, worst, margin float64) Rule {
	rule := Rule{Selector: Selector{
		Preset: c.preset, GPU: c.gpu, Figure: c.figure, Reach: Reach(c.reach),
		Bytes: Count(c.bytes), SubExecutors: Count(c.subExecutors), Together: Count(c.together),
	}}
	if d.swept {
		rule.Options = &c.options
	}
	if c.unit == record.GBps {
		rule.MinGBps = roundBound(worst*(1-margin), math.Floor)
	} else {
		rule.MaxLatencyUs = roundBound(worst*(1+margin)/nsPerUs, math.Ceil)
	}
	return rule
}

// roundBound keeps four digits.
func roundBound(value float64, round func(float64) float64) Bound {
	exponent := int(math.Floor(math.Log10(value))) - 3
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.0fe%d", round(value/math.Pow10(exponent)), exponent), 64)
	return Bound(rounded)
}
