package main

import (
	"fmt"
	"slices"
	"strings"

	"transferbench/pkg/settings"
)

// retired maps the variables of older releases of TransferBench to what does their job now, if anything.
var retired = map[string]string{
	"NIC_FILTER": "TB_NIC_FILTER", "DUMP_LINES": "TB_DUMP_LINES", "BLOCK_ORDER": "GFX_BLOCK_ORDER",
	"GPU_KERNEL": "GFX_KERNEL", "USE_HIP_CALL": "the D executor", "CONTINUE_ON_ERROR": "--keep-going",
	"CLOSEST_NIC": "the I executor", "SHARED_MEM_BYTES": "", "USE_PCIE_INDEX": "", "USE_PREP_KERNEL": "", "USE_XCC_FILTER": "",
}

// familyPrefixes begin the names that are surely meant for this program.
var familyPrefixes = []string{backEndPrefix, "GFX_", "TDM_", "PNP_", "FILL_", "VALIDATE_", "ALWAYS_", "NUM_ITER", "NUM_WARM"}

// misspeltVariables warns of variables that are set and have no effect, but look as if they should.
// A job may have variables of its own.
func (a *app) misspeltVariables(own []settings.Var) (warnings []string) {
	var known []string
	for _, v := range append(variables(), own...) {
		known = append(known, v.Name)
	}
	for _, pair := range a.environ {
		name, value, _ := strings.Cut(pair, "=")
		ours := slices.ContainsFunc(familyPrefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(name), prefix) })
		switch successor, old := retired[name]; {
		case value == "" || slices.Contains(known, name):
		case old && successor == "":
			warnings = append(warnings, name+" no longer has any effect")
		case old:
			warnings = append(warnings, fmt.Sprintf("%s no longer has any effect; use %s", name, successor))
		case ours:
			if meant := settings.Closest(name, known); meant != "" {
				warnings = append(warnings, fmt.Sprintf("%s is not a variable and has no effect; did you mean %s?", settings.Quote(name), meant))
			}
		}
	}
	return warnings
}
