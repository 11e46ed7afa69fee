// Package diagnose names the bad host, GPU, NIC or link of a cluster.
//
// It rests on one fact: a transfer is as slow as its slowest part, so a fast one clears everything that it
// went through. A few parallel rounds clear nearly all parts, and the rest are retested on a quiet cluster.
//
// Every rank runs the same search on the same readings, so nothing here may depend on chance, time or map order.
package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"transferbench/internal/record"
	"transferbench/pkg/collective"
	"transferbench/pkg/topology"
)

// Config says how thorough a diagnosis is.
type Config struct {
	// Bytes is the size of every transfer, or 0 for a size that suits each kind of part.
	Bytes int64
	// AllPairs measures every pair of hosts on each rail and in each pod.
	AllPairs bool
}

// Meter makes the measurements that the search asks for.
type Meter interface {
	// Supports returns why the probe cannot run on this hardware, or nil.
	Supports(probe Probe) error
	// Measure runs the probes at the same time and returns a reading for each.
	// A probe that fails has a reading too: an error means that nothing more can be measured.
	Measure(ctx context.Context, round []Probe) ([]Reading, error)
}

// diagnosis is the state that the searches of one run share.
type diagnosis struct {
	Config
	*site
	meter   Meter
	verdict Verdict
	// blamed holds the parts that a measurement has convicted. What passes through them later proves nothing.
	blamed map[Part]bool
	// stuck holds the ranks that hang in a driver, and so can measure nothing more.
	stuck map[int]bool
	// busRates holds the highest rate that each GPU and NIC has been seen to move over its PCIe link.
	busRates map[Part]float64
	// peerless names the checks that had one part and no ceiling.
	peerless []string
}

// Run examines the cluster. With an error, the verdict holds what had been found until then.
func Run(ctx context.Context, cluster topology.Cluster, meter Meter, config Config) (*Verdict, error) {
	d := &diagnosis{
		Config: config, site: survey(cluster), meter: meter,
		blamed: map[Part]bool{}, stuck: map[int]bool{}, busRates: map[Part]float64{},
	}
	d.compareHosts()
	// Parts come before the paths that lead through them, and each plan is made from what is known by then.
	plans := []func() []*check{d.planMemory, d.planGPUs, d.planAllGPUs, d.planGPULinks, d.planSplitHosts, d.planNICs, d.planPods}
	for _, plan := range plans {
		for _, c := range plan() {
			if err := newSearch(d, c).run(ctx); err != nil {
				d.cutShort(err)
				return &d.verdict, err
			}
		}
	}
	d.inspectPCIe()
	if len(d.peerless) > 0 {
		d.leaveOut("speeds that have neither a like part nor a ceiling to be compared with (%s)", strings.Join(slices.Compact(d.peerless), ", "))
	}
	return &d.verdict, nil
}

// cutShort ends the diagnosis early. A rank that has died or fallen silent is a finding, if the last one.
func (d *diagnosis) cutShort(err error) {
	d.verdict.Cut = true
	d.leaveOut("all that was to follow round %d, where the run was cut short", d.verdict.Rounds)
	if lost, ok := errors.AsType[*collective.Error](err); ok && errors.Is(err, collective.ErrLost) {
		host := hostOf(int(lost.Rank))
		d.report(record.Finding{
			Check: "rank", Message: d.name(host) + ": died or fell silent, expected to answer",
			Advice:    "the host's console and dmesg, and its management network; then diagnose the others without it",
			Reproduce: "transferbench diagnose",
		}, host)
	}
}

// report adds a finding against the parts, or against what all hosts share if there are none.
func (d *diagnosis) report(finding record.Finding, parts ...Part) {
	finding.Outcome = record.Fail
	for _, part := range parts {
		finding.Parts = append(finding.Parts, d.identify(part))
	}
	d.verdict.Findings = append(d.verdict.Findings, finding)
}

func (d *diagnosis) note(format string, args ...any) { addOnce(&d.verdict.Notes, format, args) }

func (d *diagnosis) leaveOut(format string, args ...any) { addOnce(&d.verdict.Gaps, format, args) }

func addOnce(lines *[]string, format string, args []any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(*lines, line) {
		*lines = append(*lines, line)
	}
}
