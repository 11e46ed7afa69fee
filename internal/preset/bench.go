package preset

import (
	"fmt"
	"io"
	"time"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Bench is what a Program measures and prints through.
type Bench struct {
	Cluster topology.Cluster
	// Ranks are those that the program is about: all of them, or one for a program that knows one host.
	Ranks      []int
	Options    transfer.Options
	Display    report.Display
	Bytes      int64
	BytesGiven bool
	Out        io.Writer

	// keepGoing makes a transfer that fails, or that cannot run at all, a mark in a table. The run still fails in the end.
	// tolerant does so only for one that fails.
	keepGoing, tolerant bool
	// writesFiles is set on rank 0, when the tests really run.
	writesFiles bool
	// elapsed is the time from the start to the end of the last test, by rank 0's clock.
	elapsed time.Duration

	run func(coordinator.Test) (*transfer.Result, error)
	// impossible is why the last transfer that can refused cannot run.
	impossible error
	// warnings and failures wait for the end, or for an interlude, at which they break no table.
	warnings, failures []string
	interlude          func()
	records            []record.Record
}

// Measure runs transfers at the same time, as one test.
func (b *Bench) Measure(transfers ...transfer.Transfer) (*transfer.Result, error) {
	return b.MeasureWith(b.Options, transfers...)
}

// MeasureWith is Measure with options of the test's own.
func (b *Bench) MeasureWith(options transfer.Options, transfers ...transfer.Transfer) (*transfer.Result, error) {
	return b.run(coordinator.Test{Transfers: transfers, Options: options})
}

// measureOnce is Measure for a preset of one test, whose table it prints if the details are wanted.
func (b *Bench) measureOnce(transfers []transfer.Transfer, details bool) (*transfer.Result, error) {
	result, err := b.Measure(transfers...)
	if err == nil && details {
		b.printTest(1, result)
		b.Printf("\n")
	}
	return result, err
}

// bandwidth measures one transfer alone.
func (b *Bench) bandwidth(t transfer.Transfer) (figure, error) {
	result, err := b.Measure(t)
	if err != nil {
		return figure{}, err
	}
	return bandwidthOf(&result.Transfers[0]), nil
}

// can reports whether the hardware allows a transfer. If the program then measures nothing, it is refused for that reason.
func (b *Bench) can(options *transfer.Options, t transfer.Transfer) bool {
	err := transfer.CheckTransfer(&t, options, b.Cluster)
	if err != nil {
		b.impossible = fmt.Errorf("(%s): %w", t.Format(b.ranked()), err)
	}
	return err == nil
}

// Printf adds to the text output.
func (b *Bench) Printf(format string, args ...any) { fmt.Fprintf(b.Out, format, args...) }

func (b *Bench) printTable(grid *report.Grid) { grid.Write(b.Out, b.Display) }

// printTest prints the table that a line of a configuration file would get.
func (b *Bench) printTest(number int, result *transfer.Result) {
	if b.Out != io.Discard {
		report.Result{Number: number, Result: result, Cluster: b.Cluster, Options: &b.Options}.Write(b.Out, b.Display)
	}
}

// Warn adds a warning, which is shown once, after the tables.
func (b *Bench) Warn(format string, args ...any) {
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}

// Record adds a finding or a summary to the result files.
func (b *Bench) Record(r record.Record) { b.records = append(b.records, r) }

func (b *Bench) summarize(figures ...record.Figure) { b.Record(record.Summary{Figures: figures}) }

// ranked reports whether places are written with their ranks.
func (b *Bench) ranked() bool { return len(b.Cluster) > 1 }

// rank and host are those of a program that knows one host, and else the first.
func (b *Bench) rank() int            { return b.Ranks[0] }
func (b *Bench) host() *topology.Host { return &b.Cluster[b.rank()] }

// hostPath names that host in a summary.
func (b *Bench) hostPath() string { return rankPath(b.rank()) }

func rankPath(rank int) string { return fmt.Sprintf("R%d", rank) }

// memory is a place on that host.
func (b *Bench) memory(kind transfer.MemoryKind, index int) transfer.Memory {
	return transfer.Memory{Kind: kind, Index: index, Rank: b.rank()}
}
