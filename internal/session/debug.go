package session

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"transferbench/internal/pattern"
)

// awaitDebugger returns once the kernel says that the process is being traced.
func awaitDebugger(ctx context.Context, log func(string)) error {
	log(fmt.Sprintf("TB_PAUSE: process %d is waiting for a debugger to attach", os.Getpid()))
	for ctx.Err() == nil {
		status, err := os.ReadFile("/proc/self/status")
		if err != nil || !bytes.Contains(status, []byte("\nTracerPid:\t0\n")) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return ctx.Err()
}

// remark says where variables cancel each other out, and shows the data that TB_DUMP_LINES asks for.
func (s *Session) remark() {
	options := &s.Options
	compressible := len(options.Data.FillCompress) > 0
	if compressible && len(options.Data.FillPattern) > 0 {
		s.Warn("FILL_PATTERN has no effect, because FILL_COMPRESS is set too")
	}
	if !options.SingleStream && options.GFX.BlockOrder != 0 {
		s.Warn("GFX_BLOCK_ORDER has no effect, because USE_SINGLE_STREAM=0 gives each transfer a launch of its own")
	}
	if s.interactive && s.Keyboard == nil && s.Group.Rank() == 0 {
		s.Warn("USE_INTERACTIVE will not wait for Enter, because standard input is not a terminal")
	}
	if compressible && s.dumpLines > 0 {
		s.printSampleLines()
	}
}

func (s *Session) printSampleLines() {
	const wordsPerLine = 16
	classes := []string{"random", "1B0", "2B0", "4B0", "32B0"}
	counts := make([]int, len(classes))
	data := pattern.New(&s.Options.Data, 0, 0).Source(0)
	for line := range uint64(s.dumpLines) {
		class := data.LineClass(line)
		counts[class]++
		fmt.Fprintf(s.Out, "Line %4d %-6s:", line, classes[class])
		for word := range uint64(wordsPerLine) {
			fmt.Fprintf(s.Out, " %08X", data.Word(line*wordsPerLine+word))
		}
		fmt.Fprintln(s.Out)
	}
	for class, name := range classes {
		fmt.Fprintf(s.Out, "%-6s: %d of %d lines\n", name, counts[class], s.dumpLines)
	}
}
