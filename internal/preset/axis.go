package preset

import (
	"fmt"
	"iter"
	"slices"
	"strconv"

	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

// An axis is a list of values that a sweep gives to a general variable.
type axis struct {
	// name is the variable that holds the list, and option the general one.
	name, option string
	values       []int
	// heading and format lay out the axis's column, and label its line in the summary.
	heading, format, label string
}

func (a *axis) variable() settings.Var {
	return settings.IntList(a.name, &a.values, settings.Any(), "The values of `"+a.option+"` to try.")
}

// followsOption is variable for an axis whose one default value is that of its general variable.
func (a *axis) followsOption() settings.Var {
	return a.variable().Default("that of `" + a.option + "`")
}

// apply sets the general variable as the environment would, so that its range is declared once.
func (a *axis) apply(options *transfer.Options, value int) error {
	env := func(name string) (string, bool) {
		if name != a.option {
			return "", false
		}
		return strconv.Itoa(value), true
	}
	if err := settings.Read(env, options.Variables()...); err != nil {
		return fmt.Errorf("%s: %w", a.name, err)
	}
	return nil
}

// axes nest with the first outermost.
type axes []*axis

func (as axes) check(options transfer.Options) error {
	for _, a := range as {
		if err := notEmpty(a.name, a.values); err != nil {
			return err
		}
		for _, value := range a.values {
			if err := a.apply(&options, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func notEmpty[T any](name string, list []T) error {
	if len(list) == 0 {
		return fmt.Errorf("%s must not be empty", name)
	}
	return nil
}

// settings yields each choice of values, which have been checked, and the options with them applied.
func (as axes) settings(options transfer.Options) iter.Seq2[[]int, transfer.Options] {
	lists := make([][]int, len(as))
	for i, a := range as {
		lists[i] = a.values
	}
	return func(yield func([]int, transfer.Options) bool) {
		for values := range product(lists...) {
			for i, a := range as {
				_ = a.apply(&options, values[i])
			}
			if !yield(values, options) {
				return
			}
		}
	}
}

// headings and fields are the columns that stand before a row's figures.
func (as axes) headings(separator string) string {
	return as.join(separator, func(i int) string { return as[i].heading })
}

func (as axes) fields(separator string, values []int) string {
	return as.join(separator, func(i int) string { return fmt.Sprintf(as[i].format, values[i]) })
}

// assignments is the values as a shell would set them.
func (as axes) assignments(values []int) string {
	return as.join(" ", func(i int) string { return fmt.Sprintf("%s=%d", as[i].option, values[i]) })
}

func (as axes) join(separator string, text func(i int) string) string {
	joined := text(0)
	for i := 1; i < len(as); i++ {
		joined += separator + text(i)
	}
	return joined
}

// A winner is the first cell of a sweep with the highest figure.
type winner struct {
	figure       figure
	values       []int
	subExecutors int
}

func (w *winner) consider(f figure, values []int, subExecutors int) {
	if f.beats(w.figure) {
		*w = winner{f, slices.Clone(values), subExecutors}
	}
}

func (w *winner) summarize(b *Bench, as axes, path string) {
	best := w.figure.named("best", path)
	if w.values != nil {
		best.Note = fmt.Sprintf("%s, %d sub-executor(s)", as.assignments(w.values), w.subExecutors)
	}
	b.summarize(best)
}

func subExecutorList(into *[]int, help string) settings.Var {
	return settings.IntList("NUM_SUB_EXECS", into, subExecutorRange(), help)
}

const sweepRule = "======================================================================================="
