package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"transferbench/internal/output"
	"transferbench/internal/record"
	"transferbench/internal/session"
	"transferbench/internal/words"
	"transferbench/pkg/collective"
)

// Command is the diagnose command.
type Command struct {
	AllPairs bool
	// badHosts is open on rank 0, if the list was asked for.
	badHosts *output.File
}

// Job returns the command's work for a session.
func (c *Command) Job() session.Job {
	return session.Job{Name: "diagnose", Prepare: c.prepare, Run: c.run}
}

func (c *Command) prepare(_ context.Context, s *session.Session) (input session.Input, err error) {
	if s.BytesGiven && s.Bytes == 0 {
		return input, errors.New("diagnose does not sweep over sizes; leave SIZE out, and each kind of part gets one that suits it")
	}
	if c.AllPairs {
		input.Digest = "diagnose --all-pairs"
	}
	if s.Paths.BadHosts != "" {
		format := output.Format{Name: "list of bad hosts", Mark: regexp.MustCompile(`^[\w.,-]+\n$`)}
		c.badHosts, err = s.Place.Create(s.Paths.BadHosts, format)
	}
	return input, err
}

func (c *Command) run(ctx context.Context, s *session.Session) error {
	const warmups, fewestIterations = 2, 3
	s.Options.Warmups = warmups
	if err := s.Read(ctx); err != nil {
		return err
	}
	if s.Options.Iterations < fewestIterations || s.Options.SubIterations == 0 {
		return fmt.Errorf("diagnose needs NUM_ITERATIONS of at least %d, and NUM_SUBITERATIONS of at least 1", fewestIterations)
	}
	if err := s.Echo(ctx, ""); err != nil {
		return err
	}
	s.WarnOfGuesses()
	config := Config{AllPairs: c.AllPairs}
	if s.BytesGiven {
		config.Bytes = s.Bytes
	}
	meter := &loggedMeter{Meter: newMeter(s.Cluster, s.Run, s.Options, config), log: s.Err, logged: time.Now()}
	verdict, err := Run(ctx, s.Cluster, meter, config)
	if s.Options.Data.Validate < 0 {
		verdict.Gaps = append(verdict.Gaps, "corruption, since ALWAYS_VALIDATE is below 0")
	}
	return cmp.Or(err, c.publish(context.WithoutCancel(ctx), s, verdict), verdict.err())
}

// loggedMeter says now and then where a long diagnosis has got to. How many rounds are left, nobody knows.
type loggedMeter struct {
	Meter
	log    io.Writer
	logged time.Time
	rounds int
}

func (m *loggedMeter) Measure(ctx context.Context, round []Probe) ([]Reading, error) {
	const interval = 10 * time.Second
	if m.rounds++; time.Since(m.logged) > interval {
		fmt.Fprintf(m.log, "Round %d: %s, %s\n", m.rounds, round[0].Kind, words.Plural(len(round), "measurement"))
		m.logged = time.Now()
	}
	return m.Meter.Measure(ctx, round)
}

func (c *Command) publish(ctx context.Context, s *session.Session, verdict *Verdict) error {
	verdict.Write(s.Out, s.Display)
	recorded := s.Record(ctx, collect(verdict.Records(), func(f record.Finding) record.Record { return f })...)
	return cmp.Or(recorded, s.Group.Step(ctx, collective.StageOutput, func(context.Context) error {
		if c.badHosts == nil {
			return nil
		}
		return c.badHosts.Fill(verdict.writeBadHosts)
	}))
}

// writeBadHosts writes one line with commas, as schedulers take it, or nothing if there are none.
func (v *Verdict) writeBadHosts(w io.Writer) (err error) {
	if hosts := v.BadHosts(); len(hosts) > 0 {
		_, err = fmt.Fprintln(w, strings.Join(hosts, ","))
	}
	return err
}

// err is the verdict as the outcome of the run.
func (v *Verdict) err() error {
	switch v.Outcome() {
	case record.Fail:
		return fmt.Errorf("the diagnosis has %s", words.Plural(len(v.Findings), "finding"))
	case record.Unknown:
		return session.Unfit("no part could be compared with another or with a ceiling")
	}
	return nil
}
