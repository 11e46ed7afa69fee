package output_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/output"
	"transferbench/internal/record"
	. "transferbench/internal/testenv/recordtest"
)

var here = output.Place{Host: "node/07", Job: "42", Stdout: io.Discard}

// finish takes a small run through its files.
func finish(t *testing.T, run *output.Run, text io.Writer) error {
	t.Helper()
	Run{Cluster: Cluster(1, 2), Tests: AllToAll(1, 2)}.Measure(t, run.Writer)
	return run.End(record.End{Status: record.OK}, text)
}

func open(t *testing.T, paths output.Paths) *output.Run {
	t.Helper()
	run, err := output.Open(paths, here)
	require.NoError(t, err)
	return run
}

func content(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// eachOutput gives one output at a time the path.
func eachOutput(path string) []output.Paths {
	return []output.Paths{
		{JSON: path}, {Exports: output.Exports{JUnit: path}}, {Exports: output.Exports{Markdown: path}},
		{Exports: output.Exports{CSV: path}}, {Exports: output.Exports{Prometheus: path}},
	}
}

func TestPathsExpand(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, finish(t, open(t, output.Paths{JSON: "%h-%j-100%%j.json"}), io.Discard))
	require.NoError(t, Validate(t, []byte(content(t, "node_07-42-100%j.json"))))

	_, err := output.Open(output.Paths{JSON: "%j.json"}, output.Place{})
	assert.ErrorContains(t, err, "%j stands for a scheduler's job")
}

func TestOnlyAnEarlierOutputOfTheSameKindIsOverwritten(t *testing.T) {
	t.Chdir(t.TempDir())
	for i, earlier := range eachOutput("out") {
		require.NoError(t, os.WriteFile("out", []byte("1 1 (C0->C0->C0)\n"), 0o644))
		_, err := output.Open(earlier, here)
		require.ErrorContains(t, err, "is not an earlier one")
		assert.Equal(t, "1 1 (C0->C0->C0)\n", content(t, "out"))

		require.NoError(t, os.Remove("out"))
		require.NoError(t, finish(t, open(t, earlier), io.Discard))
		first := content(t, "out")
		for j, later := range eachOutput("out") {
			if run, err := output.Open(later, here); i == j {
				require.NoError(t, err)
				require.NoError(t, finish(t, run, io.Discard))
			} else {
				require.Error(t, err)
			}
			assert.Equal(t, first, content(t, "out"))
		}
	}
}

func TestAFileThatIsBeingWrittenIsLeftAlone(t *testing.T) {
	for i := range eachOutput("") {
		paths := eachOutput(filepath.Join(t.TempDir(), "out"))[i]
		first := open(t, paths)
		_, err := output.Open(paths, here)
		require.ErrorContains(t, err, "another run or output is writing")
		require.NoError(t, finish(t, first, io.Discard))
	}
}

func TestUnwritablePathsFailAtOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, syscall.Mkfifo("unread", 0o600))
	for _, path := range []string{"missing/out", ".", "unread"} {
		for _, paths := range eachOutput(path) {
			_, err := output.Open(paths, here)
			require.ErrorContains(t, err, "cannot write", path)
		}
	}
	_, err := output.Open(output.Paths{JSON: "-", Exports: output.Exports{CSV: "-"}}, here)
	assert.ErrorContains(t, err, "only one output")
}

func TestAFullDiskIsAnError(t *testing.T) {
	outputs := eachOutput("/dev/full")
	require.ErrorIs(t, open(t, outputs[0]).Write(record.Run{}), syscall.ENOSPC)
	for _, paths := range outputs[1:] {
		require.ErrorIs(t, finish(t, open(t, paths), io.Discard), syscall.ENOSPC)
	}
}

func TestMetricsStayUntilTheNewOnesAreWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	paths := output.Paths{Exports: output.Exports{Prometheus: "out.prom"}}
	require.NoError(t, finish(t, open(t, paths), io.Discard))
	second := open(t, paths)
	assert.Contains(t, content(t, "out.prom"), "transferbench_passed")
	require.NoError(t, finish(t, second, io.Discard))
	files, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func TestLimitsOnARun(t *testing.T) {
	t.Chdir(t.TempDir())
	for limit, outcome := range map[string]string{"min_gb_per_s = 40": "PASS", "min_gb_per_s = 60": "FAIL", "max_latency_us = 1": "NO VERDICT"} {
		require.NoError(t, os.WriteFile("limits.toml", []byte("[[limit]]\n"+limit), 0o644))
		var text bytes.Buffer
		err := finish(t, open(t, output.Paths{JSON: "out.json", Limits: "limits.toml", Exports: output.Exports{JUnit: "out.xml"}}), &text)
		assert.Contains(t, text.String(), outcome+": ")
		assert.Equal(t, outcome == "PASS", err == nil)
		assert.Equal(t, outcome == "NO VERDICT", errors.Is(err, errors.ErrUnsupported))
		assert.Equal(t, outcome == "PASS", strings.Contains(content(t, "out.json"), `"status":"ok"`))
		assert.Equal(t, outcome == "PASS", strings.Contains(content(t, "out.xml"), `name="transferbench" tests="3" failures="0" errors="0"`))
	}
}
