// Package library_test uses the public packages as a program outside this module does.
package library_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

func TestFromAnotherModule(t *testing.T) {
	root, module := testenv.Root(t), t.TempDir()
	require.NoError(t, os.CopyFS(module, os.DirFS("testdata")))
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(module, "go.sum"), sums, 0o600))
	goMod := fmt.Sprintf("module example.com/user\n\ngo 1.26.0\n\nrequire transferbench v0.0.0\n\nreplace transferbench => %q\n", root)
	require.NoError(t, os.WriteFile(filepath.Join(module, "go.mod"), []byte(goMod), 0o600))
	testenv.Run(t, exec.Command(testenv.NeedProgram(t, "go"), "build", "-C", module, "-mod=mod", "-trimpath", "-buildvcs=false", "-o", "user"))

	// The variables would break the program if the packages read them.
	user := testenv.Start(t, []string{"NUM_ITERATIONS=many", "TB_NUM_RANKS=9", "ROCM_PATH=/missing"}, []string{filepath.Join(module, "user")})
	assert.Zero(t, user.Status())
	assert.Equal(t, []string{
		"two jobs at once: [R0C0->R0C0->R0C0 host R1C0->R1C0->R1C0 host]",
		"two jobs at once: [R0C0->R0C0->R0C0 host R1C0->R1C0->R1C0 host]",
		"an endless test: cancelled true, partial true",
		"shared memory: written by the owner",
		"goroutines left: 0",
	}, strings.Split(strings.TrimSpace(user.Output()), "\n"), "the packages print nothing of their own")
}

func TestEveryPackageHasADocAndAnExample(t *testing.T) {
	list := exec.Command(testenv.NeedProgram(t, "go"), "list", "-C", testenv.Root(t), "-f", "{{.Dir}}\t{{.Doc}}", "./pkg/...")
	for line := range strings.Lines(testenv.Run(t, list)) {
		if dir, doc, _ := strings.Cut(line, "\t"); !strings.Contains(dir, "/internal/") {
			assert.Contains(t, doc, "Package "+filepath.Base(dir))
			assert.NoError(t, exec.Command("grep", "-rq", "--include=*_test.go", "^func Example", dir).Run(), "%s has no example", dir)
		}
	}
}
