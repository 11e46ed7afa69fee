// Package session is what every command, preset and diagnosis drives: the variables, the numbering of tests,
// the text output and the result files of one run, over a coordinator.
//
// All ranks call the methods that take a context in the same order, and get the same error.
package session

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"transferbench/internal/output"
	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// DefaultBytes is the size of a transfer when the command line gives none.
const DefaultBytes = 256 << 20

// Config is what the command line and the process give a session.
type Config struct {
	Env settings.Lookup
	// Out takes the text output, and Err progress.
	Out, Err io.Writer
	// Terminal tells whether Err is one.
	Terminal bool
	// Keyboard answers prompts. It is nil without a terminal.
	Keyboard io.Reader

	// Arguments are the size, if one was given, and any that are spare.
	Arguments []string
	// KeepGoing measures the rest of a test when a transfer fails, and fails the run at its end.
	KeepGoing bool

	Paths output.Paths
	Place output.Place
	ROCm  coordinator.ROCm

	Version, Commit string
	// Command is the whole command line.
	Command []string
	// Notices are warnings about the command line and the environment.
	Notices []string
}

// Runner runs tests: a *coordinator.Runner, or a stand-in for one.
type Runner interface {
	Cluster() topology.Cluster
	Run(context.Context, coordinator.Test) (*transfer.Result, error)
}

// Session is one run on one rank. Its Out and Err discard on a rank that does not print.
// Out is buffered and remembers a failure to write, which the next step reports.
type Session struct {
	Config
	General
	Group   *collective.Group
	Cluster topology.Cluster
	// Bytes is the size of a transfer. It may be 0.
	Bytes      int64
	BytesGiven bool
	// Probes runs what is not a test. It is nil with a stand-in for the runner.
	Probes *coordinator.Runner

	runner  Runner
	text    *bufio.Writer
	files   *output.Run
	dump    *output.File
	started time.Time
	// begun is set once the files have their first record.
	begun bool
	// automaticBlockSize is GFX_BLOCK_SIZE for as long as neither the user nor a preset has chosen one.
	automaticBlockSize int

	tests       int
	lastOptions transfer.Options
	warnings    []string
	warned      map[string]bool
	failures    failures
}

// New returns a session with default settings that writes no files. Commands get theirs from Execute.
func New(group *collective.Group, runner Runner, config Config) *Session {
	s := newSession(group, config)
	s.attach(runner)
	return s
}

func newSession(group *collective.Group, config Config) *Session {
	s := &Session{
		Config: config, General: NewGeneral(), Group: group, Bytes: DefaultBytes, started: time.Now(),
		text: bufio.NewWriterSize(config.Out, 1<<16), files: &output.Run{Writer: record.NewWriter()}, warned: map[string]bool{},
	}
	s.Out = s.text
	return s
}

// attach takes rank 0's defaults on every rank, so that unlike hosts still agree.
func (s *Session) attach(runner Runner) {
	s.runner, s.Cluster = runner, runner.Cluster()
	s.Probes, _ = runner.(*coordinator.Runner)
	s.Options = transfer.DefaultOptions(&s.Cluster[0])
	s.automaticBlockSize = s.Options.GFX.BlockSize
}

// Warn prints a warning about the whole run, unless it has been printed before.
func (s *Session) Warn(text string) {
	if !s.warned[text] {
		s.warned[text], s.warnings = true, append(s.warnings, text)
		report.Warning(s.Out, text)
	}
}

// WarnOfSharedHosts warns if two ranks are on one host, where their transfers may use the same devices.
func (s *Session) WarnOfSharedHosts() {
	seen := map[string]bool{}
	for i := range s.Cluster {
		seen[s.Cluster[i].Name] = true
	}
	if len(seen) < len(s.Cluster) {
		s.Warn("Several ranks share a host, so the same device may appear under more than one rank")
	}
}

// WarnOfGuesses says where NICs were placed for want of any nearness. A test that uses one says so itself.
func (s *Session) WarnOfGuesses() {
	for i := range s.Cluster {
		for _, guess := range s.Cluster[i].Guesses {
			s.Warn(guess)
		}
	}
}

// Record adds a summary or a finding to the result files.
func (s *Session) Record(ctx context.Context, records ...record.Record) error {
	return s.output(ctx, func() error {
		for _, r := range records {
			if err := s.files.Write(r); err != nil {
				return err
			}
		}
		return nil
	})
}

// Flush shows what has been printed so far.
func (s *Session) Flush(ctx context.Context) error { return s.Record(ctx) }

// output is a step that writes to the files and flushes the text.
func (s *Session) output(ctx context.Context, write func() error) error {
	return s.Group.Step(ctx, collective.StageOutput, func(context.Context) error {
		if err := write(); err != nil {
			return err
		}
		return s.text.Flush()
	})
}

// ErrUnfit marks a run that could measure or judge nothing on these machines, as opposed to one that failed.
var ErrUnfit = errors.New("nothing can be measured here")

// Unfit returns an error that reads as its message alone and matches ErrUnfit.
func Unfit(format string, args ...any) error { return unfitError{fmt.Errorf(format, args...)} }

type unfitError struct{ error }

func (e unfitError) Unwrap() []error { return []error{e.error, ErrUnfit} }
