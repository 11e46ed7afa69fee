package session

import (
	"bufio"
	"context"
	"fmt"

	"transferbench/internal/report"
	"transferbench/pkg/coordinator"
)

// pause is USE_INTERACTIVE. Rank 0 shows its part of the test and waits; the others wait for rank 0.
func (s *Session) pause(ctx context.Context, test *coordinator.Test, pause coordinator.Pause) error {
	if s.Group.Rank() != 0 {
		return nil
	}
	switch validate := test.Options.Data.Validate; {
	case pause.Moment == coordinator.Prepared:
		report.Buffers(s.Out, test.Transfers, pause.Buffers, s.Cluster)
		return s.prompt(ctx, "Hit <Enter> to continue: ")
	case pause.Moment == coordinator.Validated:
		report.Validations(s.Out, test.Transfers, pause.Buffers)
	case validate == 0:
		return s.prompt(ctx, "Transfers complete. Hit <Enter> to run validation: ")
	case validate < 0:
		fmt.Fprintln(s.Out, "Transfers complete. Validation disabled (ALWAYS_VALIDATE < 0)")
	default:
		fmt.Fprintln(s.Out, "Transfers complete.")
	}
	return s.text.Flush()
}

// prompt waits for a whole line, or for the end of the input.
func (s *Session) prompt(ctx context.Context, question string) error {
	if s.Keyboard == nil {
		return nil
	}
	fmt.Fprint(s.Out, question)
	if err := s.text.Flush(); err != nil {
		return err
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		bufio.NewScanner(s.Keyboard).Scan() // a terminal gives one line to each read, so nothing is read ahead
	}()
	select {
	case <-answered:
		return nil
	case <-ctx.Done():
		fmt.Fprintln(s.Out) // an error has to begin its line
		return ctx.Err()
	}
}
