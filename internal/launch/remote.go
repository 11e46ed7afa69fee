package launch

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// sshFailed is the status with which ssh reports its own errors.
const sshFailed = 255

// outcome is how one rank's ssh ended.
type outcome struct {
	rank   int
	status int
	// err is set if the rank never ran, or its fate is unknown.
	err error
}

// remote is one rank, seen from the launcher.
type remote struct {
	plan plan
	rank int
	// stdout takes rank 0's standard output, and say every other line.
	stdout io.Writer
	say    func(text string)
	// turns limits the logins in progress at the rank's host.
	turns chan struct{}
}

// run passes on the signal that ends ctx, and hangs up when job ends.
func (r remote) run(ctx, job context.Context) outcome {
	select {
	case r.turns <- struct{}{}:
	case <-job.Done():
		return outcome{rank: r.rank, err: errors.New("was not started")}
	}
	passTurn := sync.OnceFunc(func() { <-r.turns })
	defer passTurn()

	line := r.plan.sshLine(r.rank)
	ssh := exec.CommandContext(job, line[0], line[1:]...)
	orders, err := ssh.StdinPipe()
	if err != nil {
		return outcome{rank: r.rank, err: err}
	}
	started := false
	messages := eachLine(func(text string) {
		if strings.HasSuffix(text, startedLine) {
			started = true
			passTurn()
		} else {
			r.say(text)
		}
	})
	ssh.Stdout, ssh.Stderr = messages, messages
	if r.rank == 0 {
		ssh.Stdout = r.stdout
	}
	// In a process group of its own, ssh outlives Ctrl-C and so can bring back what was measured.
	ssh.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	ssh.Cancel, ssh.WaitDelay = orders.Close, killDelay+time.Second
	if err = ssh.Start(); err == nil {
		go command(ctx, orders, r.plan.order(r.rank))
		err = ssh.Wait()
	}
	messages.Close()
	if ssh.ProcessState == nil {
		return outcome{rank: r.rank, err: err}
	}
	return r.judge(exitStatus(ssh.ProcessState), started)
}

func (r remote) judge(status int, started bool) outcome {
	o := outcome{rank: r.rank, status: status}
	switch {
	case !started && status == sshFailed:
		o.err = errors.New("could not be reached by ssh")
	case !started:
		o.err = fmt.Errorf("could not start %s (status %d)", r.plan.Program, status)
	case status == sshFailed:
		o.err = errors.New("lost its ssh connection")
	}
	return o
}

// command sends the order and then pulses, until the pipe closes.
func command(ctx context.Context, pipe io.Writer, o order) {
	encoder := gob.NewEncoder(pipe)
	interrupted := ctx.Done()
	for err := encoder.Encode(o); err == nil; {
		var signal syscall.Signal
		select {
		case <-time.After(pulseInterval):
		case <-interrupted:
			if signal, interrupted = signalOf(ctx), nil; signal == syscall.SIGPIPE {
				signal = syscall.SIGHUP // a rank heeds SIGPIPE only from its own output
			}
		}
		err = encoder.Encode(signal)
	}
}

// lineWriter hands on whole lines, so that those of different ranks do not mix.
type lineWriter struct {
	*io.PipeWriter
	done chan struct{}
}

func eachLine(take func(text string)) lineWriter {
	reader, writer := io.Pipe()
	w := lineWriter{writer, make(chan struct{})}
	go func() {
		defer close(w.done)
		lines := bufio.NewReader(reader)
		for {
			line, _, err := lines.ReadLine() // an overlong line comes in pieces
			if err != nil {
				return
			}
			take(string(line))
		}
	}()
	return w
}

// Close returns once the last line has been taken.
func (w lineWriter) Close() {
	w.PipeWriter.Close()
	<-w.done
}
