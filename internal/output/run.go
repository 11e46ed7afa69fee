// Package output owns the files that a command leaves behind, and the rules that keep them from harming others.
package output

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"transferbench/internal/record"
	"transferbench/internal/report/export"
	"transferbench/internal/verdict"
)

// Paths names the files of a run. An empty path asks for none.
type Paths struct {
	JSON string
	// Limits is read, not written.
	Limits string
	// BadHosts is written by the diagnosis itself.
	BadHosts string
	Exports
}

// UseStdout reports whether a file goes to standard output, which then has no room for text.
func (p Paths) UseStdout() bool { return p.onStdout() > 0 }

func (p Paths) onStdout() (n int) {
	for _, path := range []string{p.JSON, p.BadHosts, p.JUnit, p.Markdown, p.CSV, p.Prometheus} {
		if path == stdout {
			n++
		}
	}
	return n
}

// Run is everything that a run writes besides its text. Ranks other than 0 open it with no paths.
type Run struct {
	*record.Writer
	json *File
	// result is kept only for a run that is to be judged.
	result     *record.Result
	limits     *verdict.Limits
	limitsPath string
	exporter   *Exporter
}

// Open reads the limits and claims the files, so that a bad path fails before anything is measured.
func Open(paths Paths, place Place) (run *Run, err error) {
	run = &Run{limitsPath: paths.Limits}
	if paths.Limits != "" {
		if run.limits, err = verdict.ReadLimits(paths.Limits); err != nil {
			return nil, err
		}
	}
	if run.exporter, err = paths.OpenExports(place); err != nil {
		return nil, err
	}
	var sinks []record.Sink
	if paths.JSON != "" {
		if run.json, err = place.Create(paths.JSON, Format{Name: "result", Mark: regexp.MustCompile(`^\{"type":"run",`)}); err != nil {
			return nil, errors.Join(err, run.exporter.Close())
		}
		sinks = append(sinks, record.Lines(run.json))
	}
	if run.limits != nil || paths.Exports != (Exports{}) {
		run.result = &record.Result{Name: "this run"}
		sinks = slices.Insert(sinks, 0, run.result.Add) // first, so that it is whole even if the disk is full
	}
	run.Writer = record.NewWriter(sinks...)
	return run, nil
}

// End completes the files and prints to text how the run fared against its limits. It is an error if they
// were not met, and one that matches errors.ErrUnsupported if they could not be judged.
func (r *Run) End(end record.End, text io.Writer) (err error) {
	end.Errors = append([]record.Error{}, end.Errors...) // a list in the file even when empty
	if r.result != nil {
		err = r.judge(&end, text)
	}
	if r.json != nil {
		err = errors.Join(err, record.Lines(r.json)(end), r.json.Close())
	}
	return err
}

func (r *Run) judge(end *record.End, text io.Writer) error {
	if err := r.result.Add(*end); err != nil {
		return err
	}
	verdicts := []*verdict.Verdict{verdict.OfRun(r.result)}
	if r.limits == nil {
		return r.exporter.Write(verdicts...)
	}
	checked := verdict.Check(r.limits, r.result)
	err := r.exporter.Write(append(verdicts, checked)...)
	if len(r.result.Cells) > 0 { // otherwise the run's own error says it all
		err = errors.Join(err, export.Text(text, checked))
	}
	if missed := checked.Err(); missed != nil && end.Status == record.OK {
		end.Status = record.Failed
		end.Errors = append(end.Errors, record.Error{Host: r.result.Run.Host(0).Name, Stage: record.StageLimits, Message: missed.Error()})
		return errors.Join(fmt.Errorf("%s: %w", r.limitsPath, missed), err)
	}
	return err
}
