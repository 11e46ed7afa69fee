package report

import (
	"fmt"
	"io"
	"strings"

	"transferbench/pkg/transfer"
)

// Error prints a failure. Parsers know it by its tag, so each of its lines has one.
func Error(w io.Writer, text string) { tagged(w, "[ERROR]", text) }

// Warning prints a doubt.
func Warning(w io.Writer, text string) { tagged(w, "[WARN]", text) }

// Info prints progress.
func Info(w io.Writer, text string) { tagged(w, "[INFO]", text) }

func tagged(w io.Writer, tag, text string) {
	fmt.Fprintln(w, tag, strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+tag+" "))
}

// Interim prints how a long test is going.
func Interim(w io.Writer, number int, result *transfer.Result) {
	text := fmt.Sprintf("Test %d has run %d iteration(s)", number, result.Iterations)
	if gbps := result.Aggregate.GBps(); gbps > 0 {
		text += fmt.Sprintf(" at %.3f GB/s", gbps)
	}
	Info(w, text)
}
