package testenv

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds every wait of a test for another process. It allows for a loaded machine.
const Patience = 90 * time.Second

// Process is a running command. If it outlasts Patience or its test, it is killed.
type Process struct {
	tb      testing.TB
	command *exec.Cmd
	exited  chan struct{}

	mu     sync.Mutex
	output strings.Builder
}

// Start runs a command line with more variables in its environment.
// Each option may change the command before it starts.
func Start(tb testing.TB, env, line []string, options ...func(*exec.Cmd)) *Process {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	p := &Process{tb: tb, command: exec.CommandContext(ctx, line[0], line[1:]...), exited: make(chan struct{})}
	p.command.Env = append(os.Environ(), env...)
	p.command.Stdout, p.command.Stderr = (*collector)(p), (*collector)(p)
	p.command.WaitDelay = time.Second
	for _, option := range options {
		option(p.command)
	}
	tb.Cleanup(cancel)
	require.NoError(tb, p.command.Start())
	go func() {
		defer close(p.exited)
		_ = p.command.Wait() // Status tells
	}()
	tb.Cleanup(func() {
		cancel()
		<-p.exited
	})
	return p
}

type collector Process

func (c *collector) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.Write(data)
}

// Output is what the process has written so far, to standard output and standard error.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await waits until the output contains a text.
func (p *Process) Await(text string) {
	p.tb.Helper()
	Until(p.tb, func() bool { return p.Exited() || strings.Contains(p.Output(), text) })
	require.Contains(p.tb, p.Output(), text)
}

// Signal sends the process a signal.
func (p *Process) Signal(signal syscall.Signal) {
	p.tb.Helper()
	require.NoError(p.tb, p.command.Process.Signal(signal), p.Output())
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Status waits for the exit status, which is minus the signal if one killed the process.
func (p *Process) Status() int {
	<-p.exited
	if status := p.command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return -int(status.Signal())
	}
	return p.command.ProcessState.ExitCode()
}

// Until waits for a condition.
func Until(tb testing.TB, condition func() bool) {
	tb.Helper()
	for start := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		require.Less(tb, time.Since(start), Patience, "the condition never came true")
	}
}

// AwaitBusy waits until a process has used another tenth of a second of processor time.
func AwaitBusy(tb testing.TB, pid int) {
	tb.Helper()
	ticks := func() int {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		require.NoError(tb, err)
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')'):]))
		user, _ := strconv.Atoi(fields[12])
		system, _ := strconv.Atoi(fields[13])
		return user + system
	}
	start := ticks()
	Until(tb, func() bool { return ticks() >= start+10 })
}
