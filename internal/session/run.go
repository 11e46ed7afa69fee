package session

import (
	"cmp"
	"context"
	"fmt"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

// Run numbers a test, runs it and records it. It prints nothing, unless the test is interrupted:
// then it prints what was measured, and returns only the error.
func (s *Session) Run(ctx context.Context, test coordinator.Test) (*transfer.Result, error) {
	result, err := s.measure(ctx, test)
	return s.keep(ctx, test, result, err, s.files.Test)
}

// measure runs what will be the next test, or one candidate for it.
func (s *Session) measure(ctx context.Context, test coordinator.Test) (*transfer.Result, error) {
	if err := s.output(ctx, func() error { return s.dumpTest(&test) }); err != nil {
		return nil, err
	}
	test.KeepGoing = test.KeepGoing || s.KeepGoing
	if test.Interim == nil {
		test.Interim = func(result *transfer.Result) error { return s.interim(&test.Options, result) }
	}
	if s.interactive {
		test.Pause = func(ctx context.Context, pause coordinator.Pause) error { return s.pause(ctx, &test, pause) }
	}
	return s.runner.Run(ctx, test)
}

// keep makes a result the run's next test. An interrupt does not cost it its record.
func (s *Session) keep(ctx context.Context, test coordinator.Test, result *transfer.Result, failure error,
	write func(number int, options *transfer.Options, result *transfer.Result) error,
) (*transfer.Result, error) {
	if result == nil {
		return nil, failure
	}
	s.tests++
	s.lastOptions = test.Options
	if !test.KeepGoing { // whoever asks for failures as data deals with them
		s.failures.add(s, result)
	}
	if failure != nil {
		s.PrintResult(result)
	}
	err := s.output(context.WithoutCancel(ctx), func() error { return write(s.tests, &test.Options, result) })
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	return result, nil
}

func (s *Session) dumpTest(test *coordinator.Test) error {
	if s.dump == nil {
		return nil
	}
	if _, err := transfer.Check(test.Transfers, &test.Options, s.Cluster); err != nil {
		return nil // the runner reports it, and the file keeps only lines that run
	}
	_, err := fmt.Fprintln(s.dump, transfer.FormatLine(test.Transfers))
	return err
}

func (s *Session) interim(options *transfer.Options, result *transfer.Result) error {
	report.Interim(s.Err, s.tests+1, result)
	return s.files.Interim(s.tests+1, options, result)
}

// PrintResult prints the table of the test that was run last, then its failures and warnings.
func (s *Session) PrintResult(result *transfer.Result) {
	report.Result{Number: s.tests, Result: result, Cluster: s.Cluster, Options: &s.lastOptions}.Write(s.Out, s.Display)
	for i := range result.Transfers {
		if result.Transfers[i].Failure != nil {
			report.Error(s.Out, s.describeFailure(result, i))
		}
	}
	for _, warning := range result.Warnings {
		report.Warning(s.Out, warning)
	}
}

func (s *Session) describeFailure(result *transfer.Result, index int) string {
	r := &result.Transfers[index]
	return fmt.Sprintf("test %d, transfer %d (%s): %s", s.tests, index, r.Transfer.Format(len(s.Cluster) > 1), r.Failure.Message)
}

// failures are those that a run kept going past.
type failures struct {
	count int
	first []record.Error
}

func (f *failures) add(s *Session, result *transfer.Result) {
	const kept = 100
	for i := range result.Transfers {
		failure := result.Transfers[i].Failure
		if failure == nil {
			continue
		}
		if f.count++; f.count <= kept {
			f.first = append(f.first, record.Error{
				Rank: failure.Rank, Host: s.Cluster[failure.Rank].Name, Stage: failure.Stage, Message: s.describeFailure(result, i),
			})
		}
	}
}

func (f *failures) err() error {
	if f.count == 0 {
		return nil
	}
	return fmt.Errorf("%d transfer(s) failed; the first was %s", f.count, f.first[0].Message)
}
