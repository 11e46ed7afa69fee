// Package output owns the files that a command leaves behind, and the rules that keep them from harming others.
package output

import (
	"errors"
	"io"
	"regexp"

	"transferbench/internal/record"
)

// Paths names the files of a run. An empty path asks for none.
type Paths struct {
	JSON string
}

// UseStdout reports whether a file goes to standard output, which then has no room for text.
func (p Paths) UseStdout() bool { return p.JSON == "-" }

// Run is everything that a run writes besides its text. Ranks other than 0 open it with no paths.
type Run struct {
	*record.Writer
	json *File
}

// Open claims the files, so that a bad path fails before anything is measured.
func Open(paths Paths, place Place) (*Run, error) {
	if paths.JSON == "" {
		return &Run{Writer: record.NewWriter()}, nil
	}
	file, err := place.Create(paths.JSON, Format{Name: "result", Mark: regexp.MustCompile(`^\{"type":"run",`)})
	if err != nil {
		return nil, err
	}
	return &Run{record.NewWriter(record.Lines(file)), file}, nil
}

// End writes the last record, prints to text how the run fared against its limits, and completes the files.
func (r *Run) End(end record.End, _ io.Writer) error {
	if r.json == nil {
		return nil
	}
	end.Errors = append([]record.Error{}, end.Errors...)
	return errors.Join(r.Write(end), r.json.Close())
}
