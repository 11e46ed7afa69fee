package main

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"transferbench/internal/output"
	"transferbench/internal/record"
	"transferbench/internal/report/page"
	"transferbench/internal/verdict"
)

func (a *app) reportCommand() *cobra.Command {
	var policy verdict.Policy
	var path, limitsPath string
	command := &cobra.Command{
		Use:   "report RESULT... -o FILE.html",
		Short: "Draw results as one offline HTML page",
		Long: "Draw results, written by --json, as one HTML page that needs no network.\n\n" +
			"Of results that measure the same things, the last is drawn and judged against the others, as compare does.\n" +
			"The status is 0 if the page was written, whatever it says.",
		Example: "  transferbench report baseline/*.json new.json -o report.html",
		RunE: func(_ *cobra.Command, files []string) error {
			if len(files) == 0 || path == "" {
				return errors.New("report needs one or more results and -o FILE.html")
			}
			runs, err := judgeRuns(files, policy, limitsPath)
			if err != nil {
				return err
			}
			file, err := a.place().Create(path, output.Page())
			if err != nil {
				return err
			}
			return file.Fill(func(w io.Writer) error { return page.Write(w, runs) })
		},
	}
	command.Flags().StringVarP(&path, "output", "o", "", "the `FILE` to write")
	command.Flags().StringVar(&limitsPath, "limits", "", "also hold the results to the limits in `FILE`")
	policyFlags(command, &policy)
	return command
}

func judgeRuns(files []string, policy verdict.Policy, limitsPath string) (runs [][]*verdict.Verdict, err error) {
	var limits *verdict.Limits
	if limitsPath != "" {
		if limits, err = verdict.ReadLimits(limitsPath); err != nil {
			return nil, err
		}
	}
	var history verdict.History
	for _, file := range slices.Backward(distinctFiles(files)) {
		result, err := record.ReadFile(file)
		if err != nil {
			return nil, err
		}
		history.AddEarlier(result)
	}
	return history.Verdicts(policy, limits), nil
}
