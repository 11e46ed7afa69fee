package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"transferbench/internal/testenv"
)

// TestScripts runs the built binary through testdata/script. `env ROCM_PATH=$FAKE_ROCM` gives a script GPUs.
func TestScripts(t *testing.T) {
	binary, fakeROCm, root := testenv.Binary(t), testenv.FakeROCm(t), testenv.Root(t)
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("FAKE_ROCM", fakeROCm)
			env.Setenv("EXAMPLES", filepath.Join(root, "examples"))
			// The scripts count on a machine whose only GPUs are fake.
			env.Setenv("CUDA_VISIBLE_DEVICES", "")
			env.Setenv("HIP_VISIBLE_DEVICES", "-1")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is `exits STATUS PROGRAM ARGS...`.
func exits(script *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := script.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	script.Check(err)
	if strconv.Itoa(status) != args[0] {
		script.Fatalf("exit status %d, want %s", status, args[0])
	}
}
