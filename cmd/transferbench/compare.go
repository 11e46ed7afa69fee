package main

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"transferbench/internal/record"
	"transferbench/internal/report/export"
	"transferbench/internal/session"
	"transferbench/internal/verdict"
)

func (a *app) compareCommand() *cobra.Command {
	var policy verdict.Policy
	command := &cobra.Command{
		Use:   "compare BASELINE... RESULT",
		Short: "Judge a result against earlier ones",
		Long: "Judge the last file against the others. All are written by --json.\n\n" +
			"A regression is a loss beyond both the threshold and the noise. Five baselines show the noise between runs.\n" +
			"Status 0: no regression. 1: a regression, a failed run or a missing measurement. 2: no verdict.",
		Example: "  transferbench compare baseline/*.json new.json --junit compare.xml",
		RunE: func(_ *cobra.Command, files []string) error {
			if len(files) < 2 {
				return session.Unfit("compare needs at least one baseline and a result; see transferbench compare --help")
			}
			return a.judge(verdict.Baselines, func() (*verdict.Verdict, error) { return compare(files, policy) })
		},
	}
	policyFlags(command, &policy)
	a.exportFlags(command)
	return command
}

func compare(files []string, policy verdict.Policy) (*verdict.Verdict, error) {
	files = distinctFiles(files)
	result, err := record.ReadFile(files[len(files)-1])
	if err != nil {
		return nil, err
	}
	comparison := verdict.NewComparison(result)
	for _, path := range files[:max(1, len(files)-1)] { // a file that is named only as its own baseline is compared with itself
		baseline, err := record.ReadFile(path)
		if err != nil {
			return nil, err
		}
		comparison.AddBaseline(baseline)
	}
	return comparison.Verdict(policy), nil
}

// distinctFiles keeps the last mention of each file. A wildcard may put the result among its baselines, where it would pass for noise.
func distinctFiles(paths []string) (distinct []string) {
	var seen []os.FileInfo
	for _, path := range slices.Backward(paths) {
		info, err := os.Stat(path)
		if err != nil || !slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			distinct, seen = append(distinct, path), append(seen, info)
		}
	}
	slices.Reverse(distinct)
	return distinct
}

// judge prints and exports a verdict, and turns it into the exit status. Files that cannot be read give no verdict.
func (a *app) judge(basis verdict.Basis, decide func() (*verdict.Verdict, error)) error {
	place := a.place()
	if a.Paths.UseStdout() {
		a.Out = a.Err
	}
	exporter, err := a.Paths.OpenExports(place)
	if err != nil {
		return err
	}
	v, err := decide()
	if err != nil {
		v = verdict.Unreadable(basis, err)
	}
	if err := errors.Join(export.Text(a.Out, v), exporter.Write(v)); err != nil {
		return err
	}
	switch v.Outcome {
	case verdict.Pass:
		return nil
	case verdict.NoVerdict:
		return reported{session.Unfit("%w", v.Err())}
	}
	return reported{v.Err()}
}

func (a *app) exportFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&a.Paths.JUnit, "junit", "", "write a JUnit report to `FILE`")
	flags.StringVar(&a.Paths.Markdown, "markdown", "", "write a summary for a CI page to `FILE`")
	flags.StringVar(&a.Paths.CSV, "csv", "", "write a table with a row for each figure to `FILE`")
	flags.StringVar(&a.Paths.Prometheus, "prometheus", "", "write metrics for the node exporter to `FILE`")
}

func policyFlags(command *cobra.Command, policy *verdict.Policy) {
	policy.Threshold = verdict.DefaultThreshold
	command.Flags().Var((*percentage)(&policy.Threshold), "threshold", "the smallest loss that is a regression")
	command.Flags().BoolVar(&policy.AllowSettings, "allow-settings", false, "compare runs although their settings differ")
}

// percentage is a flag that is written in percent and holds a share.
type percentage float64

func (p *percentage) Type() string   { return "PERCENT" }
func (p *percentage) String() string { return strconv.FormatFloat(100*float64(*p), 'g', 6, 64) + "%" }

func (p *percentage) Set(text string) error {
	percent, err := strconv.ParseFloat(strings.Trim(text, " %"), 64)
	if err != nil || !(percent >= 0 && percent < 100) {
		return errors.New("must be a percentage from 0 to below 100, such as 5 or 2.5%")
	}
	*p = percentage(percent / 100)
	return nil
}
