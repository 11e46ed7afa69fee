package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"transferbench/internal/testenv"
)

func copyArgs(resultFile string) []string {
	return []string{"cmdline", "64K", "1 1 (C0->C0->C0)", "--json", resultFile}
}

func lastRecord(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return lines[len(lines)-1]
}

// interruptRank signals one of two ranks of an endless run, once rank 0 has printed a text, and returns all output.
func interruptRank(t *testing.T, rank int, signal syscall.Signal, endless, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "result.json")
	run := testenv.Job{Ranks: 2, Args: copyArgs(path), Env: []string{endless}}.Start(t)
	run.Processes[0].Await(text)
	run.Signal(rank, signal)

	status := statusSignal + int(signal)
	assert.Equal(t, []int{status, status}, run.Statuses())
	assert.Regexp(t, fmt.Sprintf(`\n\[ERROR\] rank %d .*interrupted by %s`, rank, unix.SignalName(signal)), run.Output())
	assert.Contains(t, lastRecord(t, path), `"status":"interrupted"`)
	return run.Output()
}

func TestASignalOnOneRankStopsAll(t *testing.T) {
	t.Parallel()
	interruptRank(t, 0, syscall.SIGINT, "NUM_SUBITERATIONS=0", "[Common]")
	interruptRank(t, 1, syscall.SIGHUP, "NUM_ITERATIONS=0", "[Common]")
}

func TestAnInterruptedRunPrintsWhatItMeasured(t *testing.T) {
	t.Parallel()
	output := interruptRank(t, 1, syscall.SIGTERM, "NUM_SUBITERATIONS=0", "[INFO] Test 1 has run")
	assert.Regexp(t, `(?s)\nTest 1:\n.*Executor: Rank 1 CPU 00 .*# Iters Run: [1-9]`, output)
}

func TestAClosedPipeStopsAnEndlessRun(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "result.json")
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	p := testenv.Start(t, []string{"NUM_ITERATIONS=0"}, append([]string{testenv.Binary(t)}, copyArgs(path)...),
		func(command *exec.Cmd) { command.Stdout = writer })
	require.NoError(t, writer.Close())
	// The empty line ends the settings block, which is the last thing that the run writes.
	for lines := bufio.NewScanner(reader); lines.Scan() && lines.Text() != ""; {
	}
	require.NoError(t, reader.Close())
	assert.Equal(t, statusSignal+int(syscall.SIGPIPE), p.Status())
	assert.Contains(t, lastRecord(t, path), `"status":"interrupted"`)
}

func TestASecondSignalEndsAProcessThatCannotStop(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	// Nobody reads the pipe, and the sample lines are more than it holds.
	p := testenv.Start(t, []string{"FILL_COMPRESS=100", "TB_DUMP_LINES=100K"}, append([]string{testenv.Binary(t)}, copyArgs(os.DevNull)...),
		func(command *exec.Cmd) { command.Stdout = writer })
	require.NoError(t, writer.Close())
	testenv.Until(t, func() bool {
		waiting, err := unix.IoctlGetInt(int(reader.Fd()), unix.TIOCINQ)
		return err == nil && waiting > 4096
	})
	p.Signal(syscall.SIGTERM)
	time.Sleep(10 * echoWindow)
	require.False(t, p.Exited())
	p.Signal(syscall.SIGINT)
	assert.Equal(t, statusSignal+int(syscall.SIGINT), p.Status())
}

// terminal returns both ends of a pseudo-terminal.
func terminal(t *testing.T) (keyboard, device *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	index, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	device, err = os.OpenFile(fmt.Sprint("/dev/pts/", index), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, device.Close())
		assert.NoError(t, keyboard.Close())
	})
	return keyboard, device
}

func TestEachPromptTakesAWholeLineAndCanBeInterrupted(t *testing.T) {
	t.Parallel()
	keyboard, device := terminal(t)
	p := testenv.Start(t, []string{"USE_INTERACTIVE=1", "TB_TIMEOUT=1"}, append([]string{testenv.Binary(t)}, copyArgs(os.DevNull)...),
		func(command *exec.Cmd) { command.Stdin = device })
	p.Await("Hit <Enter> to continue: ")
	_, err := keyboard.WriteString("go on\n")
	require.NoError(t, err)
	p.Await("Hit <Enter> to run validation: ")
	time.Sleep(1500 * time.Millisecond) // longer than TB_TIMEOUT
	require.False(t, p.Exited(), p.Output())
	p.Signal(syscall.SIGINT)
	assert.Equal(t, statusSignal+int(syscall.SIGINT), p.Status())
	assert.Contains(t, p.Output(), "\n[ERROR] interrupted by SIGINT")
	assert.NotContains(t, p.Output(), "GB/s", "the data was never validated")
}

func TestNohupIsRespected(t *testing.T) {
	t.Parallel()
	p := testenv.Start(t, []string{"NUM_ITERATIONS=-1"}, append([]string{"nohup", testenv.Binary(t)}, copyArgs(os.DevNull)...))
	p.Await("[Common]")
	p.Signal(syscall.SIGHUP)
	assert.Zero(t, p.Status(), p.Output())
}
