package coordinator

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

// doubt is a reason, found on one rank, not to trust the figure of a transfer.
type doubt struct {
	Transfer int
	Text     string
}

// doubt may be called by several threads.
func (a *attempt) doubt(transferIndex int, text string) {
	a.doubting.Lock()
	defer a.doubting.Unlock()
	if d := (doubt{transferIndex, text}); !a.doubted[d] {
		if a.doubted == nil {
			a.doubted = map[doubt]bool{}
		}
		a.doubted[d], a.doubts = true, append(a.doubts, d)
	}
}

// report is one rank's share of a result.
type report struct {
	_ struct{} `cbor:",toarray"`
	// Times is float64s: a mean and its samples for the aggregate, then for each executor and each of its transfers.
	// The plan gives their order, and the iteration count their length.
	Times        uncopied
	CUs          map[int][][]transfer.CU
	RoundTrips   []roundTrips
	Doubts       []doubt
	ChecksOnHost bool
}

// uncopied is bytes that stay in the message that brought them, which nobody changes.
type uncopied []byte

func (u *uncopied) UnmarshalBinary(data []byte) error {
	*u = data
	return nil
}

func (a *attempt) report() report {
	r := report{Doubts: a.doubts, ChecksOnHost: !a.Options.Data.ChecksOnDevice()}
	put := func(s *series) {
		r.Times = binary.LittleEndian.AppendUint64(r.Times, math.Float64bits(s.sum/float64(a.clock.iterations)))
		for _, sample := range s.samples {
			r.Times = binary.LittleEndian.AppendUint64(r.Times, math.Float64bits(sample))
		}
	}
	if a.group.Rank() == 0 {
		put(&a.clock.aggregate)
	}
	for _, e := range a.executors {
		if e.setup.PingPong {
			r.RoundTrips = append(r.RoundTrips, a.roundTrips(e)...)
		}
		if e.setup.Passive || e.setup.PingPong {
			continue
		}
		put(&e.time)
		for j := range e.jobs {
			put(&e.jobs[j])
			if e.cus[j] != nil {
				if r.CUs == nil {
					r.CUs = map[int][][]transfer.CU{}
				}
				r.CUs[e.setup.Jobs[j].Index] = slices.Clone(e.cus[j])
			}
		}
	}
	return r
}

// emptyResult has every transfer, and no figure.
func (a *attempt) emptyResult() *transfer.Result {
	result := &transfer.Result{SampleStride: 1, Transfers: make([]transfer.TransferResult, len(a.Transfers))}
	for i := range a.Transfers {
		t := &result.Transfers[i]
		t.Transfer, t.Failure = a.Transfers[i], a.failed[i]
		t.Device, t.Far, _ = t.Transfer.Devices(a.cluster) // it fails only for a transfer that has its Failure
	}
	return result
}

// pendingResult builds a result, which is far larger than the reports that it is made from, without another exchange.
type pendingResult func() *transfer.Result

// result gathers what all ranks have measured so far, in one exchange.
func (a *attempt) result(ctx context.Context, partial bool) (pendingResult, error) {
	reports, err := collective.Gather(ctx, a.group, collective.StageResults, func(context.Context) (report, error) {
		return a.report(), nil
	})
	if err != nil {
		return nil, err
	}
	return func() *transfer.Result {
		result := a.emptyResult()
		result.Iterations, result.SampleStride, result.Partial = a.clock.iterations, a.clock.stride, partial
		a.addTimes(result, reports)
		addRoundTrips(result, reports)
		a.addWarnings(result, reports)
		return result
	}, nil
}

func (a *attempt) addTimes(result *transfer.Result, reports []report) {
	samples := len(a.clock.aggregate.samples)
	// One allocation holds the samples of all figures.
	store := make([]float64, 0, samples*(1+len(a.plan.Executors)+len(a.Transfers)))
	next := func(r *report, bytes int64) transfer.Timing {
		number := func(i int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(r.Times[8*i:])) }
		for i := range samples {
			store = append(store, number(1+i))
		}
		timing := transfer.Timing{Bytes: bytes, MeanNs: number(0), SamplesNs: slices.Clip(store[len(store)-samples:])}
		r.Times = r.Times[8*(1+samples):]
		return timing
	}
	result.Aggregate = next(&reports[0], 0)
	result.Executors = make([]transfer.ExecutorResult, len(a.plan.Executors))
	for i, planned := range a.plan.Executors {
		r, e := &reports[planned.Device.Rank], &result.Executors[i]
		*e = transfer.ExecutorResult{Device: planned.Device, Timing: next(r, 0), Transfers: planned.Transfers}
		for _, index := range planned.Transfers {
			t := &result.Transfers[index]
			t.Timing, t.CUs, t.Validation = next(r, t.Transfer.Bytes), r.CUs[index], a.validation(&t.Transfer, reports)
			e.Bytes += t.Bytes
			e.SumGBps += t.GBps()
		}
		result.Aggregate.Bytes += e.Bytes
	}
}

func (a *attempt) validation(t *transfer.Transfer, reports []report) transfer.Validation {
	switch {
	case a.Options.Data.Validate < 0:
		return transfer.NotChecked
	case len(t.Destinations) == 0:
		return transfer.NothingToCheck
	case slices.ContainsFunc(t.Destinations, func(m transfer.Memory) bool { return m.Kind.OnGPU() && !reports[m.Rank].ChecksOnHost }):
		return transfer.CheckedOnDevice
	}
	return transfer.CheckedOnHost
}

func (a *attempt) addWarnings(result *transfer.Result, reports []report) {
	for _, warning := range a.plan.Warnings {
		result.Warnings = append(result.Warnings, withRanks(warning.Text, warning.Ranks, len(reports)))
		only := []string{warning.Text} // It has no spare room, so transfers can share it.
		for _, index := range warning.Doubted {
			if doubts := &result.Transfers[index].Doubts; *doubts == nil {
				*doubts = only
			} else {
				*doubts = append(*doubts, warning.Text)
			}
		}
	}
	var found rankedTexts
	for rank := range reports {
		for _, d := range reports[rank].Doubts {
			found.add(rank, d.Text)
			if t := &result.Transfers[d.Transfer]; !slices.Contains(t.Doubts, d.Text) {
				t.Doubts = append(t.Doubts, d.Text)
			}
		}
	}
	result.Warnings = append(result.Warnings, found.merged(len(reports))...)
}
