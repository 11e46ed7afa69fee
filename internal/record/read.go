package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/segmentio/encoding/json"
)

// maxLineBytes holds a test of a thousand transfers, each with the most samples that are kept.
const maxLineBytes = 1 << 30

var errNotResult = errors.New("not a result; --json FILE writes one")

// ReadFile reads a result file.
func ReadFile(path string) (*Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file)
}

// Read reads a result. One that was cut off, even within a line, is read as far as it goes and has no End.
func Read(name string, r io.Reader) (*Result, error) {
	buffer := bufio.NewReader(r)
	switch start, err := buffer.Peek(1); {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s is empty", name)
	case err != nil:
		return nil, err
	case start[0] != '{':
		return nil, fmt.Errorf("%s: %w", name, errNotResult)
	}
	result := &Result{Name: name}
	lines := bufio.NewScanner(buffer)
	lines.Buffer(make([]byte, 1<<16), maxLineBytes)
	for number := 1; lines.Scan(); number++ {
		record, err := decode(lines.Bytes())
		_, isRun := record.(Run)
		switch {
		case number == 1 && !isRun:
			err = errNotResult
		case err == nil && record != nil:
			err = result.Add(record)
		case err != nil && result.End == nil && !lines.Scan():
			err = nil // the run was killed, or the disk filled, within its last line
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return result, nil
}

// decode returns no record for a blank line, an interim report, or a type that a later release added.
func decode(line []byte) (Record, error) {
	if bytes.HasPrefix(line, []byte(`{"type":"test",`)) { // nearly every line, and so parsed only once
		return decodeAs[Test](line)
	}
	if len(bytes.TrimSpace(line)) == 0 {
		return nil, nil
	}
	var head struct {
		Type string `json:"type"`
	}
	if err := json.Unmarshal(line, &head); err != nil {
		return nil, err
	}
	switch head.Type {
	case Run{}.Type():
		return decodeAs[Run](line)
	case Settings{}.Type():
		return decodeAs[Settings](line)
	case Test{}.Type():
		return decodeAs[Test](line)
	case Summary{}.Type():
		return decodeAs[Summary](line)
	case Finding{}.Type():
		return decodeAs[Finding](line)
	case End{}.Type():
		return decodeAs[End](line)
	}
	return nil, nil
}

func decodeAs[T Record](line []byte) (Record, error) {
	var record T
	if err := json.Unmarshal(line, &record); err != nil {
		return nil, err
	}
	return record, nil
}
