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
func variables() []collective.Variable {
	general := session.NewGeneral()
	all := collective.Variables()
	for _, v := range append(general.Variables(), jsonVariable(new(string))) {
		all = append(all, collective.Variable{Name: v.Name, Help: strings.TrimSuffix(strings.ReplaceAll(v.Help, "`", ""), ".")})
	}
	slices.SortFunc(all, func(a, b collective.Variable) int { return cmp.Compare(a.Name, b.Name) })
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
				fmt.Fprintf(w, " %-19s - %s\n", v.Name, v.Help)
			}
		}
	}
	fmt.Fprintf(w, "Environment variables (client):\n%s\n", strings.Repeat("=", 22))
	list(false)
	fmt.Fprintf(w, "\nEnvironment variables (back-end):\n%s\n", strings.Repeat("=", 36))
	list(true)
}

// retired maps the variables of older releases of TransferBench to what does their job now, if anything.
var retired = map[string]string{
	"NIC_FILTER": "TB_NIC_FILTER", "DUMP_LINES": "TB_DUMP_LINES", "BLOCK_ORDER": "GFX_BLOCK_ORDER",
	"GPU_KERNEL": "GFX_KERNEL", "USE_HIP_CALL": "the D executor", "CONTINUE_ON_ERROR": "--keep-going",
	"CLOSEST_NIC": "the I executor", "SHARED_MEM_BYTES": "", "USE_PCIE_INDEX": "", "USE_PREP_KERNEL": "", "USE_XCC_FILTER": "",
}

// familyPrefixes begin the names that are surely meant for this program.
var familyPrefixes = []string{backEndPrefix, "GFX_", "TDM_", "PNP_", "FILL_", "VALIDATE_", "ALWAYS_", "NUM_ITER", "NUM_WARM"}

// misspeltVariables warns of variables that are set and have no effect, but look as if they should.
func (a *app) misspeltVariables() (warnings []string) {
	var known []string
	for _, v := range variables() {
		known = append(known, v.Name)
	}
	for _, pair := range a.environ {
		name, _, _ := strings.Cut(pair, "=")
		ours := slices.ContainsFunc(familyPrefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(name), prefix) })
		switch successor, old := retired[name]; {
		case old && successor == "":
			warnings = append(warnings, name+" no longer has any effect")
		case old:
			warnings = append(warnings, fmt.Sprintf("%s no longer has any effect; use %s", name, successor))
		case ours && !slices.Contains(known, name):
			if meant := settings.Closest(name, known); meant != "" {
				warnings = append(warnings, fmt.Sprintf("%s is not a variable and has no effect; did you mean %s?", settings.Quote(name), meant))
			}
		}
	}
	return warnings
}
