package diagnose

import (
	"fmt"
	"io"
	"strconv"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/internal/words"
)

// Write prints the figures, what was not covered, the findings, and last a line that sums them up.
func (v *Verdict) Write(w io.Writer, display report.Display) {
	if len(v.Figures) > 0 {
		v.table().Write(w, display)
	}
	for _, gap := range v.Gaps {
		fmt.Fprintf(w, "Not covered: %s\n", gap)
	}
	for _, note := range v.Notes {
		fmt.Fprintf(w, "[NOTE] %s\n", note)
	}
	for _, finding := range v.Findings {
		fmt.Fprintf(w, "\n[BAD] %s\n      Check next: %s\n      Reproduce:  %s\n", finding.Message, finding.Advice, finding.Reproduce)
	}
	fmt.Fprintf(w, "\nVerdict: %s\n", v.summary())
}

var outcomeWords = map[record.Outcome]string{record.Pass: "ok", record.Fail: "bad", record.Unknown: "not judged"}

func (v *Verdict) table() *report.Grid {
	var grid report.Grid
	addRow := func(cells ...string) {
		grid.AddRow(collect(cells, func(text string) string { return " " + text + " " })...)
	}
	rate := func(gbps float64) string {
		if gbps == 0 {
			return "-"
		}
		return formatNumber(gbps)
	}
	addRow("Check", "Parts", "Typical GB/s", "Lowest GB/s", "Ceiling GB/s", "Result", "Hardware")
	for _, f := range v.Figures {
		addRow(string(f.Kind), strconv.Itoa(f.Parts), rate(f.Typical), rate(f.Lowest), rate(f.Ceiling), outcomeWords[f.Outcome], f.Model)
	}
	for _, column := range []int{0, 5, 6} {
		grid.AlignColumn(column, report.Left)
	}
	grid.RuleAbove(0, 1, report.Last)
	grid.RuleBefore(0, 1, 5, 6, report.Last)
	return &grid
}

func (v *Verdict) summary() string {
	rounds := words.Plural(v.Rounds, "round")
	switch unjudged := filter(v.Figures, func(f Figure) bool { return f.Outcome == record.Unknown }); {
	case len(v.Findings) > 0:
		return fmt.Sprintf("%s in %s", words.Plural(len(v.Findings), "finding"), rounds)
	case v.Cut:
		return "none, since the run was cut short after " + rounds
	case v.Outcome() == record.Unknown:
		return "nothing could be judged here"
	case len(unjudged) > 0:
		return fmt.Sprintf("healthy as far as could be judged (%d of %s), in %s", len(v.Figures)-len(unjudged), words.Plural(len(v.Figures), "check"), rounds)
	}
	return "healthy, in " + rounds
}
