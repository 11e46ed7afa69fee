package diagnose_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/internal/testenv"
)

func fakeGPUs(t *testing.T, variables ...string) testenv.Job {
	t.Helper()
	return testenv.Job{Args: []string{"256K"}, Env: append([]string{"ROCM_PATH=" + testenv.FakeROCm(t), "NUM_ITERATIONS=3"}, variables...)}
}

// gpuCluster is three hosts with two GPUs each.
func gpuCluster(t *testing.T, variables ...string) testenv.Job {
	t.Helper()
	t.Parallel()
	job := cluster(t, 3)
	job.Env = slices.Concat(job.Env, fakeGPUs(t, "FAKE_GPUS=2").Env, variables)
	return job
}

func TestHealthyGPUs(t *testing.T) {
	got := diagnose(t, fakeGPUs(t, "FAKE_GPUS=8"))
	got.expect(t, 0)
	for _, check := range []string{"GPU memory", "host to GPU", "GPU to host", "GPU to GPU"} {
		assert.Regexp(t, check+` +│ +8 .* ok `, got.output)
	}
}

func TestSlowGPU(t *testing.T) {
	job, dir := fakeGPUs(t, "FAKE_GPUS=8", "FAKE_SLOW_GPU=3"), t.TempDir()
	results, junit, page := filepath.Join(dir, "result.jsonl"), filepath.Join(dir, "junit.xml"), filepath.Join(dir, "report.html")
	job.Args = append(job.Args, "--json", results, "--junit", junit)
	got := diagnose(t, job)
	const gpu = `^\[BAD\] rank 0 \(\S+\) GPU 3 \([0-9a-f:.]+\): `
	const figures = `: [\d.]+ GB/s, expected [\d.]+ GB/s \(\d+%\)$`
	got.expect(t, 1, gpu+"GPU memory"+figures, gpu+"host to GPU"+figures, gpu+"GPU to host"+figures,
		gpu+"GPU to GPU, sending"+figures, gpu+"GPU to GPU, receiving"+figures)

	assert.Len(t, matches(t, results, `"type":"finding","outcome":"fail".*"device":"GPU 3"`), 5)
	assert.Len(t, matches(t, junit, `<failure message=.*GPU 3`), 5)
	testenv.Start(t, nil, []string{testenv.Binary(t), "report", results, "-o", page}).Status()
	assert.NotEmpty(t, matches(t, page, `GPU 3 \S+: GPU memory: `))

	for _, command := range regexp.MustCompile(`Reproduce: +(.*)`).FindAllStringSubmatch(got.output, -1) {
		shell := exec.Command("sh", "-c", command[1])
		shell.Env = slices.Concat(os.Environ(), job.Env, []string{"PATH=" + filepath.Dir(testenv.Binary(t))})
		assert.Regexp(t, `Transfer 0 .*G3`, testenv.Run(t, shell))
	}
}

func TestCorruptionOnOneHost(t *testing.T) {
	job := gpuCluster(t)
	job.RankEnv = map[int][]string{1: {"FAKE_CORRUPT=1"}}
	got := diagnose(t, job)
	assert.Equal(t, "node1\n", got.badHosts, got.output)
	assert.Regexp(t, `\[BAD\] rank 1 \(node1\), all 2 GPUs: GPU memory: corrupted data`, got.output)
	assert.Regexp(t, `NIC to NIC +│ +3 `, got.output, "the rest is still measured")
}

func TestAHungGPUCostsOnlyItsHost(t *testing.T) {
	job := gpuCluster(t, "TB_TIMEOUT=5")
	job.RankEnv = map[int][]string{2: {"FAKE_HANG=hipMemcpyAsync"}}
	got := diagnose(t, job)
	got.expect(t, 1, `^\[BAD\] rank 2 \(node2\) GPU 0 .*timed out`)
	assert.Regexp(t, `NIC to NIC +│ +2 `, got.output, "the rest is still measured")
}

func TestAHostUnlikeTheOthers(t *testing.T) {
	job := gpuCluster(t)
	job.RankEnv = map[int][]string{0: {"FAKE_GPUS=1"}, 2: {"FAKE_SLOW_GPU=1"}}
	got := diagnose(t, job)
	assert.Equal(t, "node0,node2\n", got.badHosts, got.output)
	assert.Regexp(t, `\[BAD\] rank 0 \(node0\): GPUs: 1 x Fake GPU, expected 2 x Fake GPU`, got.output)
	assert.Regexp(t, `\[BAD\] rank 2 \(node2\) GPU 1 .*GPU memory`, got.output)
}
