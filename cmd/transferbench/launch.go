package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"transferbench/internal/launch"
)

func (a *app) launchCommand() *cobra.Command {
	var dryRun bool
	var program, ssh string
	command := &cobra.Command{
		Use:   "launch HOSTS [VAR=value...] [-- ARGS]",
		Short: "Start one rank per host over ssh",
		Long: "Start one rank per host over ssh, each with the variables and arguments given.\n\n" +
			"HOSTS is separated by commas and may have ranges, as in login,n[01..04,7]. A host's position is its rank,\n" +
			"and it may repeat. ssh must get in without a prompt.",
		Example: `  transferbench launch "n[1..4]" NUM_ITERATIONS=20 -- nicrings 64M`,
		RunE: func(command *cobra.Command, args []string) error {
			job, err := launchJob(args, command.ArgsLenAtDash(), program, ssh)
			if err != nil {
				return err
			}
			if dryRun {
				return job.DryRun(command.Context(), a.Out)
			}
			return withStatus(job.Run(interruptible(command.Context()), a.Out, a.Err))
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&dryRun, "dry-run", "n", false, "print each rank's command, and start nothing")
	flags.StringVar(&program, "program", "", "the `PATH` of transferbench on the hosts (default: the same as here)")
	flags.StringVar(&ssh, "ssh", "ssh", "the ssh `COMMAND` with any options, split at blanks")
	return command
}

func launchJob(args []string, dash int, program, ssh string) (launch.Job, error) {
	if dash < 0 {
		dash = len(args)
	}
	if dash == 0 || strings.TrimSpace(ssh) == "" {
		return launch.Job{}, errors.New("launch needs a list of hosts and an ssh command; see transferbench launch --help")
	}
	job, err := launch.Parse(args[0], args[1:dash])
	if err != nil {
		return job, err
	}
	job.Args, job.SSH, job.Program = args[dash:], strings.Fields(ssh), program
	job.Dir, _ = os.Getwd() // without one, ranks start in their home directories
	if program == "" {
		job.Program, err = os.Executable()
	}
	return job, err
}

// superviseCommand is what launch runs on each host.
func (a *app) superviseCommand() *cobra.Command {
	return &cobra.Command{
		Use:    launch.SuperviseCommand,
		Hidden: true,
		RunE: func(command *cobra.Command, _ []string) error {
			program, err := os.Executable()
			if err != nil {
				return err
			}
			return withStatus(launch.Supervise(interruptible(command.Context()), program, os.Stdin, os.Stdout, os.Stderr))
		},
	}
}

// relayed is the exit status of other processes, with whatever they could not report themselves.
type relayed struct {
	error
	status int
}

func withStatus(status int, err error) error {
	switch {
	case err != nil:
		return relayed{err, max(status, statusFailed)}
	case status != 0:
		return reported{relayed{errors.New("a rank failed"), status}}
	}
	return nil
}
