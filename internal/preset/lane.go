package preset

import (
	"errors"
	"iter"
	"reflect"
	"slices"

	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

// A lane is one run of a program, as a coroutine that is suspended whenever it wants a test run.
// Every rank runs every lane, and so builds the same tests.
type lane struct {
	*Bench
	// err is how the program ended.
	err error

	// wanted is the test that the program waits for, or nil once it has ended.
	wanted *coordinator.Test
	resume func(*transfer.Result, error)
}

// start runs a program up to its first test.
func (l *lane) start(program Program) (stop func()) {
	var result *transfer.Result
	var failure error
	next, stop := iter.Pull(func(yield func(*coordinator.Test) bool) {
		l.run = func(test coordinator.Test) (*transfer.Result, error) {
			if !yield(&test) {
				return nil, errAbandoned
			}
			return result, failure
		}
		if err := program(l.Bench); !errors.Is(err, errAbandoned) {
			l.err = err
		}
	})
	l.resume = func(r *transfer.Result, err error) {
		result, failure = r, err
		l.wanted, _ = next()
	}
	l.resume(nil, nil)
	return stop
}

// errAbandoned unwinds a program whose tests will not be run.
var errAbandoned = errors.New("abandoned")

// A round is the lanes whose next tests run together, as one test.
type round []*lane

// drive runs a program in each lane that has not failed already. play answers every lane of a round, or ends them all.
func drive(lanes []*lane, program Program, play func(round) error) error {
	for _, l := range lanes {
		if l.err == nil {
			defer l.start(program)()
		}
	}
	for r := nextRound(lanes); len(r) > 0; r = nextRound(lanes) {
		if err := play(r); err != nil {
			return err
		}
	}
	return nil
}

// nextRound is the first lane that waits, and all that want the same options.
func nextRound(lanes []*lane) round {
	var r round
	for _, l := range lanes {
		if l.wanted != nil && (len(r) == 0 || reflect.DeepEqual(&r[0].wanted.Options, &l.wanted.Options)) {
			r = append(r, l)
		}
	}
	return r
}

func (r round) test() coordinator.Test {
	test := coordinator.Test{Options: r[0].wanted.Options}
	for _, l := range r {
		test.Transfers = append(test.Transfers, l.wanted.Transfers...)
	}
	return test
}

// shares splits the result of a round's test among its lanes. They keep the time of the whole round as their aggregate.
func (r round) shares(result *transfer.Result) []*transfer.Result {
	if len(r) == 1 {
		return []*transfer.Result{result}
	}
	shares := make([]*transfer.Result, len(r))
	first := 0
	for i, l := range r {
		share, end := *result, first+len(l.wanted.Transfers)
		share.Transfers, share.Executors, share.Aggregate.Bytes = result.Transfers[first:end], nil, 0
		for _, e := range result.Executors {
			if e.Transfers[0] >= first && e.Transfers[0] < end {
				e.Transfers = slices.Clone(e.Transfers)
				for j := range e.Transfers {
					e.Transfers[j] -= first
				}
				share.Executors = append(share.Executors, e)
				share.Aggregate.Bytes += e.Bytes
			}
		}
		shares[i], first = &share, end
	}
	return shares
}
