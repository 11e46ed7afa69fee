package diagnose

import (
	"context"
	"fmt"
	"slices"

	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

const (
	// longIterations is the number of samples of a probe that looks for stalls.
	longIterations = 50
	// A stall takes stallFactor times as long as usual, and stallNs longer: more than a scheduler's hiccup.
	stallFactor = 4
	stallNs     = 10e6
)

// Runner runs a test on all ranks.
type Runner func(context.Context, coordinator.Test) (*transfer.Result, error)

// transferMeter measures probes with real transfers, a round in one test.
type transferMeter struct {
	*site
	run     Runner
	options transfer.Options
	// given is the size of all transfers, or 0.
	given int64
}

// newMeter returns the meter that drives real hardware. The options must have a count of iterations.
func newMeter(cluster topology.Cluster, run Runner, options transfer.Options, config Config) Meter {
	return &transferMeter{survey(cluster), run, options, config.Bytes}
}

func (m *transferMeter) Supports(probe Probe) error {
	for _, t := range m.transfers(probe, m.given) {
		if err := transfer.CheckTransfer(&t, &m.options, m.cluster); err != nil {
			return err
		}
	}
	return nil
}

func (m *transferMeter) Measure(ctx context.Context, round []Probe) ([]Reading, error) {
	work := collect(round, func(probe Probe) []transfer.Transfer { return m.transfers(probe, m.given) })
	test := coordinator.Test{Transfers: slices.Concat(work...), Options: m.options, KeepGoing: true}
	if round[0].Long {
		test.Options.Iterations = longIterations
	}
	result, err := m.run(ctx, test)
	if err != nil {
		return nil, err
	}
	readings, rest := make([]Reading, len(round)), result.Transfers
	for i, probe := range round {
		readings[i], rest = read(rest[:len(work[i])]), rest[len(work[i]):]
		if probe.Kind == HostMemory { // a CPU that stalls has been given other work, which is no fault of the memory
			readings[i].Stalls = 0
		}
	}
	return readings, m.checkRoom(round[0], readings)
}

// checkRoom keeps a SIZE or a memory limit that leaves no room anywhere from being held against the hardware.
func (m *transferMeter) checkRoom(probe Probe, readings []Reading) error {
	allocated := func(r Reading) bool {
		return !r.failed() || r.Failure.Stuck || r.Failure.Stage != collective.StageAllocate.String()
	}
	if slices.ContainsFunc(readings, allocated) || probe.Kind != HostMemory && m.given <= m.bytes(probe, 0) {
		return nil
	}
	return fmt.Errorf("%s: %s; give diagnose a smaller SIZE", probe.Kind, readings[0].Failure.Message)
}

// read sums up the transfers of one probe. Several count as one that ends when the last of them does.
func read(results []transfer.TransferResult) Reading {
	var bytes int64
	samples := make([]float64, len(results[0].SamplesNs))
	for i := range results {
		if results[i].Failure != nil {
			return Reading{Failure: results[i].Failure}
		}
		bytes += results[i].Bytes
		for iteration, ns := range results[i].SamplesNs {
			samples[iteration] = max(samples[iteration], ns)
		}
	}
	quick, usual, _ := quartiles(samples)
	stalls := filter(samples, func(ns float64) bool { return ns > max(stallFactor*usual, usual+stallNs) })
	return Reading{GBps: transfer.GBps(bytes, quick), Stalls: len(stalls), UsualNs: usual, WorstNs: slices.Max(samples)}
}
