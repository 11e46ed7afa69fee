package diagnose

import (
	"fmt"
	"slices"

	"transferbench/internal/record"
)

// Verdict is the outcome of a diagnosis. It is the same on every rank.
type Verdict struct {
	// Findings have one part if that is at fault, two for a link, and none for what all hosts share.
	Findings []record.Finding
	Figures  []Figure
	// Notes are about how the cluster is built. They are not faults.
	Notes []string
	// Gaps say what was not covered.
	Gaps   []string
	Rounds int
	// Cut marks a diagnosis that an error or an interrupt ended early.
	Cut bool
}

// Figure sums one check up, in GB/s. A figure of 0 is unknown.
type Figure struct {
	Kind                     Kind
	Model                    string
	Parts                    int
	Typical, Lowest, Ceiling float64
	Outcome                  record.Outcome
}

// Outcome is Unknown if there is no finding, but no speed could be judged either.
func (v *Verdict) Outcome() record.Outcome {
	switch {
	case len(v.Findings) > 0:
		return record.Fail
	case slices.ContainsFunc(v.Figures, func(f Figure) bool { return f.Outcome == record.Pass }):
		return record.Pass
	}
	return record.Unknown
}

// BadHosts lists the hosts that are known to hold a bad part. The ends of a bad link are not.
func (v *Verdict) BadHosts() []string {
	var hosts []string
	for _, finding := range v.Findings {
		if len(finding.Parts) == 1 {
			hosts = append(hosts, finding.Parts[0].Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Records is the verdict for the result file: the findings, the checks that had none, the notes and the gaps.
func (v *Verdict) Records() []record.Finding {
	records := slices.Clone(v.Findings)
	for _, f := range v.Figures {
		if f.Outcome != record.Fail {
			records = append(records, record.Finding{
				Outcome: f.Outcome, Check: string(f.Kind), Measured: f.Lowest, Expected: f.Typical, Unit: record.GBps,
				Message: fmt.Sprintf("%s (%s): typically %s, and at least %s", f.Kind, f.Model, formatRate(f.Typical), formatRate(f.Lowest)),
			})
		}
	}
	for _, note := range v.Notes {
		records = append(records, record.Finding{Outcome: record.Pass, Check: "note", Message: note})
	}
	for _, gap := range v.Gaps {
		records = append(records, record.Finding{Outcome: record.Unknown, Check: "not covered", Message: gap})
	}
	return records
}
