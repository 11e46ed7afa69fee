// Package verdict judges results: on their own, against baselines, and against limits.
//
// All three give a Verdict, which the text, Markdown, JUnit, CSV and HTML outputs render alike.
package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/words"
)

// Outcome is how a row or a whole verdict came out, worst first.
type Outcome int

// The outcomes. A skipped row does not bear on the verdict.
const (
	Fail Outcome = iota
	NoVerdict
	Pass
	Skipped
)

func (o Outcome) String() string { return [...]string{"FAIL", "NO VERDICT", "PASS", "SKIPPED"}[o] }

// Label says in a word or two why a row has its outcome.
type Label string

// The labels.
const (
	OK          Label = "ok"
	Failed      Label = "failed"
	NotJudged   Label = "not judged"
	Regression  Label = "regression"
	Missing     Label = "missing"
	WithinNoise Label = "within noise"
	Improved    Label = "improved"
	New         Label = "new"
	Missed      Label = "missed"
	Skip        Label = "skipped"
)

// Basis is what a result was judged against.
type Basis string

// The bases, named after the commands.
const (
	Itself    Basis = "run"
	Baselines Basis = "compare"
	Limit     Basis = "check"
)

// Verdict is a judgement of one result.
type Verdict struct {
	Basis   Basis
	Result  *record.Result
	Outcome Outcome
	// Headline gives the reason for the outcome in one line.
	Headline string
	// Rows are worst first.
	Rows []Row
	// Notes help to read the rows.
	Notes []string
	// Differences are those between the baselines and the result, apart from their figures.
	Differences []Difference
}

// Row is the judgement of one figure, or of the run as a whole.
type Row struct {
	Outcome Outcome
	Label   Label
	// Name stays the same from run to run: a key, a limit or a check.
	Name string
	// Cell is the figure that was judged, if any. Otherwise Where names what was.
	Cell  *record.Cell
	Where string
	// Unit is empty in a row without figures.
	Unit               record.Unit
	Measured, Expected record.Number
	// Allowed is the loss against Expected that noise and the threshold permit, as a share of it. A limit permits none.
	Allowed float64
	Detail  string

	// severity orders rows of equal label, greatest first.
	severity float64
}

// Change is how far the measured figure lies above the expected, as a share of it.
func (r *Row) Change() record.Number { return r.Measured/r.Expected - 1 }

// Notable reports whether the row belongs in a short summary.
func (v *Verdict) Notable(r *Row) bool { return v.Basis == Limit || r.Label != OK && r.Label != New }

// Where names the hosts and devices that a row is about.
func (v *Verdict) Where(r *Row) string {
	if r.Cell == nil || r.Where != "" {
		return r.Where
	}
	return v.Result.Run.Where(r.Cell)
}

// Err is nil for a pass. Without a verdict, it matches errors.ErrUnsupported.
func (v *Verdict) Err() error {
	if v.Outcome == Pass {
		return nil
	}
	return notPassed{v}
}

type notPassed struct{ *Verdict }

func (e notPassed) Error() string { return e.Headline }

func (e notPassed) Is(target error) bool {
	return e.Outcome == NoVerdict && target == errors.ErrUnsupported
}

// Unreadable is the verdict when a file that was needed could not be read.
func Unreadable(basis Basis, err error) *Verdict {
	v := &Verdict{Basis: basis, Result: &record.Result{}, Rows: []Row{unjudged("files", err.Error())}}
	return v.conclude("")
}

// Count counts the rows with a label.
func (v *Verdict) Count(label Label) (n int) {
	for i := range v.Rows {
		if v.Rows[i].Label == label {
			n++
		}
	}
	return n
}

var labelOrder = []Label{Failed, Regression, Missed, Missing, NotJudged, WithinNoise, Improved, OK, New, Skip}

// conclude sorts the rows and takes the outcome and headline from the worst. Without rows there is no verdict.
func (v *Verdict) conclude(passed string) *Verdict {
	if !slices.ContainsFunc(v.Rows, func(r Row) bool { return r.Outcome != Skipped }) {
		v.Rows = append(v.Rows, unjudged("run", "nothing was measured"))
	}
	v.sortRows()
	worst := &v.Rows[0]
	switch v.Outcome = worst.Outcome; {
	case v.Outcome == Pass:
		v.Headline = passed
	case worst.Label == Failed || worst.Label == NotJudged:
		v.Headline = v.tally(worst.Detail, worst.Label)
	default:
		v.Headline = v.countFailures() + v.blame()
	}
	return v
}

// sortRows moves each row once: they are large, and there may be half a million.
func (v *Verdict) sortRows() {
	type entry struct {
		rank, position int
		severity       float64
	}
	order := make([]entry, len(v.Rows))
	for i := range v.Rows {
		order[i] = entry{slices.Index(labelOrder, v.Rows[i].Label), i, v.Rows[i].severity}
	}
	slices.SortFunc(order, func(a, b entry) int {
		return cmp.Or(a.rank-b.rank, cmp.Compare(b.severity, a.severity), a.position-b.position)
	})
	sorted := make([]Row, len(order))
	for i, e := range order {
		sorted[i] = v.Rows[e.position]
	}
	v.Rows = sorted
}

func (v *Verdict) tally(detail string, label Label) string {
	first, _, _ := strings.Cut(detail, "\n")
	if more := v.Count(label) - 1; more > 0 {
		return fmt.Sprintf("%s (and %d more)", first, more)
	}
	return first
}

func (v *Verdict) countFailures() string {
	var counts []string
	for _, failure := range []struct {
		label Label
		noun  string
	}{{Regression, "regression"}, {Missed, "missed limit"}, {Missing, "missing measurement"}} {
		if n := v.Count(failure.label); n > 0 {
			counts = append(counts, words.Plural(n, failure.noun))
		}
	}
	return strings.Join(counts, " and ")
}

func unjudged(name, why string) Row {
	return Row{Outcome: NoVerdict, Label: NotJudged, Name: name, Detail: why, severity: math.Inf(1)}
}
