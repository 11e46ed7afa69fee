package export

import (
	"cmp"
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/verdict"
)

// The header lines of the two tables.
const (
	FiguresHeader = "preset,test,kind,key,figure,path,source_host,source_device,destination_host,destination_device," +
		"bytes,sub_executors,together,options,unit,value,samples,min,median,max,p99_ns,validation,doubts,note"
	VerdictHeader = "outcome,label,name,key,where,unit,measured,expected,change_percent,allowed_percent,detail"
)

// CSV writes a tidy table: for a run a row for each figure, and otherwise every row of the verdict, worst first.
// What was not measured is empty.
func CSV(w io.Writer, verdicts ...*verdict.Verdict) error {
	if v := verdicts[0]; v.Basis != verdict.Itself {
		return verdictCSV(w, v)
	}
	return figuresCSV(w, verdicts[0].Result)
}

func figuresCSV(w io.Writer, result *record.Result) error {
	return writeCSV(w, FiguresHeader, len(result.Cells), func(i int) []string {
		c := result.Cells[i]
		source, destination := ends(&result.Run, c)
		p99 := 0.0
		if c.Latency != nil {
			p99 = c.Latency.P99Ns
		}
		return []string{
			inert(result.Run.Preset), unlessZero(c.Test), string(c.Kind), inert(c.Key), inert(c.Name), inert(c.Path),
			inert(source.Host), inert(source.Device), inert(destination.Host), inert(destination.Device),
			unlessZero(c.Bytes), unlessZero(c.SubExecutors), unlessZero(c.Together), inert(c.Options), inert(string(c.Unit)), exact(c.Value),
			strconv.Itoa(c.Samples.Count), unlessZero(c.Samples.Min), unlessZero(c.Samples.Median), unlessZero(c.Samples.Max), unlessZero(p99),
			inert(string(c.Validation)), inert(strings.Join(c.Doubts, "; ")), inert(c.Note),
		}
	})
}

func verdictCSV(w io.Writer, v *verdict.Verdict) error {
	return writeCSV(w, VerdictHeader, len(v.Rows), func(i int) []string {
		row := v.Rows[i]
		if row.Unit == "" {
			row.Measured, row.Expected = record.Missing(), record.Missing()
		}
		return []string{
			row.Outcome.String(), string(row.Label), inert(row.Name), inert(cmp.Or(row.Cell, &record.Cell{}).Key), inert(v.Where(&row)),
			inert(string(row.Unit)), exact(row.Measured), exact(row.Expected), exact(100 * row.Change()), unlessZero(100 * row.Allowed),
			inert(row.Detail),
		}
	})
}

func writeCSV(w io.Writer, header string, rows int, row func(int) []string) error {
	table := csv.NewWriter(w)
	err := table.Write(strings.Split(header, ","))
	for i := 0; i < rows && err == nil; i++ {
		err = table.Write(row(i))
	}
	table.Flush()
	return cmp.Or(err, table.Error())
}

// ends returns the first and the last part of a figure's way.
func ends(run *record.Run, c *record.Cell) (source, destination record.Part) {
	if from, to, ok := c.Ends(); ok {
		return run.Part(from), run.Part(to)
	}
	return source, destination
}

// inert keeps a spreadsheet from running text as a formula.
func inert(text string) string {
	text = oneLine(text)
	if start := strings.TrimLeft(text, " "); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + text
	}
	return text
}

func exact(n record.Number) string {
	if !n.Known() {
		return ""
	}
	return strconv.FormatFloat(float64(n), 'f', -1, 64)
}

func unlessZero[T int | int64 | float64](n T) string {
	if n == 0 {
		return ""
	}
	return exact(record.Number(n))
}
