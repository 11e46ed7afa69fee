package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"transferbench/internal/record"
)

// What to check next. The line of a finding says what is bad, so these need not.
var partAdvice = map[Kind]string{
	HostMemory:  "other processes on the node, then its DIMMs (edac-util, dmidecode -t memory) and the BIOS power profile",
	GPUMemory:   "other processes on the GPU, then its clocks, temperature, power cap and ECC counters (amd-smi or nvidia-smi)",
	ToGPU:       hostLinkAdvice,
	FromGPU:     hostLinkAdvice,
	ToAllGPUs:   hostAdvice,
	FromAllGPUs: hostAdvice,
	GPULink:     gpuLinkAdvice,
	PodLink:     gpuLinkAdvice,
	NICLink:     "the NIC's cable, transceiver and switch port, and the error and pause counters at both (ethtool -S, perfquery)",
}

const (
	hostLinkAdvice  = "the PCIe link of the GPU and of each bridge above it while under load (lspci -vv), AER messages in dmesg, and its seating"
	gpuLinkAdvice   = "the state and error counters of the GPU's links (amd-smi xgmi, nvidia-smi nvlink), and its clocks"
	hostAdvice      = "what the host's devices share: other jobs, power and cooling, PCIe switches, and BIOS, IOMMU and driver settings"
	pathAdvice      = "what lies between the two, since both do well with others: the cable or board trace, or the switches on the route"
	stuckAdvice     = "dmesg for the driver's complaint; the device will probably need a reset"
	undecidedAdvice = "both ends and what lies between them; a run with a third host or device tells them apart"
	fabricAdvice    = "the switches, routing and flow control that these paths share; TB_NIC_FILTER leaves out a network that is not meant for this"
)

// sign is what is wrong with an end or a path, and the trial that shows it.
type sign struct {
	text               string
	measured, expected float64
	unit               record.Unit
	trial              *trial
}

func (s *search) signOf(e *evidence) sign {
	failures := e.failures()
	corrupted := filter(failures, (*trial).corrupt)
	switch {
	case len(corrupted) > 0:
		return sign{text: fmt.Sprintf("corrupted data in %d of %d tries, expected none", len(corrupted), len(e.trials)), trial: corrupted[0]}
	case len(failures) > 0:
		return sign{text: fmt.Sprintf("failed in %d of %d tries, expected none", len(failures), len(e.trials)), trial: failures[0]}
	}
	retests := filter(e.trials, func(t *trial) bool { return t.suspect == e })
	t := retests[len(retests)-1]
	if s.fast(e) {
		text := fmt.Sprintf("%d stalls of up to %v in %d transfers, expected %v each", t.Stalls, formatTime(t.WorstNs), longIterations, formatTime(t.UsualNs))
		return sign{text, t.WorstNs, t.UsualNs, record.Nanoseconds, t}
	}
	return slowSign(e.best, s.expected, t)
}

func slowSign(measured, expected float64, t *trial) sign {
	text := fmt.Sprintf("%s, expected %s (%.0f%%)", formatRate(measured), formatRate(expected), 100*measured/expected)
	return sign{text, measured, expected, record.GBps, t}
}

// accuse words a finding from the first of the signs, with a command that shows them all.
func (s *search) accuse(subject, activity, advice string, signs ...sign) record.Finding {
	first := signs[0]
	// An error may name the healthy end too, so it stays off the line of the finding.
	if first.trial.failed() {
		advice = fmt.Sprintf("the error (%s); then %s", strings.Join(strings.Fields(first.trial.Failure.Message), " "), advice)
	}
	return record.Finding{
		Check: activity, Message: fmt.Sprintf("%s: %s: %s", subject, activity, first.text),
		Measured: first.measured, Expected: first.expected, Unit: first.unit,
		Advice: advice, Reproduce: s.command(collect(signs, func(each sign) Probe { return s.probe(each.trial) })...),
	}
}

// summarize adds the check's row to the verdict, and says what it could not decide.
func (s *search) summarize(found bool) {
	ends := s.ends()
	measured := filter(ends, func(e *end) bool { return e.best > 0 })
	row := Figure{Kind: s.kind, Model: s.model, Typical: s.expected, Ceiling: s.ceiling, Outcome: record.Unknown}
	for _, g := range s.groups {
		row.Parts += len(g.stations)
	}
	if len(measured) > 0 {
		row.Lowest = slices.Min(collect(measured, func(e *end) float64 { return e.best }))
	}
	unsettled := filter(ends, func(e *end) bool { return !s.cleared(&e.evidence) })
	switch {
	case found:
		row.Outcome = record.Fail
	case s.share < noisyShare:
		s.leaveOut("%s: too much noise to tell which part or end is at fault, unless it is below %.0f%% of the others", s.kind, 100*s.share)
	case len(unsettled) == 0 && (s.screened > 1 || s.heldToCeiling()):
		row.Outcome = record.Pass
	case len(unsettled) == 0 && len(ends) > 0:
		s.peerless = append(s.peerless, string(s.kind))
	}
	untried := filter(unsettled, func(e *end) bool { return e.retests == 0 && e.best > 0 && !s.tainted(s.kind, e.part) })
	if len(untried) > 0 && len(s.largestGroup().stations) > 2 {
		s.leaveOut("%s: %d senders or receivers that never did well and could not be retested alone", s.kind, len(untried))
	}
	s.verdict.Figures = append(s.verdict.Figures, row)
}

// formatNumber keeps three digits of a small number, and all whole ones of a large one.
func formatNumber(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprintf("%#.3g", value)
}

func formatRate(gbps float64) string { return formatNumber(gbps) + " GB/s" }

func formatTime(ns float64) string { return formatNumber(ns/float64(time.Millisecond)) + " ms" }
