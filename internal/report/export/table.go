// Package export writes verdicts and results for terminals, CI systems, spreadsheets and monitoring.
//
// Names of hosts, devices and limits come from users and machines. Each format keeps them as text.
package export

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"transferbench/internal/record"
	"transferbench/internal/verdict"
)

// Line is a row of a verdict, in words.
type Line struct {
	Outcome verdict.Outcome
	// Label is in capitals unless the row passed.
	Label                                 string
	Name, Where                           string
	Measured, Expected, Change, Allowance string
	Detail                                string
}

// Table is the notable rows of a verdict, for people.
type Table struct {
	// Heading has the names of the columns. Those that the verdict has no use for are empty.
	Heading Line
	Lines   []Line
	// Omitted counts the rows that did not fit, or is empty.
	Omitted string
}

var headings = map[verdict.Basis]Line{
	verdict.Itself:    {Name: "What", Where: "Where", Measured: "Measured", Expected: "Expected"},
	verdict.Baselines: {Name: "Measurement", Where: "Where", Measured: "Result", Expected: "Baseline", Change: "Change", Allowance: "Allowed"},
	verdict.Limit:     {Name: "Limit", Where: "Where", Measured: "Achieved", Expected: "Required", Change: "Margin"},
}

// NewTable takes at most that many rows of each label. A row that says no more than the headline is left out.
func NewTable(v *verdict.Verdict, most int) Table {
	table := Table{Heading: headings[v.Basis]}
	var omitted []string
	for start, end := 0, 0; start < len(v.Rows); start = end {
		for end < len(v.Rows) && v.Rows[end].Label == v.Rows[start].Label {
			end++
		}
		if first := &v.Rows[start]; !v.Notable(first) || end-start == 1 && first.Unit == "" && first.Where == "" && first.Detail == v.Headline {
			continue
		}
		for i := start; i < end && i-start < most; i++ {
			table.Lines = append(table.Lines, newLine(v, &v.Rows[i]))
		}
		if end-start > most {
			omitted = append(omitted, fmt.Sprintf("%d more (%s)", end-start-most, v.Rows[start].Label))
		}
	}
	if omitted != nil {
		table.Omitted = "Not listed: " + strings.Join(omitted, ", ") + "."
	}
	return table
}

// newLine puts a row in words.
func newLine(v *verdict.Verdict, row *verdict.Row) Line {
	line := Line{Outcome: row.Outcome, Label: string(row.Label), Name: row.Name, Where: v.Where(row), Detail: row.Detail}
	if row.Outcome < verdict.Pass {
		line.Label = strings.ToUpper(line.Label)
	}
	if row.Unit == "" {
		return line
	}
	line.Measured, line.Expected = Quantity(row.Measured, row.Unit), Quantity(row.Expected, row.Unit)
	if change := row.Change(); change.Known() && row.Unit != verdict.Parts && v.Basis != verdict.Itself {
		line.Change = fmt.Sprintf("%+.1f%%", 100*change)
	}
	worse, comparison := "+", "<= "
	if row.Unit == record.GBps || v.Basis == verdict.Baselines && row.Unit == verdict.Percent {
		worse, comparison = "-", ">= "
	}
	if row.Allowed > 0 {
		line.Allowance = fmt.Sprintf("%s%.1f%%", worse, 100*row.Allowed)
	}
	if v.Basis == verdict.Limit && row.Unit != verdict.Parts {
		line.Expected = comparison + line.Expected
		if row.Cell != nil {
			line.Where = strings.TrimSuffix(row.Cell.Key+": "+line.Where, ": ")
		}
	}
	return line
}

// columns returns the cells of a line that the table has a heading for: the label, then figures, then texts.
func (t *Table) columns(line *Line) (cells []string, figures int) {
	cells = []string{line.Label, line.Measured, line.Expected}
	if t.Heading.Change != "" {
		cells = append(cells, line.Change)
	}
	if t.Heading.Allowance != "" {
		cells = append(cells, line.Allowance)
	}
	return append(cells, line.Name, line.Where), len(cells) - 1
}

// Quantity writes a figure with about four digits and its unit, or a dash if it is missing.
func Quantity(n record.Number, unit record.Unit) string {
	switch value := float64(n); {
	case !n.Known():
		return "-"
	case unit == verdict.Parts:
		return strconv.Itoa(int(value))
	case unit == verdict.Percent:
		return fmt.Sprintf("%.1f%%", value)
	case unit == record.Nanoseconds && value >= 1000:
		return Digits(value/1000, 4) + " us"
	default:
		return Digits(value, 4) + " " + string(unit)
	}
}

// Digits writes a number with at least that many significant digits and no exponent.
func Digits(value float64, digits int) string {
	if value == 0 {
		return "0"
	}
	decimals := digits - 1 - int(math.Floor(math.Log10(math.Abs(value))))
	return strconv.FormatFloat(value, 'f', max(0, min(decimals, 9)), 64)
}

// oneLine keeps a name from starting a line of its own, or from steering a terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
