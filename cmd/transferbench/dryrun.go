package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"transferbench/internal/preset"
	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/collective"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

func (a *app) dryrunCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "dryrun {[SIZE] LINE | FILE [SIZE] | PRESET [SIZE]}",
		Short:   "List the transfers of a test, a file or a preset, and run nothing",
		Example: `  transferbench dryrun 64M "1 4 (G0->G0->G*)"` + "\n  transferbench dryrun a2a",
		RunE: func(command *cobra.Command, args []string) error {
			if job, ok := presetDryRun(args); ok {
				return a.execute(command.Context(), job, args[1:])
			}
			if namesFile(args) {
				return a.execute(command.Context(), session.Listing(args[0], commandNames(command.Root())), args[1:])
			}
			size, line := splitLine(args)
			return a.dryRunLine(command.Context(), size, line)
		},
	}
}

// namesFile reports whether the arguments are a name and at most a size. A line, like a size, begins with a number.
func namesFile(args []string) bool {
	words := strings.Fields(joinLine(args))
	if len(words) == 0 || len(strings.Fields(joinLine(args[1:]))) > 1 {
		return false
	}
	_, errNumber := settings.ParseInt(words[0])
	return errNumber != nil && words[0][0] != '#' && !strings.Contains(args[0], "->") && !isTest(args[:1])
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

// presetDryRun is the job of listing a preset's tests, if the arguments begin with its name.
func presetDryRun(args []string) (session.Job, bool) {
	if len(args) == 0 {
		return session.Job{}, false
	}
	p, ok := preset.Lookup(args[0])
	if !ok {
		return session.Job{}, false
	}
	job := p.Job()
	job.Name, job.Run = "dryrun "+p.Name, p.DryRun
	return job, true
}
