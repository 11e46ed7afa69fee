package hip_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/internal/testenv"
)

// runBinary runs the shipped program on eight fake GPUs. However it ends, it may leave nothing allocated.
func runBinary(t *testing.T, variables string, args ...string) (output string, status int) {
	ledger := testenv.NewLedger(t)
	command := exec.Command(testenv.Binary(t), args...)
	command.Dir = testenv.Root(t)
	command.Env = append(os.Environ(), "ROCM_PATH="+testenv.FakeROCm(t), "FAKE_GPUS=8", "FAKE_LEDGER="+string(ledger), "NUM_ITERATIONS=2", "NUM_WARMUPS=1")
	command.Env = append(command.Env, strings.Fields(variables)...)
	text, _ := command.CombinedOutput()
	assert.Empty(t, ledger.Live(t), variables)
	return string(text), command.ProcessState.ExitCode()
}

func TestTheExampleFile(t *testing.T) {
	output, status := runBinary(t, "", "examples/example.cfg", "1M")
	assert.Zero(t, status, output)
	assert.Contains(t, output, "G0 -> G0:4 -> G1")

	output, status = runBinary(t, "FAKE_CORRUPT=1", "examples/example.cfg", "1M")
	assert.Equal(t, 1, status)
	assert.Regexp(t, `transfer 0 \(G0->G0->G1\): destination 0 \(G1\).* offset 524288`, output)

	for _, call := range []string{"hipMalloc:3", "hipHostMalloc", "hipModuleGetFunction:2", "hipStreamSynchronize:9", "hipMemcpyAsync"} {
		output, status = runBinary(t, "FAKE_FAIL="+call, "cmdline", "1M", "2 4 (C0->G0->G1) (G1->D1->G2)")
		assert.Equal(t, 1, status, call)
		assert.Contains(t, output, "failure injected", call)
	}
}

func TestEveryPathCopiesAndIsChecked(t *testing.T) {
	for _, c := range []struct{ variables, transfer, want string }{
		{"", "C0P7B0D0K0->G7->G6F5U4M3", "G7:4"},
		{"HSA_XNACK=1", "H0->G0->H0", "G0:4"},
		{"SHOW_ITERATIONS=1", "G0->G0.5->G1", " 5:0"},
		{"SHOW_ITERATIONS=1 FAKE_GPUS=2 XCC_PREF_TABLE=0,6,0,0", "G0->G0->G1", " 6:0"},
		{"SHOW_ITERATIONS=1 CU_MASK=3", "G0->G0->G1", "CUs: 0:03 1:03"},
		{"", "G0->D0->G1C0", "D0:"},
		{"USE_HSA_DMA=1 FAKE_FAIL=hipMemcpyAsync", "G0->D0->G1C0", "D0:"},
		{"FAKE_FAIL=hsa_amd_memory_async_copy", "G0->D0.9->G1", "D0.9"},
		{"", "G0->B0->G1G2", "B0:4"},
		{"FAKE_ARCH=gfx1250", "G0->T0->G1", "T0:4"},
		{"FAKE_ARCH=gfx1100 FAKE_GPUS=1", "G0->G0->G0", "G0:4"},
	} {
		line := "1 4 (" + c.transfer + ")"
		output, status := runBinary(t, c.variables, "cmdline", "256K", line)
		assert.Zero(t, status, output)
		assert.Contains(t, output, c.want)

		output, status = runBinary(t, c.variables+" FAKE_CORRUPT=1", "cmdline", "256K", line)
		assert.Equal(t, 1, status, output)
		assert.Contains(t, output, "data differs")
	}
}
