package preset

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	// quietTime passes before the bar appears, and logInterval between two lines of a log.
	quietTime   = time.Second
	logInterval = 10 * time.Second
	barWidth    = 30
)

// progress tells how far a preset has got. It writes only when called, which is between tests.
type progress struct {
	out      io.Writer
	terminal bool
	plan     plan

	tests int
	// estimated is what the plan allowed for the tests so far, and elapsed what they took.
	estimated, elapsed time.Duration
	logged             time.Duration
}

// advance counts a test, and now and then says so in a log.
func (p *progress) advance(estimated, elapsed time.Duration) {
	p.tests, p.estimated, p.elapsed = p.tests+1, p.estimated+estimated, elapsed
	if p.terminal || elapsed-p.logged < logInterval || !p.plan.open && p.tests >= p.plan.tests {
		return
	}
	p.logged = elapsed
	if p.plan.open {
		fmt.Fprintf(p.out, "Completed %d tests in %6.3fs.\n", p.tests, elapsed.Seconds())
		return
	}
	fmt.Fprintf(p.out, "Completed %d/%d tests in %6.3fs, estimated remaining time %6.3fs.\n",
		p.tests, p.plan.tests, elapsed.Seconds(), p.remaining().Seconds())
}

// remaining scales what the plan still holds by how the tests so far compared with it.
func (p *progress) remaining() time.Duration {
	return time.Duration(float64(max(0, p.plan.time-p.estimated)) * float64(p.elapsed) / float64(p.estimated))
}

// draw shows a bar on a terminal until it is erased. The bar goes on the line below the cursor,
// which stays where it is, because the text output may be in the middle of a row.
func (p *progress) draw() (erase func()) {
	const (
		down, up, save, restore = "\x1bD", "\x1bM", "\x1b7", "\x1b8"
		noWrap, wrap            = "\x1b[?7l", "\x1b[?7h"
		eraseBelow              = "\x1b[J"
	)
	if !p.terminal || p.elapsed < quietTime {
		return func() {}
	}
	// Down and up again scrolls if need be, which must not happen after the position is saved.
	fmt.Fprint(p.out, down+up+save+down+"\r"+noWrap+p.bar()+wrap+restore)
	return func() { fmt.Fprint(p.out, eraseBelow) }
}

func (p *progress) bar() string {
	if p.plan.open {
		return fmt.Sprintf("%d tests in %s", p.tests, formatDuration(p.elapsed))
	}
	filled := int(barWidth * float64(p.estimated) / float64(max(p.plan.time, p.estimated)))
	return fmt.Sprintf("[%-*s] %d/%d tests, %s left",
		barWidth, strings.Repeat("#", filled), p.tests, p.plan.tests, formatDuration(p.remaining()))
}

func formatDuration(d time.Duration) string { return max(time.Second, d.Round(time.Second)).String() }
