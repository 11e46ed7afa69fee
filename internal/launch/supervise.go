package launch

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

const (
	pulseInterval = 500 * time.Millisecond
	// killDelay is how long a rank has to stop in good order after a hang-up.
	killDelay = 3 * time.Second
	// signalStatus is added to the number of a signal in an exit status.
	signalStatus = 128
	// startedLine tells the launcher, on standard error, that ssh has got through.
	startedLine = "transferbench: supervising"
)

// order is the first thing that the launcher sends. Signals for the rank follow, of which 0 is only a pulse.
type order struct {
	Env, Args []string
	Dir       string
	// Timeout bounds the launcher's silence.
	Timeout time.Duration
}

// Supervise runs the rank that the launcher orders on stdin, and returns its exit status.
func Supervise(ctx context.Context, program string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	orders := gob.NewDecoder(stdin)
	var o order
	if err := orders.Decode(&o); err != nil {
		return 0, fmt.Errorf("%s is only for the launch command: reading its order: %w", SuperviseCommand, err)
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	rank := exec.CommandContext(ctx, program, o.Args...)
	if info, err := os.Stat(o.Dir); err == nil && info.IsDir() {
		rank.Dir = o.Dir
	}
	rank.Env, rank.Stdout, rank.Stderr = append(rank.Environ(), o.Env...), stdout, stderr
	rank.Cancel = func() error { return rank.Process.Signal(syscall.SIGHUP) }
	rank.WaitDelay = killDelay
	// The rank dies with the thread that started it, even if the supervisor is killed.
	rank.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	fmt.Fprintln(stderr, startedLine)
	if err := rank.Start(); err != nil {
		return 0, err
	}
	go obey(orders, rank.Process, o.Timeout, hangUp)
	if err := rank.Wait(); rank.ProcessState == nil {
		return 0, err
	}
	return exitStatus(rank.ProcessState), nil
}

// obey passes signals on until the launcher hangs up or falls silent.
func obey(orders *gob.Decoder, rank *os.Process, timeout time.Duration, hangUp func()) {
	defer hangUp()
	silence := time.AfterFunc(timeout+2*pulseInterval, hangUp)
	defer silence.Stop()
	for {
		var signal syscall.Signal
		if orders.Decode(&signal) != nil || rank.Signal(signal) != nil {
			return
		}
		silence.Reset(timeout + 2*pulseInterval)
	}
}

// exitStatus is what a shell would give.
func exitStatus(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return signalStatus + int(status.Signal())
	}
	return state.ExitCode()
}
