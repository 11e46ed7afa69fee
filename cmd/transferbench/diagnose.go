package main

import (
	"github.com/spf13/cobra"

	"transferbench/internal/diagnose"
)

func (a *app) diagnoseCommand() *cobra.Command {
	var diagnosis diagnose.Command
	command := a.benchmark(&cobra.Command{
		Use:   "diagnose [SIZE]",
		Short: "Name the bad host, GPU, NIC or link",
		Long: "Test the memory, GPUs, NICs and links of one host or, under any launcher, of a cluster, and name what is bad.\n\n" +
			"Without SIZE, each kind of part gets a size that suits it.\n" +
			"The exit status is 0 if all is healthy, 1 with findings, and 2 if nothing could be judged.",
		Example: "  transferbench diagnose\n  srun -N64 transferbench diagnose --bad-hosts bad.txt",
		RunE: func(command *cobra.Command, args []string) error {
			return a.execute(command.Context(), diagnosis.Job(), args)
		},
	})
	command.Flags().BoolVar(&diagnosis.AllPairs, "all-pairs", false, "measure every pair of hosts on each rail, in about as many rounds as there are hosts")
	command.Flags().StringVar(&a.Paths.BadHosts, "bad-hosts", "", "write the hosts that hold a bad part to `FILE`, for a scheduler's exclude option")
	return command
}
