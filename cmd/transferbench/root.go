package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"transferbench/internal/report"
	"transferbench/internal/session"
)

// The headings of --help.
const (
	toolGroup   = "tools"
	presetGroup = "presets"
)

// commands lists every command but the presets. A new one is a file and a row here.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.checkCommand(),
		a.cmdlineCommand(),
		a.compareCommand(),
		a.diagnoseCommand(),
		a.doctorCommand(),
		a.dryrunCommand(),
		a.envvarsCommand(),
		a.launchCommand(),
		a.superviseCommand(),
		a.presetsCommand(),
		a.reportCommand(),
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := a.benchmark(&cobra.Command{
		Use:   "transferbench [FILE [SIZE]]",
		Short: "Measure simultaneous transfers between CPUs, GPUs and NICs",
		Long: "Measure simultaneous transfers between CPUs, GPUs and NICs, on one host or across a cluster.\n\n" +
			"With no arguments, show the machine's topology. With a FILE, run each of its lines as a test;\n" +
			"the help command prints a sample. SIZE is the bytes per transfer: 256M unless given, and 0 sweeps over sizes.",
		Version:       fmt.Sprintf("%s (%s)", a.Version, a.Commit),
		Args:          cobra.ArbitraryArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          a.runRoot,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveDefault
		},
	})
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.PersistentFlags().StringVar(&a.rocmPath, "rocm-path", "", "the `DIR` that ROCm is installed in (default: ROCM_PATH, PATH, /opt/rocm)")

	root.AddGroup(&cobra.Group{ID: toolGroup, Title: "Commands:"}, &cobra.Group{ID: presetGroup, Title: "Presets:"})
	for _, command := range a.commands() {
		command.GroupID = toolGroup
		root.AddCommand(command)
	}
	root.AddCommand(a.presetCommands()...)
	root.SetHelpCommand(a.helpCommand())
	root.SetCompletionCommandGroupID(toolGroup)
	return root
}

func (a *app) runRoot(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return a.execute(root.Context(), session.Job{Name: "topology", BareCSV: true, Run: a.showTopology}, nil)
	}
	return a.execute(root.Context(), session.File(args[0], commandNames(root)), args[1:])
}

func commandNames(root *cobra.Command) (names []string) {
	for _, command := range root.Commands() {
		names = append(names, command.Name())
	}
	return names
}

const usage = `Usage: %s config <N>
  config: a configuration file, each line of which is a test
          or a preset: a built-in benchmark, such as p2p or a2a
          or cmdline or dryrun, to run or list one test that follows N
  N     : bytes per transfer, such as 4096, 64K, 1.5G (default 256M). 0 sweeps over sizes

  help      prints a sample configuration file that explains the language
  presets   lists the presets
  envvars   lists the environment variables
  --help    lists all commands and flags

Several ranks: start it with mpirun or srun, or over ssh with the launch command,
or by hand with TB_NUM_RANKS, TB_RANK and TB_MASTER_ADDR.
`

func (a *app) showTopology(_ context.Context, s *session.Session) error {
	if !s.Display.CSV {
		fmt.Fprintf(s.Out, usage, a.Command[0])
	}
	report.Topology(s.Out, s.Display, s.Cluster)
	s.WarnOfSharedHosts()
	s.WarnOfGuesses()
	return nil
}

// shieldNumbers keeps an argument like -2, which begins an advanced line, from being taken for a flag.
func shieldNumbers(args []string) []string {
	args = append([]string{}, args...) // not nil, which would make cobra read the process's own
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if len(arg) > 1 && arg[0] == '-' && arg[1] >= '0' && arg[1] <= '9' {
			args[i] = " " + arg
		}
	}
	return args
}
