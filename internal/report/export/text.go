package export

import (
	"fmt"
	"io"
	"strings"

	"transferbench/internal/report"
	"transferbench/internal/verdict"
)

// listed is the most rows of one label, and the most differences, in a summary.
const listed = 30

// Text writes a verdict for a terminal: the worst rows, what differs between the runs, and last the outcome.
func Text(w io.Writer, v *verdict.Verdict) error {
	var text strings.Builder
	table := NewTable(v, listed)
	if len(table.Lines) > 0 {
		writeGrid(&text, &table)
	}
	if len(v.Differences) > 0 {
		text.WriteString("What differs from the baselines:\n")
		for _, difference := range differences(v) {
			text.WriteString("  " + oneLine(difference) + "\n")
		}
		text.WriteString("\n")
	}
	for _, note := range v.Notes {
		text.WriteString(oneLine(note) + "\n")
	}
	_, err := fmt.Fprintf(w, "%s%s: %s\n", &text, v.Outcome, oneLine(v.Headline))
	return err
}

func writeGrid(text *strings.Builder, table *Table) {
	var grid report.Grid
	for _, line := range append([]Line{table.Heading}, table.Lines...) {
		cells, figures := table.columns(&line)
		if line.Detail != "" {
			cells[len(cells)-1] = strings.TrimPrefix(line.Where+"; "+line.Detail, "; ")
		}
		row := grid.Rows()
		for column, cell := range cells {
			if grid.SetText(row, column, oneLine(cell)+" "); column == 0 || column > figures {
				grid.AlignColumn(column, report.Left)
			}
		}
	}
	var padded strings.Builder
	grid.Write(&padded, report.Display{})
	for line := range strings.Lines(padded.String()) {
		text.WriteString(strings.TrimRight(line[1:], " \n") + "\n")
	}
	if table.Omitted != "" {
		text.WriteString(table.Omitted + "\n")
	}
	text.WriteString("\n")
}

func differences(v *verdict.Verdict) (lines []string) {
	for _, d := range v.Differences[:min(listed, len(v.Differences))] {
		line := fmt.Sprintf("%s: %s -> %s", d.What, d.Before, d.After)
		if d.Where != "" {
			line += " (on " + d.Where + ")"
		}
		lines = append(lines, line)
	}
	if more := len(v.Differences) - listed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
