package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/internal/testenv"
)

func TestDoctor(t *testing.T) {
	fake := testenv.FakeROCm(t)
	for _, c := range []struct {
		variable string
		status   int
		want     []string
	}{
		{"FAKE_GPUS=8", 0, []string{
			`ok +ROCm +` + fake + ` \(from ROCM_PATH\)`, `ok +HIP +` + fake + `/lib/libamdhip64.so.7`, `ok +GPUs +8 x Fake GPU \(gfx942\)`,
			`missing +bulk copies +the T executor: needs gfx1250`, `ok +pod `, `ok +embedded targets +gfx1030 .*gfx1151 .*gfx950 sm_70 sm_90`,
		}},
		{"FAKE_HIP_VERSION=60400000", 0, []string{`missing +memory K .*needs ROCm 7`, `missing +pod +GPU 0 has no fabric handles`}},
		{"FAKE_GPUS=0", 0, []string{`missing +GPUs +no GPU: hipGetDeviceCount`, ` /dev/kfd `}},
		{"FAKE_ARCH=gfx1103", 1, []string{"FAULT +kernels .*`make kernels GPU_TARGETS=gfx1103`"}},
		{"FAKE_HANG=hsa_init", 1, []string{`FAULT +GPUs +hsa_init: abandoned`, `\nNetwork\n`}},
		{"ROCM_PATH=" + filepath.Join(fake, "typo"), 1, []string{`FAULT +ROCm .*typo", from ROCM_PATH, does not exist`}},
	} {
		command := exec.Command(testenv.Binary(t), "doctor")
		command.Env = append(os.Environ(), "ROCM_PATH="+fake, "TB_TIMEOUT=3", c.variable)
		output, _ := command.CombinedOutput()
		assert.Equal(t, c.status, command.ProcessState.ExitCode(), c.variable)
		for _, want := range c.want {
			assert.Regexp(t, want, string(output), c.variable)
		}
	}
}
