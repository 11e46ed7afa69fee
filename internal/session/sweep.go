package session

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"transferbench/pkg/coordinator"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// sweep is the sizes that a size of 0 stands for.
type sweep struct{ minPower, maxPower, factor int }

func (s sweep) check() error {
	if s.minPower > s.maxPower {
		return fmt.Errorf("SWEEP_MIN_POW2=%d is above SWEEP_MAX_POW2=%d, so a size of 0 stands for no sizes", s.minPower, s.maxPower)
	}
	return nil
}

// sizes divides each power of two evenly, in whole floats.
func (s sweep) sizes() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for power := s.minPower; power <= s.maxPower; power++ {
			base := int64(1) << power
			steps := min(int64(s.factor), base/4)
			for step := range steps {
				size := base + step*(base/steps) + step*(base%steps)/steps
				if !yield(size &^ 3) {
					return
				}
			}
		}
	}
}

// search is the sub-executor counts that a count of 0 stands for.
type search struct{ fewest, most int }

// limit is the last count to try: unless the user says, the one that fills the busiest GPU.
func (s search) limit(transfers []transfer.Transfer, cluster topology.Cluster) (int, error) {
	if s.most > 0 {
		return s.most, nil
	}
	load := map[transfer.Device]int{}
	for i := range transfers {
		load[transfers[i].Executor.Device]++
	}
	most := math.MaxInt
	for device, count := range load {
		if device.Rank < len(cluster) && device.Index < len(cluster[device.Rank].GPUs) {
			most = min(most, cluster[device.Rank].GPUs[device.Index].CUs/count)
		}
	}
	switch {
	case most == math.MaxInt: // no such GPU, which the first count is enough to show
		return s.fewest, nil
	case most < s.fewest:
		return 0, fmt.Errorf("there is nothing to search: the busiest GPU has room for %d sub-executor(s) per transfer, "+
			"and MIN_VAR_SUBEXEC is %d; set MAX_VAR_SUBEXEC to go beyond that", most, s.fewest)
	}
	return most, nil
}

// runSearch is Run for the count of sub-executors that gives the highest aggregate bandwidth. A tie goes to the smaller.
func (s *Session) runSearch(ctx context.Context, test coordinator.Test) (*transfer.Result, error) {
	most, err := s.search.limit(test.Transfers, s.Cluster)
	var best *transfer.Result
	for count := s.search.fewest; count <= most && err == nil; count++ {
		var result *transfer.Result
		test.Transfers = transfer.WithSubExecutors(test.Transfers, count)
		result, err = s.measure(ctx, test)
		switch {
		case result == nil && !errors.Is(err, context.Canceled):
			return nil, err
		case result == nil:
		case slices.ContainsFunc(result.Transfers, func(r transfer.TransferResult) bool { return r.Failure != nil }):
			return s.keep(ctx, test, result, err, s.files.Search) // a better count must not hide it
		case best == nil || result.Aggregate.GBps() > best.Aggregate.GBps():
			best = result
		}
	}
	return s.keep(ctx, test, best, err, s.files.Search)
}
