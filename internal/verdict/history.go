package verdict

import (
	"slices"

	"transferbench/internal/record"
)

// History sorts a heap of results: the latest of each kind is judged, and the earlier ones are its baselines.
type History struct {
	// comparisons are latest first.
	comparisons []*Comparison
}

// AddEarlier takes in a result that came before all those added so far.
func (h *History) AddEarlier(result *record.Result) {
	for _, c := range h.comparisons {
		if c.result.Run.Preset == result.Run.Preset && c.Related(result) {
			c.AddBaseline(result)
			return
		}
	}
	h.comparisons = append(h.comparisons, NewComparison(result))
}

// Verdicts returns, for each kind of result in order, what there is to say of it: against its baselines,
// against the limits if there are any, and by itself if that adds something.
func (h *History) Verdicts(policy Policy, limits *Limits) (all [][]*Verdict) {
	for _, c := range slices.Backward(h.comparisons) {
		var verdicts []*Verdict
		if c.baselines+len(c.problems) > 0 {
			verdicts = append(verdicts, c.Verdict(policy))
		}
		if limits != nil {
			verdicts = append(verdicts, Check(limits, c.result))
		}
		if len(verdicts) == 0 || len(c.result.Findings) > 0 {
			verdicts = append(verdicts, OfRun(c.result))
		}
		all = append(all, verdicts)
	}
	return all
}
