// Package gpu runs the binary on a GPU: the real one under `make test-gpu`, and otherwise the fake.
package gpu

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

func command(t *testing.T, variables []string, line ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), line[0], line[1:]...)
	rocm := testenv.GPU(t)
	command.Env = append(append(os.Environ(), "ROCM_PATH="+rocm), variables...)
	return command
}

func TestTwoMPIRanksShareAGPU(t *testing.T) {
	size := "1M"
	if testenv.RealGPU() {
		size = "256M"
	}
	line := append(testenv.OpenMPI4.Command(t), "-np", "2", testenv.Binary(t), "cmdline", size, "2 8 (G0->G0->G0) (R0G0->R0G0->R1G0)", "--json", "-")
	output := testenv.Run(t, command(t, nil, line...))
	assert.Contains(t, output, "Executor: Rank 1 GPU 00")
	assert.Equal(t, 3, strings.Count(output, `"validation":"device"`))
}

func TestAGPUThatIsNotThereIsOneClearError(t *testing.T) {
	output, err := command(t, nil, testenv.Binary(t), "cmdline", "1M", "1 1 (G0->G0->G99)").CombinedOutput()
	require.Error(t, err)
	assert.Equal(t, 1, strings.Count(string(output), "[ERROR]"))
	assert.Contains(t, string(output), "there is no GPU 99")
}

func TestMoreThanTheGPUHasIsRefused(t *testing.T) {
	output, err := command(t, nil, testenv.Binary(t), "cmdline", "2000G", "1 1 (G0->G0->G0)").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "memory of GPU 0: the test needs 3.906 TiB more")
}

func TestComputeSanitizerFindsNothing(t *testing.T) {
	if !testenv.RealGPU() {
		t.Skip("compute-sanitizer needs an NVIDIA GPU: make test-gpu")
	}
	const line = "-7 (G0 G0 G0 3 4) (G0 G0 G0 7 1000004) (G0G0C0 G0 G0C0 5 77780) (N G0 G0 100 50000012) (G0 G0 N 1 516) (G0 T0 G0 60 9000004) (G0 T0 G0 2 20)"
	for _, variables := range [][]string{{"BYTE_OFFSET=0"}, {"BYTE_OFFSET=4"}, {"BYTE_OFFSET=4", "GFX_SE_TYPE=1", "GFX_SINGLE_TEAM=0", "BLOCK_BYTES=12"}} {
		sanitizer := command(t, append(variables, "NUM_ITERATIONS=1", "NUM_WARMUPS=1"),
			"compute-sanitizer", "--error-exitcode", "9", testenv.Binary(t), "cmdline", "0", line)
		assert.Contains(t, testenv.Run(t, sanitizer), "ERROR SUMMARY: 0 errors")
	}
}
