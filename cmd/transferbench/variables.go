package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"transferbench/internal/session"
	"transferbench/pkg/collective"
	"transferbench/pkg/settings"
)

const backEndPrefix = "TB_"

func jsonVariable(path *string) settings.Var {
	return settings.Text("TB_JSON", path, "Where to write the results, unless `--json` says.").PerRank()
}

// variables lists every general variable, by name.
func variables() []settings.Var {
	general := session.NewGeneral()
	all := slices.Concat(collective.Variables(), general.Variables(), []settings.Var{jsonVariable(new(string))})
	slices.SortFunc(all, func(a, b settings.Var) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (a *app) envvarsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "envvars",
		Short: "List the environment variables",
		RunE:  func(*cobra.Command, []string) error { return a.page(listVariables) },
	}
}

func listVariables(w io.Writer) {
	list := func(backEnd bool) {
		for _, v := range variables() {
			if strings.HasPrefix(v.Name, backEndPrefix) == backEnd {
				fmt.Fprintf(w, " %-19s - %s\n", v.Name, strings.TrimSuffix(strings.ReplaceAll(v.Help, "`", ""), "."))
			}
		}
	}
	fmt.Fprintf(w, "Environment variables (client):\n%s\n", strings.Repeat("=", 22))
	list(false)
	fmt.Fprintf(w, "\nEnvironment variables (back-end):\n%s\n", strings.Repeat("=", 36))
	list(true)
}
