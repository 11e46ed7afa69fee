package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"runtime"
	"sync"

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
	result, lines := &Result{Name: name}, bufio.NewScanner(buffer)
	lines.Buffer(make([]byte, 1<<16), maxLineBytes)
	number, damage := 0, error(nil)
	for line := range decodeLines(lines) {
		if damage != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, damage)
		}
		number++
		var err error
		switch _, isRun := line.record.(Run); {
		case number == 1 && !isRun:
			err = errNotResult
		case line.err != nil && result.End == nil:
			damage = line.err // forgiven in the last line, where a run was killed or the disk filled
		case line.err != nil:
			err = line.err
		case line.record != nil:
			err = result.Add(line.record)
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

type decoded struct {
	record Record
	err    error
}

// decodeLines yields the lines in order. It decodes a few megabytes at a time on all cores, since that is most of the work.
func decodeLines(lines *bufio.Scanner) iter.Seq[decoded] {
	const batchBytes = 4 << 20
	return func(yield func(decoded) bool) {
		var text []byte
		for more := true; more; {
			var batch [][]byte
			for text = text[:0]; len(text)+len(batch) < batchBytes && more; {
				if more = lines.Scan(); more {
					text = append(text, lines.Bytes()...)
					batch = append(batch, text[len(text)-len(lines.Bytes()):])
				}
			}
			for _, line := range decodeBatch(batch) {
				if !yield(line) {
					return
				}
			}
		}
	}
}

func decodeBatch(lines [][]byte) []decoded {
	records, workers := make([]decoded, len(lines)), runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := worker * len(lines) / workers; i < (worker+1)*len(lines)/workers; i++ {
				records[i].record, records[i].err = decode(lines[i])
			}
		})
	}
	group.Wait()
	return records
}

// decode returns no record for a blank line, an interim report, or a type that a later release added.
func decode(line []byte) (Record, error) {
	if bytes.HasPrefix(line, []byte(`{"type":"test",`)) { // nearly every line, and so parsed only once
		// The decoder would start each list with room for ten.
		return decodeInto(line, Test{Transfers: make([]Transfer, 0, 1), Executors: make([]Executor, 0, 1)})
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
		return decodeInto(line, Run{})
	case Settings{}.Type():
		return decodeInto(line, Settings{})
	case Test{}.Type():
		return decodeInto(line, Test{})
	case Summary{}.Type():
		return decodeInto(line, Summary{})
	case Finding{}.Type():
		return decodeInto(line, Finding{})
	case End{}.Type():
		return decodeInto(line, End{})
	}
	return nil, nil
}

func decodeInto[T Record](line []byte, record T) (Record, error) {
	if err := json.Unmarshal(line, &record); err != nil {
		return nil, err
	}
	return record, nil
}
