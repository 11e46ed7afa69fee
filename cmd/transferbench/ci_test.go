package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"transferbench/internal/testenv"
	"transferbench/internal/testenv/recordtest"
	"transferbench/internal/verdict"
)

// workplace is a folder in which shell scripts find transferbench, with two fake GPUs.
type workplace struct {
	*testing.T
	dir string
	env []string
}

func newWorkplace(t *testing.T) workplace {
	return workplace{t, t.TempDir(), []string{
		"PATH=" + filepath.Dir(testenv.Binary(t)) + ":" + os.Getenv("PATH"), "EXAMPLES=" + filepath.Join(testenv.Root(t), "examples"),
		"ROCM_PATH=" + testenv.FakeROCm(t), "FAKE_GPUS=2", "CUDA_VISIBLE_DEVICES=", "HIDE_ENV=1",
	}}
}

func (w workplace) run(status int, script string, env ...string) string {
	w.Helper()
	p := testenv.Start(w, append(env, w.env...), []string{"bash", "-ec", script}, func(c *exec.Cmd) { c.Dir = w.dir })
	require.Equal(w, status, p.Status(), "%s\n%s", script, p.Output())
	return p.Output()
}

func (w workplace) read(name string) []byte {
	w.Helper()
	text, err := os.ReadFile(filepath.Join(w.dir, name))
	require.NoError(w, err)
	return text
}

func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", page))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// pipelineScripts returns the commands of the GitHub job and of the GitLab job.
func pipelineScripts(t *testing.T) (github, gitlab string) {
	pipelines := codeBlocks(t, "ci.md", "yaml")
	require.Len(t, pipelines, 2)
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	var jobs map[string]struct{ Script []string }
	require.NoError(t, yaml.Unmarshal([]byte(pipelines[0]), &workflow))
	require.NoError(t, yaml.Unmarshal([]byte(pipelines[1]), &jobs))
	for _, step := range workflow.Jobs["bandwidth"].Steps {
		github += step.Run + "\n"
	}
	return github, strings.Join(jobs["bandwidth"].Script, "\n")
}

// twoRanks stands in for srun.
const twoRanks = `srun() {
  export TB_NUM_RANKS=2 TB_MASTER_ADDR=127.0.0.1 TB_BIND_ADDR=127.0.0.1 TB_MASTER_PORT=%d
  TB_RANK=1 "$@" & TB_RANK=0 "$@"; local status=$?; wait; unset TB_NUM_RANKS; return $status
}
SLURM_JOB_ID=77; export SLURM_JOB_ID
`

func TestTheGatesOfTheManual(t *testing.T) {
	w, shell := newWorkplace(t), codeBlocks(t, "ci.md", "sh")
	require.Len(t, shell, 5)
	w.run(0, shell[0]+shell[1])
	// This machine's memory may be busy; the fake's clocks are not.
	w.run(0, `echo "1 1 (C0->D0->G0)" > gate.cfg`+"\n"+shell[1]+shell[2]+shell[3])
	assert.Contains(t, string(w.read("report.html")), "<strong>PASS</strong>")

	github, gitlab := pipelineScripts(t)
	for _, gate := range []struct{ script, file, failure string }{
		{"GITHUB_STEP_SUMMARY=summary.md\n" + github, "summary.md", "| REGRESSION |"},
		{gitlab, "compare.xml", `failures="1"`},
		{fmt.Sprintf(twoRanks, testenv.FreePort(t)) + shell[4], "accept-77.html", "2 missed limits"},
	} {
		w.run(0, gate.script)
		assert.NotContains(t, string(w.read(gate.file)), gate.failure)
		w.run(1, gate.script, "FAKE_SLOW_GPU=0")
		assert.Contains(t, string(w.read(gate.file)), gate.failure)
	}
	require.NoError(t, recordtest.Validate(t, w.read("accept-77.json")))

	_, err := verdict.ParseLimits("ci.md", strings.NewReader(codeBlocks(t, "ci.md", "toml")[0]))
	assert.NoError(t, err)
}

func TestRealResultsFitTheSchema(t *testing.T) {
	w := newWorkplace(t)
	for _, c := range []struct {
		status        int
		command, sign string
	}{
		{0, "transferbench a2a 64K", `"type":"summary"`},
		{0, "transferbench p2p_latency", `"p99_ns"`},
		{0, "transferbench empty", `"samples":[`},
		{0, "MAX_VAR_SUBEXEC=2 transferbench cmdline 4K '1 0 (G0->G0->G1)'", " x0 4096B"},
		{1, "FAKE_CORRUPT=1 transferbench a2a 64K --keep-going", `"gb_per_s":null`},
		{1, "FAKE_CORRUPT=1 transferbench diagnose 64K", `"outcome":"fail"`},
		{1, "transferbench cmdline 4K '1 1 (G9->G0->G1)'", `"status":"failed"`},
		{2, "transferbench healthcheck", `"stage":"unfit"`},
	} {
		w.run(c.status, c.command+" --json result.json", "NUM_ITERATIONS=4", "NUM_LAPS=10")
		assert.Contains(t, string(w.read("result.json")), c.sign, c.command)
		require.NoError(t, recordtest.Validate(t, w.read("result.json")), c.command)
		w.run(0, "transferbench report result.json -o report.html")
	}
}

func TestEveryExampleLimitSelectsSomething(t *testing.T) {
	w := newWorkplace(t)
	for _, c := range []struct{ limits, run string }{
		{"mi300x", "a2a 4K"}, {"mi300x", "p2p 4K"}, {"mi300x", "$EXAMPLES/example.cfg 4K"}, {"cluster", "a2a 4K"}, {"cluster", "p2p_latency"},
	} {
		w.run(0, "transferbench "+c.run+" --json fake.json", "NUM_ITERATIONS=1", "NUM_WARMUPS=0", "NUM_LAPS=10")
		renamed := bytes.ReplaceAll(w.read("fake.json"), []byte("Fake"), []byte("MI300X"))
		require.NoError(t, os.WriteFile(filepath.Join(w.dir, "result.json"), renamed, 0o644))
		output := w.run(1, "transferbench check $EXAMPLES/"+c.limits+".toml result.json")
		assert.NotContains(t, output, "matches nothing")
		assert.NotContains(t, output, "no limit is for")
	}
}
