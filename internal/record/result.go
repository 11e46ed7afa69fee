package record

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"transferbench/pkg/transfer"
)

// Result is a run as it is judged and shown: one cell for each figure, with its samples summarised.
type Result struct {
	// Name is the file that it was read from.
	Name     string
	Run      Run
	Cells    []*Cell
	Findings []Finding
	// Warnings holds the first few different warnings of the run and its tests.
	Warnings []string
	// End is nil if the file was cut off.
	End *End

	// trust gathers what is amiss with the transfers so far, for the summaries that derive from them.
	trust Trust
}

const maxWarnings = 50

// Kind is what a cell is the figure of.
type Kind string

// The kinds of cell. A probe is a summary's figure that was measured on its own.
const (
	OfTransfer  Kind = "transfer"
	OfExecutor  Kind = "executor"
	OfAggregate Kind = "test aggregate"
	OfSummary   Kind = "summary"
	OfProbe     Kind = "probe"
)

// Cell is one figure.
type Cell struct {
	Key  string
	Kind Kind
	// Name is the name of a summary's figure, or else the kind.
	Name string
	// Path is a route, a device, a rank or nothing, each with its ranks.
	Path string
	// Test is the number of the test, and Options are those that it swept. A summary's figure has neither.
	Test         int
	Options      string
	Bytes        int64
	SubExecutors int
	// Together counts the transfers that the same rank ran at the same time, this one included.
	Together int

	Unit Unit
	// Value is the mean, as the text output shows it. If it is missing, Note says why.
	Value   Number
	Note    string
	Samples Spread
	Trust

	// Latency is set for a ping-pong, NICs for a transfer by NIC, and Executor for one that is part of an executor's figure.
	Latency  *Latency
	NICs     *[2]Place
	Executor *Cell
}

// Trust is how far a figure can be relied on.
type Trust struct {
	Validation transfer.Validation
	Doubts     []string
}

// IsMeasurement reports whether the cell was measured on its own, and is not made up of others.
func (c *Cell) IsMeasurement() bool { return c.Kind == OfTransfer || c.Kind == OfProbe }

// Unvalidated reports whether the cell is a bandwidth whose bytes are not known to have arrived.
func (c *Cell) Unvalidated() bool {
	return c.Unit == GBps && (c.Validation == "" || c.Validation == transfer.NotChecked)
}

// include makes a figure no more trusted than a cell that it is made from.
func (t *Trust) include(part *Cell) {
	switch {
	case part.Unvalidated():
		t.Validation = transfer.NotChecked
	case t.Validation == "":
		t.Validation = part.Validation
	}
	t.Doubts = appendNew(t.Doubts, part.Doubts)
}

func appendNew(texts, more []string) []string {
	for _, text := range more {
		if len(texts) < maxWarnings && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// Add takes in the next record of the run. It is a Sink.
func (r *Result) Add(record Record) error {
	if r.End != nil {
		return errors.New("a record follows the end of the run; each run needs a file of its own")
	}
	switch record := record.(type) {
	case Run:
		return r.start(record)
	case Settings:
		maps.Copy(r.Run.Settings, record.Settings)
	case Test:
		return r.addTest(&record)
	case Summary:
		for i := range record.Figures {
			r.Cells = append(r.Cells, r.figureCell(&record.Figures[i]))
		}
	case Finding:
		r.Findings = append(r.Findings, record)
	case End:
		r.End, r.Warnings = &record, appendNew(r.Warnings, record.Warnings)
	}
	return nil
}

func (r *Result) start(run Run) error {
	if r.Run.Schema != 0 {
		return errors.New("a second run starts here; each run needs a file of its own")
	}
	if run.Schema != Schema {
		return fmt.Errorf("the result has schema %d, and this release reads schema %d", run.Schema, Schema)
	}
	r.Run, r.Run.Settings = run, map[string]string{}
	maps.Copy(r.Run.Settings, run.Settings)
	return nil
}

func (r *Result) addTest(test *Test) error {
	r.Warnings = appendNew(r.Warnings, test.Warnings)
	together := map[int]int{}
	for i := range test.Transfers {
		together[executorRank(test.Transfers[i].Path)]++
	}
	first := len(r.Cells)
	var all Trust
	for i := range test.Transfers {
		if test.Transfers[i].Key == "" {
			return fmt.Errorf("transfer %d has no key", i)
		}
		cell := transferCell(&test.Transfers[i], test)
		cell.Together = together[executorRank(cell.Path)]
		if r.Cells = append(r.Cells, cell); cell.Value.Known() {
			all.include(cell)
			r.trust.include(cell)
		}
	}
	transfers := r.Cells[first:]
	for i := range test.Executors {
		e := &test.Executors[i]
		cell := bandwidthCell(OfExecutor, e.Key, e.Device, &e.Timing, test)
		cell.Together = together[executorRank(cell.Path)]
		for _, position := range e.Transfers {
			if position < 0 || position >= len(transfers) {
				return fmt.Errorf("executor %d lists transfer %d, which the test does not have", i, position)
			}
			transfers[position].Executor = cell
			cell.SubExecutors += transfers[position].SubExecutors
			cell.include(transfers[position])
		}
		r.Cells = append(r.Cells, cell)
	}
	if len(test.Executors) > 1 {
		cell := bandwidthCell(OfAggregate, "aggregate with "+test.Executors[0].Key, "", &test.Aggregate, test)
		cell.Trust = all
		r.Cells = append(r.Cells, cell)
	}
	return nil
}

func transferCell(t *Transfer, test *Test) *Cell {
	cell := bandwidthCell(OfTransfer, t.Key, t.Path, &t.Timing, test)
	if strings.HasPrefix(t.Key, t.Path) {
		cell.Path = t.Key[:len(t.Path)] // one string instead of two, a quarter of a million times
	}
	cell.SubExecutors, cell.Trust, cell.Latency = t.SubExecutors, Trust{t.Validation, t.Doubts}, t.Latency
	if strings.Contains(t.Path, "+") {
		cell.Unit, cell.Value, cell.Samples = Nanoseconds, measured(float64(t.MeanNs)), newSpread(t.SamplesNs)
	}
	if t.Far != "" {
		if ends := Places(t.Device + t.Far); len(ends) == 2 {
			cell.NICs = (*[2]Place)(ends)
		}
	}
	if cell.Note = t.Reason; !cell.Value.Known() {
		cell.Note = cmp.Or(t.Reason, notMeasured)
	}
	return cell
}

func bandwidthCell(kind Kind, key, path string, t *Timing, test *Test) *Cell {
	return &Cell{
		Key: key, Kind: kind, Name: string(kind), Path: path, Test: test.Number, Options: test.Options, Bytes: t.Bytes,
		Unit: GBps, Value: measured(float64(t.GBps)), Samples: newSpread(t.SamplesNs).bandwidth(t.Bytes),
	}
}

func (r *Result) figureCell(f *Figure) *Cell {
	cell := &Cell{
		Key: f.Key, Kind: OfProbe, Name: f.Name, Path: f.Path,
		Unit: f.Unit, Value: f.Value, Note: cmp.Or(f.Reason, f.Note), Samples: newSpread(f.Samples), Trust: Trust{f.Validation, f.Doubts},
	}
	if len(f.Samples) == 0 {
		cell.Kind = OfSummary
		cell.Trust = Trust{cmp.Or(f.Validation, r.trust.Validation), slices.Concat(f.Doubts, r.trust.Doubts)}
	}
	return cell
}

// Measurements returns the cells that were measured on their own.
func (r *Result) Measurements() []*Cell {
	return slices.DeleteFunc(slices.Clone(r.Cells), func(c *Cell) bool { return !c.IsMeasurement() })
}

// Failures returns the errors that kept the run from measuring, which missed limits did not.
func (r *Result) Failures() []Error {
	if r.End == nil || r.End.Status == OK || r.End.Status == Interrupted {
		return nil
	}
	if len(r.End.Errors) == 0 {
		return []Error{{Message: "its status is " + string(r.End.Status)}}
	}
	return slices.DeleteFunc(slices.Clone(r.End.Errors), func(e Error) bool { return e.Stage == StageLimits })
}
