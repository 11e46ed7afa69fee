package export

import (
	"fmt"
	"io"
	"strings"

	"transferbench/internal/verdict"
)

// MarkdownMark is how a Markdown summary starts.
const MarkdownMark = "### transferbench "

// Markdown writes verdicts as the summary of a CI job.
func Markdown(w io.Writer, verdicts ...*verdict.Verdict) error {
	var text strings.Builder
	for _, v := range verdicts {
		fmt.Fprintf(&text, "%s%s: %s\n\n%s\n\n", MarkdownMark, v.Basis, v.Outcome, code(v.Headline))
		if table := NewTable(v, listed); len(table.Lines) > 0 {
			writeMarkdownTable(&text, &table)
		}
		for _, difference := range differences(v) {
			fmt.Fprintf(&text, "- Differs: %s\n", code(difference))
		}
		for _, note := range v.Notes {
			fmt.Fprintf(&text, "- %s\n", code(note))
		}
		text.WriteString("\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func writeMarkdownTable(text *strings.Builder, table *Table) {
	heading, figures := table.columns(&table.Heading)
	fmt.Fprintf(text, "| %s | |\n|---|%s---|---|---|\n", strings.Join(heading, " | "), strings.Repeat("--:|", figures))
	for _, line := range table.Lines {
		cells, _ := table.columns(&line)
		cells = append(cells, line.Detail)
		for i := 1; i < len(cells); i++ {
			cells[i] = strings.ReplaceAll(code(cells[i]), "|", `\|`)
		}
		fmt.Fprintf(text, "| %s |\n", strings.Join(cells, " | "))
	}
	fmt.Fprintf(text, "\n%s\n\n", table.Omitted)
}

// code makes text a code span, the one place where no site finds links, mentions or markup.
func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + strings.ReplaceAll(oneLine(text), "`", "'") + "`"
}
