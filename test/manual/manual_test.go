// Package manual holds the README and the docs to the product.
package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestTheCommandsOfTheREADMERun(t *testing.T) {
	block := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(read(t, filepath.Join(testenv.Root(t), "README.md")))
	require.NotNil(t, block)
	// Only the launcher is changed, to one that keeps to the loopback interface.
	script := strings.ReplaceAll(block[1], "mpirun", strings.Join(testenv.OpenMPI4.Command(t), " "))

	shell := exec.CommandContext(t.Context(), "bash", "-euxc", script)
	shell.Dir = t.TempDir()
	shell.Env = append(os.Environ(), "PATH="+filepath.Dir(testenv.Binary(t))+":"+os.Getenv("PATH"), "ROCM_PATH="+testenv.FakeROCm(t), "FAKE_GPUS=4")
	output := testenv.Run(t, shell)
	for _, text := range []string{"Detected Topology", "G0 -> G0:4 -> G1", "Executor: Rank 1 CPU 00", "RTotal", "PASS", "Verdict: healthy"} {
		assert.Contains(t, output, text)
	}
	assert.FileExists(t, filepath.Join(shell.Dir, "report.html"))
}

func TestMakeRunMeasuresSomething(t *testing.T) {
	assert.Contains(t, testenv.Make(t, "run"), "Averages (During UniDir):")
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(testenv.Root(t), "docs", "*.md"))
	require.NoError(t, err)
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages, filepath.Join(testenv.Root(t), "README.md"), filepath.Join(testenv.Root(t), "CHANGELOG.md")) {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && match[2] != "" {
				heading := regexp.MustCompile("(?mi)^#+ `?" + strings.ReplaceAll(regexp.QuoteMeta(match[2]), "-", "[ -]") + "`?$")
				assert.True(t, heading.MatchString(read(t, target)), "%s links to %s", page, match[0])
			}
		}
	}
}
