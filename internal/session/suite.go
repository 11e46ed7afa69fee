package session

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"strconv"

	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

// maxPipedBytes bounds a configuration that has to be kept in memory, because it cannot be read twice.
const maxPipedBytes = 256 << 20

// suite is lines of the transfer language. It is read three times, so that none of it need be kept:
// for its syntax before any GPU is started, against the cluster before any test is run, and to run it.
type suite struct {
	name string
	text io.ReadSeeker
	// checksum stands for the tests, once they have been read to their end.
	checksum string
	// needsDevices means that some line cannot be expanded without looking at the machine.
	needsDevices bool
	// commands are suggested in place of a file that does not exist.
	commands []string
}

func (t *suite) load(ctx context.Context, s *Session) (Input, error) {
	switch err := t.open(ctx, s.dumpPath); {
	case errors.Is(err, fs.ErrNotExist):
		return Input{}, errUnknown(t.name, t.commands)
	case err != nil:
		return Input{}, err
	}
	return t.parse(ctx, s)
}

func errUnknown(word string, commands []string) error {
	advice := "the command presets lists the presets"
	if meant := settings.Closest(word, commands); meant != "" {
		advice = "did you mean " + meant + "?"
	}
	return fmt.Errorf("there is no configuration file or preset called %q; %s", word, advice)
}

// open gives up waiting for a pipe or a terminal when the run is interrupted.
func (t *suite) open(ctx context.Context, dumpPath string) error {
	opened := make(chan error, 1)
	go func() {
		file, err := os.Open(t.name)
		if err == nil {
			t.text, err = rereadable(file, dumpPath)
		}
		opened <- err
	}()
	select {
	case err := <-opened:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *suite) close() {
	if file, ok := t.text.(io.Closer); ok {
		file.Close()
	}
}

func rereadable(file *os.File, dumpPath string) (io.ReadSeeker, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if dump, err := os.Stat(dumpPath); err == nil && os.SameFile(info, dump) {
		return nil, fmt.Errorf("TB_DUMP_CFG_FILE would overwrite %s, which is the file to run", file.Name())
	}
	switch {
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory, not a configuration file", file.Name())
	case info.Mode().IsRegular():
		return file, nil
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxPipedBytes+1))
	if len(text) > maxPipedBytes {
		return nil, fmt.Errorf("%s gives more than the limit of %d MiB for a pipe; use a file", file.Name(), maxPipedBytes>>20)
	}
	return bytes.NewReader(text), err
}

// each visits the lines from the start, until one fails. Locate names the line in an error.
func (t *suite) each(visit func(line *transfer.Line, locate func(error) error) error) error {
	if _, err := t.text.Seek(0, io.SeekStart); err != nil {
		return err
	}
	scanner := transfer.NewScanner(t.name, t.text)
	sum := fnv.New64a()
	for locate := scanner.Locate; scanner.Scan(); {
		line := scanner.Line()
		if line.IsTest() {
			sum.Write(append([]byte(line.Text), '\n'))
		}
		if err := visit(line, locate); err != nil {
			return err
		}
	}
	if err := scanner.Err(); err != nil {
		return err
	}
	checksum := strconv.FormatUint(sum.Sum64(), 16)
	if t.checksum = cmp.Or(t.checksum, checksum); t.checksum != checksum {
		return fmt.Errorf("%s changed during the run", t.name)
	}
	return nil
}

func (t *suite) parse(ctx context.Context, s *Session) (Input, error) {
	const mostWarnings = 10
	tests, surplus, sweeps, gpus, lone := 0, 0, false, false, s.Group.Size() == 1
	err := t.each(func(line *transfer.Line, locate func(error) error) error {
		if line.Surplus != nil {
			if surplus++; surplus <= mostWarnings {
				s.Warn(locate(line.Surplus).Error())
			}
		}
		if line.IsTest() {
			tests++
			sweeps, gpus = sweeps || s.Bytes == 0 && line.TakesSize(), gpus || line.UsesGPUs()
			lone, t.needsDevices = lone && line.IsLone(), t.needsDevices || line.NeedsDevices()
		}
		return ctx.Err()
	})
	if surplus > mostWarnings {
		s.Warn(fmt.Sprintf("%s: %d more lines have text that is ignored", t.name, surplus-mostWarnings))
	}
	switch {
	case err != nil:
	case tests == 0:
		err = fmt.Errorf("%s: there is nothing to run; a test is a line like 1 4 (G0->G0->G1)", t.name)
	case sweeps:
		err = s.sweep.check()
	}
	return Input{Digest: fmt.Sprintf("%d test(s) with checksum %s", tests, t.checksum), NoGPUs: !gpus, Lone: lone}, err
}
