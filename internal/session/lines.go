package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"transferbench/internal/report"
	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

// File is the job of running each line of a configuration file as a test.
// If there is no such file, the error suggests whichever of the commands may have been meant.
func File(path string, commands []string) Job {
	tests := &suite{name: path, commands: commands}
	return Job{Name: filepath.Base(path), Prepare: tests.load, Run: tests.run}
}

// Listing is the job of listing the transfers of such a file. Their devices need not exist here.
func Listing(path string, commands []string) Job {
	tests := &suite{name: path, commands: commands}
	return Job{Name: "dryrun " + filepath.Base(path), Run: tests.list, Prepare: func(ctx context.Context, s *Session) (Input, error) {
		input, err := tests.load(ctx, s)
		input.NoGPUs = input.NoGPUs || !tests.needsDevices
		return input, err
	}}
}

// Line is the job of running one line.
func Line(text string) Job {
	tests := &suite{name: "cmdline", text: strings.NewReader(text)}
	return Job{Name: tests.name, Prepare: tests.parse, Run: tests.run}
}

func (t *suite) check(ctx context.Context, s *Session) error {
	return t.each(func(line *transfer.Line, locate func(error) error) error {
		if err := s.checkLine(line); err != nil {
			return locate(err)
		}
		return ctx.Err()
	})
}

func (t *suite) run(ctx context.Context, s *Session) error {
	defer t.close()
	if err := s.Group.Step(ctx, collective.StageCheck, func(ctx context.Context) error { return t.check(ctx, s) }); err != nil {
		return err
	}
	s.EchoCommon()
	if s.Display.CSV {
		fmt.Fprintln(s.Out, report.CSVHeading)
	}
	return t.each(func(line *transfer.Line, locate func(error) error) error {
		if line.Heading != "" && !s.Display.CSV {
			fmt.Fprintln(s.Out, line.Heading)
		}
		for size := range s.sizes(line) {
			if err := s.runLine(ctx, line, size); errors.Is(err, context.Canceled) {
				return err
			} else if err != nil {
				return locate(err)
			}
		}
		return nil
	})
}

func (t *suite) list(ctx context.Context, s *Session) error {
	defer t.close()
	number := 0
	return s.Group.Step(ctx, collective.StageCheck, func(ctx context.Context) error {
		return t.each(func(line *transfer.Line, locate func(error) error) error {
			if !line.IsTest() {
				return nil
			}
			transfers, err := line.Expand(s.Cluster, DefaultBytes)
			if err != nil {
				return locate(err)
			}
			number++
			fmt.Fprintf(s.Out, "Test %d: ", number)
			report.DryRun(s.Out, transfers, len(s.Cluster) > 1)
			return ctx.Err()
		})
	})
}

// sizes is what the line is run at: nothing if it is no test.
func (s *Session) sizes(line *transfer.Line) iter.Seq[int64] {
	switch {
	case !line.IsTest():
		return slices.Values([]int64(nil))
	case s.Bytes == 0 && line.TakesSize():
		return s.sweep.sizes()
	}
	return slices.Values([]int64{s.Bytes})
}

// checkLine finds what would stop a line from running. With KeepGoing, a missing device does not.
func (s *Session) checkLine(line *transfer.Line) error {
	if !line.IsTest() {
		return nil
	}
	transfers, err := line.Expand(s.Cluster, cmp.Or(s.Bytes, 1<<s.sweep.minPower))
	if err == nil && line.Searches() {
		_, err = s.search.limit(transfers, s.Cluster)
		transfers = transfer.WithSubExecutors(transfers, s.search.fewest)
	}
	if err != nil || s.KeepGoing {
		return err
	}
	return line.Check(transfers, &s.Options, s.Cluster)
}

func (s *Session) runLine(ctx context.Context, line *transfer.Line, size int64) error {
	transfers, err := line.Expand(s.Cluster, size)
	if err != nil {
		return err
	}
	run := s.Run
	if line.Searches() {
		run = s.runSearch
	}
	result, err := run(ctx, coordinator.Test{Transfers: transfers, Options: s.Options})
	if err == nil {
		s.PrintResult(result)
	}
	return err
}
