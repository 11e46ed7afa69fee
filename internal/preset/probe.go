package preset

import (
	"slices"

	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

// probeBench lends a probe the checks and the printing of a Bench. It cannot run tests.
func probeBench(s *session.Session) *Bench {
	return &Bench{Cluster: s.Cluster, Ranks: upTo(len(s.Cluster)), Display: s.Display, Out: s.Out}
}

// passes is how often a probe is repeated. A probe keeps every sample, so it cannot run for a time or for ever.
type passes struct{ warmups, timed int }

func (p *passes) timedVariable() settings.Var {
	return settings.Int("NUM_ITERATIONS", &p.timed, settings.Between(1, transfer.MaxSamples), "Timed repetitions.")
}

func (p *passes) warmupVariable() settings.Var {
	return settings.Int("NUM_WARMUPS", &p.warmups, settings.AtLeast(0), "Untimed repetitions before them.")
}

// inlineList shows a list in the value column of its row.
func inlineList(name string, into *[]int, valid settings.Range, help string) settings.Var {
	return settings.Custom(name, into, settings.Syntax[[]int]{
		Valid: "list, each " + valid.String(), Parse: settings.ParseList[int], Format: settings.Join[int],
		Check: func([]int) error { return settings.Check(settings.IntList(name, into, valid, help)) },
	}, help)
}

// samples are the repetitions of one figure of a probe. There is at least one.
type samples []float64

func samplesOf[T any](items []T, value func(T) float64) samples {
	all := make(samples, len(items))
	for i, item := range items {
		all[i] = value(item)
	}
	return all
}

func (s samples) min() float64 { return slices.Min(s) }
func (s samples) max() float64 { return slices.Max(s) }

func (s samples) mean() (mean float64) {
	for _, sample := range s {
		mean += sample / float64(len(s))
	}
	return mean
}

func gpuPath(rank, index int) string {
	return devicePath(transfer.Memory{Kind: transfer.GPUDefault, Index: index, Rank: rank})
}
