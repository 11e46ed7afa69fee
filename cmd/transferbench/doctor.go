package main

import (
	"os"

	"github.com/spf13/cobra"

	"transferbench/internal/backend"
	"transferbench/internal/doctor"
	"transferbench/internal/guard"
	"transferbench/internal/report"
	"transferbench/internal/rocm"
	"transferbench/pkg/collective"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Show what was found where, and why each missing feature is missing",
		Long: "Show this host's libraries, GPUs, kernels and NICs, and why each missing feature is missing.\n\n" +
			"The exit status is 1 only for a fault that would stop a run, such as a ROCm path that does not exist.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ranks, err := collective.ConfigFromEnv(a.Env)
			if err != nil {
				return err
			}
			patient := doctor.Patient{Root: os.DirFS("/"), Backend: backend.Config{ROCm: a.rocm()}, Compiler: rocm.NewCompilerSettings("", a.Env.Get)}
			patient.OpenMPI, patient.MPICH = collective.MPILibraries(a.Env)
			report.Banner(a.Out, a.Version, a.Commit, collective.ModeSingle)
			return patient.Examine(guard.With(command.Context(), guard.New(ranks.Timeout, nil)), a.Out)
		},
	}
}
