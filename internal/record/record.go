// Package record is the result file: JSON Lines, one record a line, described by docs/result.schema.json.
//
// A Writer turns what a run measures into records and hands them to its sinks. Read turns a file back into a Result.
package record

import (
	"math"
	"strconv"
	"time"

	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Schema is the version of the format. Adding a field or a type of record does not change it.
const Schema = 1

// Record is one line of a result file.
type Record interface {
	// Type is the value of the line's "type" field.
	Type() string
}

// Run is the first record: what was run, and where.
type Run struct {
	Schema  int       `json:"schema"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Command []string  `json:"command"`
	// Preset is the name of a preset or command, or the base name of a config file.
	Preset string `json:"preset"`
	// Settings holds the effective value of each variable that can change a figure.
	Settings map[string]string `json:"settings"`
	Ranks    []Rank            `json:"ranks"`
}

// Rank is one process of a run and the machine that it saw.
type Rank struct {
	Rank int `json:"rank"`
	topology.Host
}

// Ranks numbers the hosts of a cluster.
func Ranks(cluster topology.Cluster) []Rank {
	ranks := make([]Rank, len(cluster))
	for i := range cluster {
		ranks[i] = Rank{i, cluster[i]}
	}
	return ranks
}

// Settings adds a preset's variables to those of the run, or replaces them.
type Settings struct {
	Settings map[string]string `json:"settings"`
}

// Test is a set of transfers that ran at the same time.
type Test struct {
	Number       int `json:"number"`
	Iterations   int `json:"iterations"`
	SampleStride int `json:"sample_stride,omitempty"`
	// Options lists, as NAME=value, where the test departed from the run's settings.
	Options   string     `json:"options,omitempty"`
	Transfers []Transfer `json:"transfers"`
	Executors []Executor `json:"executors"`
	Aggregate Timing     `json:"aggregate"`
	Warnings  []string   `json:"warnings,omitempty"`
	// Partial marks a test that did not run to its end.
	Partial bool `json:"partial,omitempty"`
}

// Interim is a long test so far, without samples.
type Interim Test

// Timing is how long a number of bytes took.
type Timing struct {
	Bytes     int64     `json:"bytes"`
	GBps      Number    `json:"gb_per_s"`
	MeanNs    Number    `json:"mean_ns"`
	SamplesNs []float64 `json:"samples_ns"`
}

// Transfer is the outcome of one transfer. A ping-pong has Latency instead of a bandwidth.
type Transfer struct {
	Key string `json:"key"`
	// Path is the route with its ranks; for a ping-pong both routes, joined by a plus sign.
	Path         string `json:"path"`
	SubExecutors int    `json:"sub_executors"`
	Timing
	// Device did the work and, for a NIC, Far was at the other end.
	Device     string              `json:"device,omitempty"`
	Far        string              `json:"far_device,omitempty"`
	Validation transfer.Validation `json:"validation,omitempty"`
	Latency    *Latency            `json:"latency,omitempty"`
	Doubts     []string            `json:"doubts,omitempty"`
	// Reason says why nothing was measured.
	Reason string `json:"reason,omitempty"`
}

// Latency is the spread of single round trips.
type Latency struct {
	MedianNs float64 `json:"median_ns"`
	P99Ns    float64 `json:"p99_ns"`
	WorstNs  float64 `json:"worst_ns"`
}

// Executor is the time that one device took for all its transfers.
type Executor struct {
	Key    string `json:"key"`
	Device string `json:"device"`
	Timing
	SumGBps Number `json:"sum_gb_per_s"`
	// Transfers are positions in Test.Transfers.
	Transfers []int `json:"transfers"`
}

// Summary holds the figures of a preset that are not those of a single transfer.
type Summary struct {
	Figures []Figure `json:"figures"`
}

// Unit is what a figure counts. More GBps is better; of anything else, less.
type Unit string

// The units of transfers. A figure may have another, such as cycles.
const (
	GBps        Unit = "GB/s"
	Nanoseconds Unit = "ns"
)

// Figure is one named number of a summary.
type Figure struct {
	// Key is set by the Writer.
	Key string `json:"key"`
	// Name is what limits select it by: "average", "unidirectional gpu-gpu". It holds no host name and no measured value.
	Name string `json:"name"`
	// Path is the rank (R0), device (R0G3) or route that the figure is about, if not the whole run.
	Path  string `json:"path,omitempty"`
	Unit  Unit   `json:"unit"`
	Value Number `json:"value"`
	// Note tells how the value came about, such as the options that won a sweep.
	Note string `json:"note,omitempty"`
	// Samples, in the same unit, mark a figure that was measured on its own and not derived from tests.
	// Only such figures are compared between runs, and only they have a Validation.
	Samples    []float64           `json:"samples,omitempty"`
	Validation transfer.Validation `json:"validation,omitempty"`
	Doubts     []string            `json:"doubts,omitempty"`
	// Reason says why there is no value.
	Reason string `json:"reason,omitempty"`
}

// Outcome is how a check ended.
type Outcome string

// The outcomes. Unknown is for what was skipped or could not be told.
const (
	Pass    Outcome = "pass"
	Fail    Outcome = "fail"
	Unknown Outcome = "unknown"
)

// Finding is a judgement that the run made itself: a bad part, or one check of a health or smoke test.
type Finding struct {
	Outcome Outcome `json:"outcome"`
	// Check names what was tested: "NIC send", "PCIe link".
	Check   string `json:"check"`
	Message string `json:"message"`
	// Parts are at fault, or were checked. What all hosts share has none.
	Parts    []Part  `json:"parts,omitempty"`
	Measured float64 `json:"measured,omitempty"`
	Expected float64 `json:"expected,omitempty"`
	Unit     Unit    `json:"unit,omitempty"`
	// Advice is what to check next, and Reproduce a command that shows the fault.
	Advice    string `json:"advice,omitempty"`
	Reproduce string `json:"reproduce,omitempty"`
}

// Part is a host, or one of its devices.
type Part struct {
	Rank   int    `json:"rank"`
	Host   string `json:"host"`
	Device string `json:"device,omitempty"`
	PCI    string `json:"pci,omitempty"`
}

// Status is how a run ended.
type Status string

// The ends of a run.
const (
	OK          Status = "ok"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
)

// End is the last record. A file without one was cut off.
type End struct {
	Status Status  `json:"status"`
	Errors []Error `json:"errors"`
	// Warnings are those of the run as a whole; each test has its own.
	Warnings []string `json:"warnings,omitempty"`
}

// Stages of errors that are not failures to measure.
const (
	// StageLimits marks a run that did not meet its limits.
	StageLimits = "limits"
	// StageUnfit marks a run that had nothing to measure or judge on its machines.
	StageUnfit = "unfit"
)

// Error is a failure and where it was first seen.
type Error struct {
	Rank    int    `json:"rank"`
	Host    string `json:"host"`
	Stage   string `json:"stage"`
	Message string `json:"message"`
}

// Type implements Record.
func (Run) Type() string { return "run" }

// Type implements Record.
func (Settings) Type() string { return "settings" }

// Type implements Record.
func (Test) Type() string { return "test" }

// Type implements Record.
func (Interim) Type() string { return "interim" }

// Type implements Record.
func (Summary) Type() string { return "summary" }

// Type implements Record.
func (Finding) Type() string { return "finding" }

// Type implements Record.
func (End) Type() string { return "end" }

// Number is a figure that may be missing: NaN in memory, null in a file.
type Number float64

// Missing returns the Number of something that was not measured.
func Missing() Number { return Number(math.NaN()) }

// Known reports whether there is a figure.
func (n Number) Known() bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }

// MarshalJSON writes every digit, or null.
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Known() {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(make([]byte, 0, 24), float64(n), 'f', -1, 64), nil
}

// UnmarshalJSON reads a number or null.
func (n *Number) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		*n = Missing()
		return nil
	}
	value, err := strconv.ParseFloat(string(text), 64)
	*n = Number(value)
	return err
}

// isPlausible holds of any time or bandwidth that a clock can have measured. Ratios of such numbers stay finite.
func isPlausible(value float64) bool { return 1e-18 < value && value < 1e18 }

// measured keeps a time or bandwidth that did not happen from reading as 0.
func measured(value float64) Number {
	if isPlausible(value) {
		return Number(value)
	}
	return Missing()
}
