package preset

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"transferbench/pkg/transfer"
)

func TestProgressInALog(t *testing.T) {
	var log strings.Builder
	// The last test is planned to take as long as all the others, and each takes twice its plan.
	p := progress{out: &log, plan: plan{tests: 7, time: 24 * time.Second}}
	for test := range time.Duration(6) {
		p.draw()()
		p.advance(2*time.Second, (test+1)*4*time.Second)
	}
	p.advance(12*time.Second, 48*time.Second)
	assert.Equal(t, "Completed 3/7 tests in 12.000s, estimated remaining time 36.000s.\n"+
		"Completed 6/7 tests in 24.000s, estimated remaining time 24.000s.\n", log.String())

	log.Reset()
	p = progress{out: &log, plan: plan{tests: 1, open: true}}
	p.advance(time.Second, time.Minute)
	assert.Equal(t, "Completed 1 tests in 60.000s.\n", log.String())
}

func TestProgressOnATerminal(t *testing.T) {
	var screen strings.Builder
	p := progress{out: &screen, terminal: true, plan: plan{tests: 6, time: 6 * time.Second}}
	p.advance(time.Second, quietTime/2)
	p.draw()()
	assert.Empty(t, screen.String(), "a short run shows nothing")

	p.advance(time.Second, time.Minute)
	erase := p.draw()
	assert.Contains(t, screen.String(), "[##########                    ] 2/6 tests, 2m0s left")
	erase()
	assert.True(t, strings.HasSuffix(screen.String(), "\x1b8\x1b[J"), "the cursor is put back, and what is below it erased")
	assert.NotContains(t, screen.String(), "\n")
}

func TestEstimates(t *testing.T) {
	const machine = "nodes=1 gpus=2"
	estimate := func(line string) time.Duration {
		_, tests := observe(t, machine, line)
		return estimateTime(&tests[0], newCluster(t, machine)).Round(100 * time.Millisecond)
	}
	// 5e9 bytes cross a link in 0.1 s: 3 warm-ups, 10 iterations, a fill and a check.
	assert.Equal(t, 1500*time.Millisecond, estimate("a2a 5000000000"))
	assert.Equal(t, 3000*time.Millisecond, estimate("NUM_SUB_EXEC=1 a2a 5000000000"))
	assert.Equal(t, 60500*time.Millisecond, estimate("NUM_ITERATIONS=-60 a2a 5000000000"))

	_, tests := observe(t, machine, "A2A_MODE=3:2 a2a 1K")
	assert.Equal(t, footprint{gpu: 5 << 10}, estimateMemory(&tests[0]))
	tests[0].Transfers[0].Sources[0].Kind = transfer.HostPinned
	assert.Equal(t, footprint{gpu: 5 << 10, host: 1 << 10}, estimateMemory(&tests[0]))
}
