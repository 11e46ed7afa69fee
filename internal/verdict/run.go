package verdict

import (
	"cmp"
	"slices"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/words"
)

// OfRun judges a result by itself: whether it ended well, measured each transfer, and found nothing wrong.
func OfRun(result *record.Result) *Verdict {
	v := &Verdict{Basis: Itself, Result: result, Rows: endRows(result)}
	for i := range result.Findings {
		v.Rows = append(v.Rows, findingRow(&result.Findings[i]))
	}
	cells := result.Measurements()
	if len(cells) == 0 {
		cells = result.Cells // a preset may have only a summary
	}
	checks, unvalidated := v.Count(OK), 0
	v.Rows = slices.Grow(v.Rows, len(cells))
	for _, cell := range cells {
		row := Row{Outcome: Pass, Label: OK, Name: cell.Key, Cell: cell, Unit: cell.Unit, Measured: cell.Value, Expected: record.Missing()}
		switch {
		case !cell.Value.Known() && len(result.Findings) > 0: // the run has weighed it, and may have expected it to fail
			row.Outcome, row.Label, row.Detail = Skipped, Skip, cell.Note
		case !cell.Value.Known():
			row.Outcome, row.Label, row.Detail = Fail, Failed, cell.Note
		case cell.Unvalidated():
			unvalidated++
		}
		v.Rows = append(v.Rows, row)
	}
	if unvalidated > 0 {
		v.Notes = append(v.Notes, "The data of "+words.Plural(unvalidated, "measurement")+" was not validated.")
	}
	passed := words.Plural(len(cells), "measurement") + " completed"
	if checks > 0 {
		passed += ", " + words.Plural(checks, "check") + " passed"
	} else {
		passed += ", not held to baselines or limits"
	}
	return v.conclude(passed)
}

// endRows holds against a result that it failed or did not reach its end.
func endRows(result *record.Result) (rows []Row) {
	switch {
	case result.End == nil:
		return []Row{unjudged("run", result.Name+" was cut off before the end of its run")}
	case result.End.Status == record.Interrupted:
		return []Row{unjudged("run", "the run was interrupted")}
	}
	for _, e := range result.Failures() {
		row := Row{Outcome: Fail, Label: Failed, Name: "run", Where: e.Host, Detail: "the run failed: " + e.Message}
		if e.Stage == record.StageUnfit {
			row = unjudged("run", e.Message)
		}
		rows = append(rows, row)
	}
	return rows
}

func findingRow(f *record.Finding) Row {
	parts := make([]string, len(f.Parts))
	for i, part := range f.Parts {
		parts[i] = part.String()
	}
	row := Row{Outcome: Skipped, Label: Skip, Name: f.Check, Where: strings.Join(parts, ", "), Detail: cmp.Or(f.Message, f.Check)}
	if f.Measured != 0 {
		row.Unit, row.Measured, row.Expected = f.Unit, record.Number(f.Measured), cmp.Or(record.Number(f.Expected), record.Missing())
	}
	switch f.Outcome {
	case record.Pass:
		row.Outcome, row.Label = Pass, OK
	case record.Fail:
		row.Outcome, row.Label, row.severity = Fail, Failed, 1 // ahead of the run's own failure, which only counts them
	}
	if f.Advice != "" {
		row.Detail += "\nCheck: " + f.Advice
	}
	if f.Reproduce != "" {
		row.Detail += "\nReproduce: " + f.Reproduce
	}
	return row
}
