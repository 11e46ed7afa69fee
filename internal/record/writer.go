package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"transferbench/pkg/transfer"
)

// Sink receives the records of a run, in order.
type Sink func(Record) error

// Lines returns a sink that writes each record as one line, in one write, so that a killed run keeps what it finished.
func Lines(w io.Writer) Sink {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	return func(r Record) error {
		line.Reset()
		line.WriteString(`{"type":"` + r.Type() + `"`)
		brace := line.Len()
		if err := encoder.Encode(r); err != nil {
			return fmt.Errorf("encode a %s record: %w", r.Type(), err)
		}
		line.Bytes()[brace] = ',' // the record's fields continue the object
		_, err := w.Write(line.Bytes())
		return err
	}
}

// Writer gives the measurements of one run their keys and passes them on. Without sinks it costs nothing.
type Writer struct {
	sinks   []Sink
	options transfer.Options
	repeats repeats
}

// NewWriter returns a writer that feeds the sinks.
func NewWriter(sinks ...Sink) *Writer { return &Writer{sinks: sinks, repeats: repeats{}} }

// Run opens the result. The options are those that its settings describe.
func (w *Writer) Run(run Run, options *transfer.Options) error {
	run.Schema, w.options = Schema, *options
	return w.Write(run)
}

// Settings records a preset's variables, and the options in effect once it has applied its own defaults.
func (w *Writer) Settings(settings map[string]string, options *transfer.Options) error {
	w.options = *options
	return w.Write(Settings{settings})
}

// Test records a test that has ended, and the options that it ran with.
func (w *Writer) Test(number int, options *transfer.Options, result *transfer.Result) error {
	if len(w.sinks) == 0 {
		return nil
	}
	return w.Write(newTest(number, formatChanges(&w.options, options), result, w.repeats))
}

// Search records the best result of a search over sub-executor counts. Its keys have a count of 0,
// as its line does, because another run may find another count.
func (w *Writer) Search(number int, options *transfer.Options, best *transfer.Result) error {
	sought := *best
	sought.Transfers = slices.Clone(best.Transfers)
	for i := range sought.Transfers {
		sought.Transfers[i].Transfer.SubExecutors = 0
	}
	test := newTest(number, formatChanges(&w.options, options), &sought, w.repeats)
	for i := range test.Transfers {
		test.Transfers[i].SubExecutors = best.Transfers[i].Transfer.SubExecutors
	}
	return w.Write(test)
}

// Interim records a test that is still running.
func (w *Writer) Interim(number int, options *transfer.Options, result *transfer.Result) error {
	test := newTest(number, formatChanges(&w.options, options), result, repeats{})
	for i := range test.Transfers {
		test.Transfers[i].SamplesNs = nil
	}
	for i := range test.Executors {
		test.Executors[i].SamplesNs = nil
	}
	test.Aggregate.SamplesNs = nil
	return w.Write(Interim(test))
}

// Write records a Summary, a Finding or the End.
func (w *Writer) Write(r Record) error {
	if len(w.sinks) == 0 {
		return nil
	}
	if summary, ok := r.(Summary); ok {
		r = w.keyed(summary)
	}
	for _, sink := range w.sinks {
		if err := sink(r); err != nil {
			return err
		}
	}
	return nil
}

const notMeasured = "not measured"

func (w *Writer) keyed(summary Summary) Summary {
	figures := slices.Clone(summary.Figures)
	for i := range figures {
		f := &figures[i]
		f.Key = w.repeats.number(f.Path, f.Name)
		if f.Reason != "" || !f.Value.Known() || f.Unit == GBps && f.Value <= 0 {
			f.Value, f.Reason = Missing(), cmp.Or(f.Reason, notMeasured)
		}
	}
	return Summary{figures}
}

func newTest(number int, options string, result *transfer.Result, keys repeats) Test {
	test := Test{
		Number: number, Iterations: result.Iterations, SampleStride: result.SampleStride, Options: options,
		Transfers: make([]Transfer, len(result.Transfers)), Executors: make([]Executor, len(result.Executors)),
		Aggregate: newTiming(result.Aggregate), Warnings: result.Warnings, Partial: result.Partial,
	}
	company := formatCompany(result.Transfers)
	for i := range result.Transfers {
		t := newTransfer(&result.Transfers[i])
		t.Key = keys.number(t.Path, formatLoad(&result.Transfers[i].Transfer), company, options)
		test.Transfers[i] = t
	}
	for i, e := range result.Executors {
		executor := Executor{Device: formatDevice(e.Device), Timing: newTiming(e.Timing), SumGBps: measured(e.SumGBps), Transfers: e.Transfers}
		if len(e.Transfers) == 1 {
			executor.Key = "executor " + test.Transfers[e.Transfers[0]].Key
		} else {
			executor.Key = keys.number("executor", executor.Device, company, options)
		}
		test.Executors[i] = executor
	}
	return test
}

func newTransfer(result *transfer.TransferResult) Transfer {
	t := Transfer{
		Path: formatPath(&result.Transfer, true), SubExecutors: result.Transfer.SubExecutors,
		Device: formatDevice(result.Device), Far: formatDevice(result.Far), Doubts: result.Doubts,
	}
	switch failure := result.Failure; {
	case failure != nil:
		t.Reason = fmt.Sprintf("rank %d, %s: %s", failure.Rank, failure.Stage, failure.Message)
	case result.MeanNs <= 0:
		t.Reason = notMeasured
	default:
		t.Timing, t.Validation = newTiming(result.Timing), result.Validation
		if l := result.Latency; l != nil {
			t.Latency = &Latency{l.MedianNs, l.P99Ns, l.WorstNs}
		}
		return t
	}
	t.Timing = newTiming(transfer.Timing{Bytes: result.Transfer.Bytes})
	return t
}

func newTiming(t transfer.Timing) Timing {
	if t.SamplesNs == nil {
		t.SamplesNs = []float64{}
	}
	return Timing{t.Bytes, measured(t.GBps()), measured(t.MeanNs), t.SamplesNs}
}

func formatDevice(d transfer.Device) string {
	if d.Kind == 0 {
		return ""
	}
	return d.Format(true)
}
