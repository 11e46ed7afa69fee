package main

import (
	"bytes"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"transferbench/internal/output"
	"transferbench/internal/record"
	"transferbench/internal/verdict"
)

func (a *app) checkCommand() *cobra.Command {
	var derive bool
	var path string
	margin := percentage(verdict.DefaultMargin)
	command := &cobra.Command{
		Use:   "check LIMITS RESULT",
		Short: "Hold a result to fixed limits, or derive them from a good machine",
		Long: "Hold a result, written by --json, to a TOML file of limits. With --derive, write such a file from results.\n\n" +
			"Status 0: every limit is met. 1: one is missed, or the run failed. 2: no verdict.",
		Example: "  transferbench check --derive good/*.json -o limits.toml\n  transferbench check limits.toml new.json",
		RunE: func(command *cobra.Command, files []string) error {
			forDerive := command.Flags().Changed("output") || command.Flags().Changed("margin")
			switch {
			case derive && len(files) > 0 && a.Paths.Exports == output.Exports{}:
				return a.derive(files, path, float64(margin))
			case !derive && len(files) == 2 && !forDerive:
				return a.check(files[0], files[1])
			}
			return errors.New("check takes LIMITS RESULT and the flags for reports, or --derive RESULT... with --output and --margin")
		},
	}
	flags := command.Flags()
	flags.BoolVar(&derive, "derive", false, "write limits that the given results of a good machine meet")
	flags.StringVarP(&path, "output", "o", "-", "with --derive, the `FILE` to write")
	flags.Var(&margin, "margin", "with --derive, how far the limits lie beyond the worst figures")
	a.exportFlags(command)
	return command
}

func (a *app) check(limitsPath, resultPath string) error {
	limits, err := verdict.ReadLimits(limitsPath)
	if err != nil {
		return err
	}
	return a.judge(verdict.Limit, func() (*verdict.Verdict, error) {
		result, err := record.ReadFile(resultPath)
		if err != nil {
			return nil, err
		}
		return verdict.Check(limits, result), nil
	})
}

func (a *app) derive(files []string, path string, margin float64) error {
	place := a.place()
	a.Out = a.Err // standard output may be the limits file
	var derivation verdict.Derivation
	for _, file := range files {
		result, err := record.ReadFile(file)
		if err != nil {
			return err
		}
		if err := derivation.Add(result); err != nil {
			return err
		}
	}
	var limits bytes.Buffer // earlier limits outlive a derivation that fails
	if err := derivation.Write(&limits, margin); err != nil {
		return err
	}
	file, err := place.Create(path, output.DerivedLimits())
	if err != nil {
		return err
	}
	return file.Fill(func(w io.Writer) error {
		_, err := limits.WriteTo(w)
		return err
	})
}
