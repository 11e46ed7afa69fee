// Transferbench measures simultaneous transfers between CPUs, GPUs and NICs, on one host or across a cluster.
//
// This package alone touches the process: its arguments, environment, signals, standard streams and exit status.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"golang.org/x/term"

	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/collective"
)

// version is a variable so that a packager can set it with -ldflags -X.
var version = "0.1.0"

const (
	statusFailed = 1
	statusUnfit  = 2
	// statusSignal is added to the number of a signal, as a shell does.
	statusSignal = 128
)

func main() {
	config := session.Config{
		Env: os.LookupEnv, Out: new(standardOutput), Err: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd())),
		Version: version, Commit: commit(), Command: os.Args,
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		config.Keyboard = os.Stdin
	}
	a := &app{Config: config, environ: os.Environ()}
	os.Exit(a.run())
}

func commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%.7s", setting.Value)
			}
		}
	}
	return "unknown"
}

// app is one invocation. Commands find the environment and the standard streams in its Config.
type app struct {
	session.Config
	environ  []string
	rocmPath string
}

func (a *app) run() (status int) {
	root := a.rootCommand()
	root.SetArgs(shieldNumbers(a.Command[1:]))
	err := root.Execute()
	if _, quiet := errors.AsType[reported](err); err != nil && !quiet {
		report.Error(a.Out, err.Error())
	}
	return exitStatus(err)
}

// reported is an error that the user has already been told of. It only sets the exit status.
type reported struct{ error }

func (r reported) Unwrap() error { return r.error }

func exitStatus(err error) int {
	if others, ok := errors.AsType[relayed](err); ok {
		return others.status
	}
	if interrupt, ok := errors.AsType[collective.Interrupt](err); ok && interrupt.Signal != 0 {
		return statusSignal + int(interrupt.Signal)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, session.ErrUnfit):
		return statusUnfit
	}
	return statusFailed
}
