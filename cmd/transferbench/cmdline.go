package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/collective"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

func (a *app) cmdlineCommand() *cobra.Command {
	return a.benchmark(&cobra.Command{
		Use:     "cmdline [SIZE] LINE",
		Short:   "Run one test given as arguments",
		Example: `  transferbench cmdline 64M "1 4 (G0->G0->G1)"`,
		RunE: func(command *cobra.Command, args []string) error {
			size, line := splitLine(args)
			return a.execute(command.Context(), session.Line(line), size)
		},
	})
}

// splitLine tells the size, if any, from the words of a line. It belongs first, but is also found last.
func splitLine(args []string) (size []string, line string) {
	if len(args) == 0 {
		return nil, ""
	}
	last := len(args) - 1
	_, errSize := settings.ParseInt(args[0])
	startsWithLine := errSize != nil && len(strings.Fields(args[0])) > 2 || isTest(args)
	_, errLast := settings.ParseInt(args[last])
	switch {
	case !startsWithLine:
		return args[:1], joinLine(args[1:])
	case isTest(args[:last]), last == 1 && errLast == nil && !isTest(args):
		return args[last:], joinLine(args[:last])
	}
	return nil, joinLine(args)
}

func joinLine(words []string) string {
	return strings.TrimSpace(strings.NewReplacer("\n", " ", "\r", " ").Replace(strings.Join(words, " ")))
}

func isTest(words []string) bool {
	line, err := transfer.Parse(joinLine(words))
	return err == nil && line.IsTest()
}

func (a *app) dryrunCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "dryrun {[SIZE] LINE | PRESET [SIZE]}",
		Short:   "List the transfers of a test or a preset, and run nothing",
		Example: `  transferbench dryrun 64M "1 4 (G0->G0->G*)"` + "\n  transferbench dryrun a2a",
		RunE: func(command *cobra.Command, args []string) error {
			if job, ok := presetDryRun(args); ok {
				return a.execute(command.Context(), job, args[1:])
			}
			size, line := splitLine(args)
			return a.dryRunLine(command.Context(), size, line)
		},
	}
}

// dryRunLine looks at the machine, and waits for other ranks, only if a wildcard makes it necessary.
func (a *app) dryRunLine(ctx context.Context, size []string, text string) error {
	line, err := a.parseDryRun(size, text)
	if err != nil {
		return err
	}
	ranks, err := collective.ConfigFromEnv(a.Env)
	if err != nil {
		return err
	}
	if !line.NeedsDevices() && ranks.Size > 0 {
		list, err := listing(&line, make(topology.Cluster, ranks.Size))
		if err != nil {
			return err
		}
		return a.page(list)
	}
	return a.execute(ctx, session.Job{
		Name: "dryrun",
		Prepare: func(context.Context, *session.Session) (session.Input, error) {
			return session.Input{Digest: line.Text, NoGPUs: !line.UsesGPUs()}, nil
		},
		Run: func(_ context.Context, s *session.Session) error {
			list, err := listing(&line, s.Cluster)
			if err == nil {
				list(s.Out)
			}
			return err
		},
	}, size)
}

// parseDryRun refuses whatever cmdline would refuse without looking at the machine.
func (a *app) parseDryRun(size []string, text string) (transfer.Line, error) {
	general := session.NewGeneral()
	if err := settings.Read(a.Env, general.Variables()...); err != nil {
		return transfer.Line{}, err
	}
	if len(size) > 0 {
		if _, err := transfer.ParseSize(strings.TrimSpace(size[0])); err != nil {
			return transfer.Line{}, err
		}
	}
	line, err := transfer.Parse(text)
	if err == nil && line.Text == "" && text != "" && text[0] != '#' {
		err = fmt.Errorf("%s is not a test, which is a line like 1 4 (G0->G0->G1)", settings.Quote(text))
	}
	return line, err
}

func listing(line *transfer.Line, cluster topology.Cluster) (func(io.Writer), error) {
	transfers, err := line.Expand(cluster, session.DefaultBytes)
	return func(w io.Writer) {
		report.DryRun(w, transfers, len(cluster) > 1)
		if line.Surplus != nil {
			report.Warning(w, line.Surplus.Error())
		}
	}, err
}
