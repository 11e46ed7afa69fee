package preset

import (
	"fmt"
	"io"
	"slices"
	"time"

	"transferbench/internal/record"
	"transferbench/internal/report"
	"transferbench/internal/session"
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
	// messages wait for a moment when they do not break a table.
	warnings, errors []string
	interlude        func()
	records          []record.Record
}

// Measure runs transfers at the same time, as one test.
func (b *Bench) Measure(transfers ...transfer.Transfer) (*transfer.Result, error) {
	return b.MeasureWith(b.Options, transfers...)
}

// MeasureWith is Measure with options of the test's own.
func (b *Bench) MeasureWith(options transfer.Options, transfers ...transfer.Transfer) (*transfer.Result, error) {
	return b.run(coordinator.Test{Transfers: transfers, Options: options})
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

func (b *Bench) describeRank(rank int) string {
	if b.ranked() {
		return fmt.Sprintf("rank %d (%s)", rank, b.Cluster[rank].Name)
	}
	return "this host"
}

// alike returns how many of something each rank has, and refuses ranks that differ.
func (b *Bench) alike(what string, count func(*topology.Host) int, advice string) (int, error) {
	n := count(b.host())
	for _, rank := range b.Ranks {
		if other := count(&b.Cluster[rank]); other != n {
			return 0, session.Unfit("every rank must have as many %s, but %s has %d and %s has %d; %s",
				what, b.describeRank(b.rank()), n, b.describeRank(rank), other, advice)
		}
	}
	return n, nil
}

// gpus returns how many GPUs of each rank to use, and refuses a machine with fewer than least.
func (b *Bench) gpus(count *hostInt, least int) (int, error) {
	if err := b.needGPUs(least); err != nil {
		return 0, err
	}
	if count.given && count.value < least {
		return 0, fmt.Errorf("%s=%d: this preset needs at least %d", count.name, count.value, least)
	}
	return b.devices(count, "GPUs")
}

func (b *Bench) needGPUs(least int) error {
	for _, rank := range b.Ranks {
		if have := len(b.Cluster[rank].GPUs); have < least {
			return session.Unfit("this preset needs at least %d GPU(s), and %s has %d", least, b.describeRank(rank), have)
		}
	}
	return nil
}

// devices returns the number that a variable gives if every rank has as many, or else all that they have.
func (b *Bench) devices(count *hostInt, what string) (int, error) {
	if !count.given {
		return b.alike(what, count.fallback, "set "+count.name+" to use fewer")
	}
	for _, rank := range b.Ranks {
		if have := count.fallback(&b.Cluster[rank]); have < count.value {
			return 0, fmt.Errorf("%s=%d: %s has %d %s", count.name, count.value, b.describeRank(rank), have, what)
		}
	}
	return count.value, nil
}

// checkGPU holds a variable that names a GPU to the number in use.
func checkGPU(name string, index, gpus int) error {
	if index >= gpus {
		return fmt.Errorf("%s=%d: the last GPU is %d", name, index, gpus-1)
	}
	return nil
}

// memoryless reports whether a place is on a NUMA node that the process may not allocate from.
func (b *Bench) memoryless(m transfer.Memory) bool {
	return !m.Kind.IndexedByGPU() && b.Cluster[m.Rank].Nodes[m.Index].MemoryBytes == 0
}

// pods lists the ranks of each pod, in order, and the ranks that are in none.
func (b *Bench) pods() (pods [][]int, outside []int) {
	for _, rank := range b.Ranks {
		switch i := slices.IndexFunc(pods, func(pod []int) bool { return b.Cluster.SamePod(pod[0], rank) }); {
		case b.Cluster[rank].Pod == topology.Unknown:
			outside = append(outside, rank)
		case i < 0:
			pods = append(pods, []int{rank})
		default:
			pods[i] = append(pods[i], rank)
		}
	}
	return pods, outside
}

const podAdvice = "TB_FORCE_SINGLE_POD=1 declares all ranks one pod"

func (b *Bench) needOnePod() error {
	switch pods, outside := b.pods(); {
	case len(outside) > 0:
		return session.Unfit("this preset needs all ranks in one pod, and %s is in none; %s", b.describeRank(outside[0]), podAdvice)
	case len(pods) > 1:
		return session.Unfit("this preset needs all ranks in one pod, and they are in %d; %s", len(pods), podAdvice)
	}
	return nil
}
