package main

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"transferbench/internal/output"
	"transferbench/internal/report"
	"transferbench/internal/rocm"
	"transferbench/internal/session"
	"transferbench/pkg/collective"
	"transferbench/pkg/settings"
)

// benchmark gives a command the flags that every run has.
func (a *app) benchmark(command *cobra.Command) *cobra.Command {
	flags := command.Flags()
	flags.StringVar(&a.Paths.JSON, "json", "", "write the results to `FILE` as JSON Lines; - is standard output (default: TB_JSON)")
	flags.StringVar(&a.Paths.Limits, "limits", "", "hold the results to the limits in `FILE`, as the check command does")
	a.exportFlags(command)
	flags.BoolVar(&a.KeepGoing, "keep-going", false, "when a transfer fails, measure the rest and fail at the end")
	return command
}

// execute does a job on all ranks. Its arguments are the size, if any, and whatever is spare.
func (a *app) execute(ctx context.Context, job session.Job, arguments []string) error {
	if a.Paths.JSON == "" {
		if err := settings.Read(a.Env, jsonVariable(&a.Paths.JSON)); err != nil {
			return err
		}
	}
	a.Arguments, a.Place, a.ROCm, a.Notices = arguments, a.place(), a.rocm(), a.misspeltVariables(job.Variables)
	if a.Paths.UseStdout() {
		a.Out = a.Err
	}
	ranks, err := collective.ConfigFromEnv(a.Env)
	if err != nil {
		return err
	}
	if err := session.Execute(interruptible(ctx), ranks, a.Config, job); err != nil {
		return reported{err}
	}
	return nil
}

func (a *app) rocm() rocm.Settings { return rocm.NewSettings(a.rocmPath, a.Env.Get) }

// place is what output paths refer to.
func (a *app) place() output.Place {
	host, _ := os.Hostname() // only a path with %h needs it
	return output.Place{Host: host, Job: cmp.Or(a.Env.Get("SLURM_JOB_ID"), a.Env.Get("PBS_JOBID"), a.Env.Get("LSB_JOBID")), Stdout: a.Out}
}

// page prints the banner and a text on the ranks that print, without waiting for the others or looking at the machine.
func (a *app) page(write func(io.Writer)) error {
	ranks, _ := collective.ConfigFromEnv(a.Env) // a page can be read without ranks
	if !session.Prints(ranks, a.Env) {
		return nil
	}
	out := bufio.NewWriter(a.Out)
	report.Banner(out, a.Version, a.Commit, ranks.Mode)
	write(out)
	return out.Flush()
}
