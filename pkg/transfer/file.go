package transfer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes is the length of the longest line, which holds MaxTransfers ordinary entries.
const MaxLineBytes = 64 << 20

var errBinary = errors.New("this is a binary file, not a list of tests")

// Scanner parses a configuration file a line at a time, so that a file of any length takes little memory.
// It reads UTF-8, and UTF-16 with a byte-order mark, with any kind of line end.
type Scanner struct {
	name   string
	lines  *bufio.Scanner
	number int
	line   Line
	err    error
}

// NewScanner returns a scanner whose errors call the file by that name.
func NewScanner(name string, text io.Reader) *Scanner {
	lines := bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, MaxLineBytes)
	lines.Split(newLineSplitter())
	return &Scanner{name: name, lines: lines}
}

// newLineSplitter remembers how far it has searched, because a long line arrives in many small reads.
func newLineSplitter() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		for ; searched < len(data); searched++ {
			end := searched
			switch c := data[end]; {
			case c < '\a':
				return 0, nil, errBinary
			case c == '\r' && end+1 == len(data) && !atEOF:
				return 0, nil, nil
			case c == '\r' && bytes.HasPrefix(data[end:], []byte("\r\n")):
				searched = 0
				return end + 2, data[:end], nil
			case c == '\r' || c == '\n':
				searched = 0
				return end + 1, data[:end], nil
			}
		}
		if atEOF && len(data) > 0 {
			searched = 0
			return len(data), data, nil
		}
		return 0, nil, nil
	}
}

// Scan moves to the next line. It returns false at the end of the file or at the first error.
func (s *Scanner) Scan() bool {
	if s.err != nil {
		return false
	}
	s.number++
	if !s.lines.Scan() {
		switch err := s.lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			s.err = s.Locate(fmt.Errorf("the line is longer than the limit of %d MiB", MaxLineBytes>>20))
		case err != nil:
			s.err = fmt.Errorf("%s: %w", s.name, err)
		}
		return false
	}
	var err error
	if s.line, err = Parse(s.lines.Text()); err != nil {
		s.err = s.Locate(err)
	}
	return err == nil
}

// Line is the line that Scan last read.
func (s *Scanner) Line() *Line { return &s.line }

// Err is what stopped the scanner before the end of the file.
func (s *Scanner) Err() error { return s.err }

// Locate puts the file and the present line in front of an error, and the column if it has one.
func (s *Scanner) Locate(err error) error {
	if inLine, ok := errors.AsType[*LineError](err); ok {
		return fmt.Errorf("%s:%d:%d: %w", s.name, s.number, inLine.Column, inLine.Err)
	}
	return fmt.Errorf("%s:%d: %w", s.name, s.number, err)
}
