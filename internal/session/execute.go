package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"transferbench/internal/guard"
	"transferbench/internal/output"
	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

// Job is what a command does with a session.
type Job struct {
	// Name is that of the preset, command or configuration file.
	Name string
	// BareCSV leaves out the banner in CSV mode.
	BareCSV bool
	// Variables are those that it will read besides the general ones.
	Variables []settings.Var
	// Prepare, if set, reads the job's input. It runs in a step, before any GPU is started.
	Prepare func(context.Context, *Session) (Input, error)
	Run     func(context.Context, *Session) error
}

// Input is what a job has found out about its input.
type Input struct {
	// Digest stands for the tests, which must be the same on all ranks.
	Digest string
	NoGPUs bool
	// Lone means that no test has more than one transfer.
	Lone bool
}

// Execute joins the ranks and does a job on all of them. It has printed the error that it returns.
func Execute(ctx context.Context, ranks collective.Config, config Config, job Job) error {
	out, prints := config.Out, Prints(ranks, config.Env)
	ranks.Version = config.Version + ":" + config.Commit
	ranks.Log = func(line string) { report.Info(config.Err, line) }
	ranks.Report = func(err error, shared bool) {
		if prints || !shared {
			report.Error(out, err.Error())
		}
	}
	return collective.Run(ctx, ranks, func(ctx context.Context, group *collective.Group) error {
		s := newSession(group, config)
		s.machine.Timeout, s.machine.ROCm, s.machine.Log = ranks.Timeout, config.ROCm, func(line string) {
			if s.verbose {
				ranks.Log(line)
			}
		}
		if !prints {
			s.text.Reset(io.Discard)
		}
		if group.Rank() != 0 {
			s.Err, s.Terminal, s.Paths = io.Discard, false, output.Paths{}
		}
		return s.finish(context.WithoutCancel(ctx), job.Name, s.execute(ctx, job, ranks.Log))
	})
}

// Prints reports whether a rank prints the text output: every rank started by hand, unless TB_SINGLE_LOG is set, and else rank 0.
func Prints(ranks collective.Config, env settings.Lookup) bool {
	general := NewGeneral()
	_ = settings.Read(env, general.DisplayVariables()...) // a bad value is reported once the ranks have joined
	return ranks.Rank == 0 || ranks.Mode == collective.ModeSockets && !ranks.Launched && !general.singleLog
}

func (s *Session) execute(ctx context.Context, job Job, log func(string)) error {
	var input Input
	err := s.Group.Step(ctx, collective.StageStart, func(ctx context.Context) (err error) {
		input, err = s.start(ctx, job, log)
		return err
	})
	if err != nil {
		return err
	}
	err = collective.Agree(ctx, s.Group, collective.StageStart, []collective.Setting{
		{Name: "the command", Value: cmp.Or(input.Digest, job.Name)},
		{Name: "the size", Value: strconv.FormatInt(s.Bytes, 10)},
		{Name: "--keep-going", Value: strconv.FormatBool(s.KeepGoing)},
	})
	if err != nil {
		return err
	}
	s.machine.SkipGPUs, s.machine.OneStream = input.NoGPUs, input.Lone
	runner, err := coordinator.Open(ctx, s.Group, s.machine)
	if err != nil {
		return err
	}
	s.attach(runner)
	for _, warning := range runner.Warnings() {
		s.Warn(warning)
	}
	err = guard.Recover(func() error { return s.run(ctx, job) })
	// If this rank alone failed, the others learn why here, wherever they are.
	err = s.Group.Step(context.WithoutCancel(ctx), collective.StageCheck, func(context.Context) error { return err })
	return cmp.Or(err, runner.Close(ctx))
}

// start finds every mistake that can be found without looking at the machine.
func (s *Session) start(ctx context.Context, job Job, log func(string)) (input Input, err error) {
	// The result files come first, so that bad input cannot leave an earlier run's success in them.
	files, err := output.Open(s.Paths, s.Place)
	if err != nil {
		return input, err
	}
	s.files = files
	if err := s.read(s.Variables()); err != nil {
		return input, err
	}
	if err := s.readArguments(); err != nil {
		return input, err
	}
	if s.debugger {
		if err := awaitDebugger(ctx, log); err != nil {
			return input, err
		}
	}
	if !job.BareCSV || !s.Display.CSV {
		report.Banner(s.Out, s.Version, s.Commit, s.Group.Mode())
	}
	for _, notice := range s.Notices {
		s.Warn(notice)
	}
	if job.Prepare != nil {
		if input, err = job.Prepare(ctx, s); err != nil {
			return input, err
		}
	}
	return input, cmp.Or(s.openDump(), s.text.Flush())
}

func (s *Session) readArguments() (err error) {
	if len(s.Arguments) > 1 {
		s.Notices = append(s.Notices, "ignoring what follows the size: "+settings.Quote(strings.Join(s.Arguments[1:], " ")))
	}
	if s.BytesGiven = len(s.Arguments) > 0; s.BytesGiven {
		s.Bytes, err = transfer.ParseSize(strings.TrimSpace(s.Arguments[0]))
	}
	return err
}

func (s *Session) openDump() (err error) {
	if s.dumpPath != "" && s.Group.Rank() == 0 {
		s.dump, err = s.Place.Create(s.dumpPath, output.Format{Name: "TB_DUMP_CFG_FILE", Mark: regexp.MustCompile(`^-\d+ \((R\d|N->R\d)`)})
	}
	return err
}

func (s *Session) run(ctx context.Context, job Job) error {
	if err := s.Read(ctx); err != nil {
		return err
	}
	s.remark()
	if err := s.output(ctx, func() error { return s.begin(job.Name) }); err != nil {
		return err
	}
	return job.Run(ctx, s)
}

// begin writes the first record.
func (s *Session) begin(name string) error {
	s.begun = true
	return s.files.Run(record.Run{
		Version: s.Version, Started: s.started, Command: s.Command, Preset: name,
		Settings: s.recorded(nil), Ranks: record.Ranks(s.Cluster),
	}, &s.Options)
}

// finish closes the files with the run's outcome, whatever it is.
func (s *Session) finish(ctx context.Context, name string, failure error) error {
	end := record.End{Status: record.OK, Errors: s.failures.first, Warnings: s.warnings}
	if e, ok := errors.AsType[*collective.Error](failure); ok {
		stage := e.Stage.String()
		if errors.Is(failure, ErrUnfit) {
			stage = record.StageUnfit
		}
		end.Errors = append(end.Errors, record.Error{Rank: int(e.Rank), Host: e.HostName(), Stage: stage, Message: e.Message()})
	}
	if failure = cmp.Or(failure, s.failures.err()); errors.Is(failure, context.Canceled) {
		end.Status = record.Interrupted
	} else if failure != nil {
		end.Status = record.Failed
	}
	err := s.Group.Step(ctx, collective.StageOutput, func(context.Context) error {
		var errBegin, errDump error
		if !s.begun {
			errBegin = s.begin(name)
		}
		if s.dump != nil {
			errDump = s.dump.Close()
		}
		return cmp.Or(errBegin, errDump, s.files.End(end, s.Out), s.text.Flush())
	})
	if errors.Is(err, errors.ErrUnsupported) {
		err = Unfit("%w", err) // the limits could not be judged
	}
	return cmp.Or(failure, err)
}
