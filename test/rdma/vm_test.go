// Package rdma tests the real binary on the real libibverbs, in a virtual machine with two Soft-RoCE devices and two NUMA nodes.
//
// The test builds what it needs, boots the machine once, and runs itself inside. -run picks subtests as usual.
package rdma

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/testenv"
)

var (
	built    = flag.String("built", "", "inside the machine, the folder of what was built for it")
	fakeROCm = flag.String("fake-rocm", "", "inside the machine, the root of the fake ROCm")
)

func TestSoftRoCE(t *testing.T) {
	if *built == "" {
		boot(t)
		return
	}
	t.Run("Endpoints", testEndpoints)
	t.Run("Data", testData)
	t.Run("UnlikePorts", testUnlikePorts)
	t.Run("GPUMemory", testGPUMemory)
	t.Run("Presets", testPresets)
	t.Run("Placement", testPlacement)
	t.Run("Cpuset", testCpuset)
	t.Run("SetUpFaults", testSetUpFaults)
	t.Run("KeepGoing", testKeepGoing)
	t.Run("NoCompletion", testNoCompletion)
	t.Run("LinkDown", testLinkDown) // Last, because the link forgets its neighbours.
}

func boot(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the machine runs the host's programs, and is x86-64")
	}
	testenv.NeedProgram(t, "qemu-system-x86_64")
	root, dir := testenv.Root(t), t.TempDir()
	testenv.Run(t, exec.Command("cc", "-shared", "-fPIC", "-o", filepath.Join(dir, "spoil.so"), "testdata/spoil.c"))
	testenv.Run(t, exec.Command("go", "test", "-c", "-o", filepath.Join(dir, "nic.test"), "transferbench/pkg/nic"))
	// A copy, because another package's tests may rebuild the binary while the machine has it mapped.
	testenv.Run(t, exec.Command("cp", testenv.Binary(t), filepath.Join(dir, "transferbench")))
	self, err := os.Executable()
	require.NoError(t, err)
	machine := exec.Command(filepath.Join(root, "scripts", "rdma-vm"),
		"env", "CI=true", "TRANSFERBENCH="+filepath.Join(dir, "transferbench"),
		self, "-test.v", "-test.run="+flag.Lookup("test.run").Value.String(), "-built="+dir, "-fake-rocm="+testenv.FakeROCm(t))
	t.Log("\n" + testenv.Run(t, machine))
}

// job runs two ranks for one iteration, as emulation is slow.
func job(launcher testenv.Launcher, args ...string) testenv.Job {
	return testenv.Job{Launcher: launcher, Ranks: 2, Args: args, Env: []string{"NUM_WARMUPS=0", "NUM_ITERATIONS=1", "HIDE_ENV=1"}}
}

// started is a job that is writing a result file.
type started struct {
	*testenv.Running
	file string
}

func start(t *testing.T, j testenv.Job, env ...string) started {
	t.Helper()
	file := filepath.Join(t.TempDir(), "result.json")
	j.Env = append(append(j.Env, env...), "TB_JSON="+file)
	return started{j.Start(t), file}
}

// result waits for every process to end with the status.
func (s started) result(t *testing.T, status int) *record.Result {
	t.Helper()
	for _, got := range s.Statuses() {
		require.Equal(t, status, got, s.Output())
	}
	require.Empty(t, s.Alive())
	result, err := record.ReadFile(s.file)
	require.NoError(t, err)
	require.NotNil(t, result.End, s.Output())
	return result
}

// change runs a command now, and another to undo it when the test ends.
func change(t *testing.T, do, undo string) {
	t.Helper()
	run := func(script string) { testenv.Run(t, exec.Command("sh", "-ec", script)) }
	run(do)
	t.Cleanup(func() { run(undo) })
}

func configFile(t *testing.T, lines ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tests.cfg")
	require.NoError(t, os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	return file
}
