package output

import (
	"errors"
	"io"
	"regexp"

	"transferbench/internal/report/export"
	"transferbench/internal/report/page"
	"transferbench/internal/verdict"
)

func starting(text string) *regexp.Regexp { return regexp.MustCompile("^" + regexp.QuoteMeta(text)) }
func holding(text string) *regexp.Regexp  { return regexp.MustCompile(regexp.QuoteMeta(text)) }

// Page is the format of the HTML report.
func Page() Format { return Format{Name: "HTML report", Mark: holding(page.Mark)} }

// DerivedLimits is the format of the limits that are taken from a good machine.
func DerivedLimits() Format { return Format{Name: "limits", Mark: starting(verdict.DerivedMark)} }

// Exports names the files that verdicts go to. An empty path asks for none.
type Exports struct {
	JUnit, Markdown, CSV, Prometheus string
}

// Exporter holds those files from before the work until its verdicts are known.
type Exporter struct {
	files  []*File
	writes []func(io.Writer, ...*verdict.Verdict) error
}

// OpenExports claims the files, so that a bad path fails before the work is done.
func (p Paths) OpenExports(place Place) (*Exporter, error) {
	if p.onStdout() > 1 {
		return nil, errors.New("only one output can go to standard output")
	}
	exporter := &Exporter{}
	for _, wanted := range []struct {
		path   string
		format Format
		write  func(io.Writer, ...*verdict.Verdict) error
	}{
		{p.JUnit, Format{Name: "JUnit report", Mark: holding(export.JUnitMark)}, export.JUnit},
		{p.Markdown, Format{Name: "Markdown summary", Mark: starting(export.MarkdownMark)}, export.Markdown},
		{p.CSV, Format{Name: "CSV table", Mark: regexp.MustCompile("^(" + export.FiguresHeader + "|" + export.VerdictHeader + ")")}, export.CSV},
		{p.Prometheus, Format{Name: "metrics", Mark: starting(export.PrometheusMark), Atomic: true}, export.Prometheus},
	} {
		if wanted.path == "" {
			continue
		}
		file, err := place.Create(wanted.path, wanted.format)
		if err != nil {
			return nil, errors.Join(err, exporter.Close())
		}
		exporter.files, exporter.writes = append(exporter.files, file), append(exporter.writes, wanted.write)
	}
	return exporter, nil
}

// Write completes every file that it can, with one or more verdicts on the same result.
func (e *Exporter) Write(verdicts ...*verdict.Verdict) (err error) {
	for i, file := range e.files {
		err = errors.Join(err, file.Fill(func(w io.Writer) error { return e.writes[i](w, verdicts...) }))
	}
	return err
}

// Close gives up the files that were not written.
func (e *Exporter) Close() (err error) {
	for _, file := range e.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
