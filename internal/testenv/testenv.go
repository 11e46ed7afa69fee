// Package testenv gives tests what they need from the machine: the built binary, programs and environments.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Root is the top of the source tree.
func Root(tb testing.TB) string {
	tb.Helper()
	_, file, _, ok := runtime.Caller(0)
	require.True(tb, ok)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

var binary struct {
	once sync.Once
	path string
}

// Binary returns the path of transferbench, built from the source as it stands.
// TRANSFERBENCH names a prebuilt one instead, for a machine without Go.
func Binary(tb testing.TB) string {
	tb.Helper()
	binary.once.Do(func() {
		if prebuilt := os.Getenv("TRANSFERBENCH"); prebuilt != "" {
			binary.path = prebuilt
			return
		}
		Make(tb, "build")
		binary.path = filepath.Join(Root(tb), "bin", "transferbench")
	})
	require.NotEmpty(tb, binary.path, "transferbench did not build")
	return binary.path
}

// Make builds a target of the Makefile. The test binaries of several packages take turns.
func Make(tb testing.TB, target string) (output string) {
	tb.Helper()
	defer lock(tb, filepath.Join(Root(tb), "build", "make.lock"))()
	return Run(tb, exec.Command("make", "-C", Root(tb), target))
}

// Run runs a command that has to succeed, and returns its output.
func Run(tb testing.TB, command *exec.Cmd) string {
	tb.Helper()
	output, err := command.CombinedOutput()
	require.NoError(tb, err, "%v\n%s", command.Args, output)
	return string(output)
}

// Unavailable skips a test for want of something. CI has everything, so there it fails the test.
func Unavailable(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}

// NeedRoot lets only root go on.
func NeedRoot(tb testing.TB) {
	tb.Helper()
	if os.Geteuid() != 0 {
		Unavailable(tb, "needs root")
	}
}

// NeedProgram returns the path of a program that the test cannot do without.
func NeedProgram(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Unavailable(tb, "needs "+name)
	}
	return path
}

// CacheDir returns a folder in the user's cache. The first test to want it makes its content with fill.
func CacheDir(tb testing.TB, name string, fill func(dir string)) string {
	tb.Helper()
	cache, err := os.UserCacheDir()
	require.NoError(tb, err)
	dir := filepath.Join(cache, "transferbench-tests", name)
	defer lock(tb, dir+".lock")()
	if _, err := os.Stat(dir + ".done"); err != nil {
		require.NoError(tb, os.RemoveAll(dir))
		require.NoError(tb, os.MkdirAll(dir, 0o755))
		fill(dir)
		require.NoError(tb, os.WriteFile(dir+".done", nil, 0o644))
	}
	return dir
}

// Conda returns the prefix of an environment with those conda-forge packages.
func Conda(tb testing.TB, name string, packages ...string) string {
	tb.Helper()
	micromamba := NeedProgram(tb, "micromamba")
	return filepath.Join(CacheDir(tb, name, func(dir string) {
		create := []string{"create", "--quiet", "--yes", "--prefix", filepath.Join(dir, "env"), "--channel", "conda-forge"}
		Run(tb, exec.Command(micromamba, append(create, packages...)...))
	}), "env")
}

func lock(tb testing.TB, path string) (unlock func()) {
	tb.Helper()
	require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	require.NoError(tb, err)
	require.NoError(tb, unix.Flock(int(file.Fd()), unix.LOCK_EX))
	return func() { require.NoError(tb, file.Close()) }
}
