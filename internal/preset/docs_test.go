package preset

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
	"transferbench/pkg/settings"
)

// TestDocs holds the variable tables of the manual to the declarations.
func TestDocs(t *testing.T) {
	const path = "../../docs/presets.md"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	table := regexp.MustCompile(`(?s)(<!-- variables: ([\w ]+) -->\n).*?(<!-- end -->)`)
	var documented, all []string
	want := table.ReplaceAllStringFunc(string(page), func(block string) string {
		parts := table.FindStringSubmatch(block)
		names := strings.Fields(parts[2]) // presets that share their variables
		documented = append(documented, names...)
		return parts[1] + variableTable(t, names[0]) + parts[3]
	})
	for _, p := range All() {
		all = append(all, p.Name)
	}
	assert.ElementsMatch(t, all, documented)
	testenv.Golden(t, path, want)
}

func variableTable(t *testing.T, name string) string {
	p, ok := Lookup(name)
	require.True(t, ok, name)
	return settings.Markdown(p.variables(newCluster(t, "gpus=8 nics=8"))...)
}
