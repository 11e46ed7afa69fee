package testenv

import (
	"os"
	"os/signal"
	"syscall"
)

// Under nohup, or in the background of a script, the tests ignore some signals, and so would every process that they start.
// One that they handle and drop is ignored all the same, but is not passed on like that.
func init() {
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
}
