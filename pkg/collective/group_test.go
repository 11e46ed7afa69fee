package collective

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/guard"
	"transferbench/internal/testenv"
)

var errPlanted = errors.New("planted")

func planted(context.Context) error { return errPlanted }

func TestStatusIsPlainData(t *testing.T) {
	for field := range reflect.TypeFor[Status]().Fields() {
		element := field.Type
		for element.Kind() == reflect.Array {
			element = element.Elem()
		}
		assert.Contains(t, []reflect.Kind{reflect.Uint8, reflect.Int32}, element.Kind(), field.Name)
	}
}

func TestLongTextIsCutAtACharacter(t *testing.T) {
	s := member{}.capture(StageFill, errors.New(strings.Repeat("é", 2000)))
	assert.True(t, utf8.ValidString(s.Message()))
	assert.True(t, strings.HasSuffix(s.Message(), "é..."))
	assert.Greater(t, len(s.Message()), 2000)
}

func TestOneFailureReachesAllAndLeavesTheGroupUsable(t *testing.T) {
	cases := []struct {
		work  func(context.Context) error
		text  string
		match error
	}{
		{func(context.Context) error { return &guard.Error{Call: "mmap", Err: syscall.ENOMEM} }, "mmap: cannot allocate memory", syscall.ENOMEM},
		{func(context.Context) error { panic("planted") }, "panic: planted", nil},
		{func(context.Context) error { return fmt.Errorf("no GPU: %w", errors.ErrUnsupported) }, "no GPU: unsupported operation", errors.ErrUnsupported},
		{func(context.Context) error { return Interrupt{syscall.SIGPIPE} }, "interrupted by SIGPIPE", context.Canceled},
	}
	eachTransport(t, func(t *testing.T, configs []Config) {
		require.NoError(t, sameError(t, configs, func(ctx context.Context, g *Group) error {
			for rank := range g.Size() {
				for _, c := range cases {
					err := g.Step(ctx, StageAllocate, on(g, rank, c.work))
					assert.EqualError(t, err, fmt.Sprintf("rank %d (node%d): allocate: %s", rank, rank, c.text))
					for _, kind := range []error{syscall.ENOMEM, errors.ErrUnsupported, context.Canceled, ErrLost} {
						assert.Equal(t, errors.Is(c.match, kind), errors.Is(err, kind), "%v is %v", err, kind)
					}
				}
			}
			return g.Err()
		}))
	})
}

func TestStatusNamesTheCall(t *testing.T) {
	err := sameError(t, inProcess(t, 2), func(ctx context.Context, g *Group) error {
		return g.Step(ctx, StageShare, on(g, 1, func(context.Context) error {
			return fmt.Errorf("buffer 3: %w", &guard.Error{Call: "hipMemMap", Err: errPlanted})
		}))
	})
	s := statusOf(t, err)
	assert.Equal(t, []any{Failed, StageShare, int32(1), "node1", "hipMemMap"}, []any{s.Severity, s.Stage, s.Rank, s.HostName(), s.CallName()})
}

func TestTheCauseIsTheWorstFailureOnTheLowestRank(t *testing.T) {
	accounts := func(severities ...Severity) (all []account) {
		for rank, severity := range severities {
			all = append(all, account{Status: member{rank: rank}.status(severity, StageFill, "")})
		}
		return all
	}
	assert.EqualValues(t, 1, rule(accounts(OK, Failed, Failed)).Cause.Rank)
	assert.EqualValues(t, 2, rule(accounts(Cancelled, Unsupported, Failed)).Cause.Rank)
	assert.EqualValues(t, 1, rule(accounts(Failed, Interrupted, Failed)).Cause.Rank)
}

func TestAFailureOfAllRanksIsNoRanksFault(t *testing.T) {
	for _, configs := range [][]Config{{{}}, inProcess(t, 3), overSockets(t, 3)} {
		for _, err := range RunAll(t.Context(), configs, func(ctx context.Context, g *Group) error {
			return fmt.Errorf("test 1: %w", g.Step(ctx, StageCheck, planted))
		}) {
			require.EqualError(t, err, "test 1: planted")
			require.ErrorIs(t, err, errPlanted)
			assert.Equal(t, StageCheck, statusOf(t, err).Stage)
		}
	}
}

func TestAFailureCancelsEndlessWorkAndStaysTheCause(t *testing.T) {
	eachTransport(t, func(t *testing.T, configs []Config) {
		err := sameError(t, configs, func(ctx context.Context, g *Group) error {
			failure := g.Step(ctx, StageIterate, func(ctx context.Context) error {
				if g.Rank() == 2 {
					return errPlanted
				}
				<-ctx.Done()
				return errors.New("connection reset")
			})
			assert.NoError(t, g.Step(ctx, StageRelease, func(ctx context.Context) error { return ctx.Err() }))
			return failure
		})
		assert.EqualError(t, err, "rank 2 (node2): iterate: planted")
	})
}

func TestAnInterruptReachesAllAndLeavesTheGroupUsable(t *testing.T) {
	moments := map[string]func(interrupt func()) func(context.Context) error{
		"before its work": func(interrupt func()) func(context.Context) error { interrupt(); return planted },
		"in its work": func(interrupt func()) func(context.Context) error {
			return func(ctx context.Context) error { interrupt(); return untilCancelled(ctx) }
		},
		"after its work": func(interrupt func()) func(context.Context) error {
			return func(context.Context) error { interrupt(); return nil }
		},
	}
	for name, moment := range moments {
		t.Run(name, func(t *testing.T) {
			eachTransport(t, func(t *testing.T, configs []Config) {
				err := sameError(t, configs, func(ctx context.Context, g *Group) error {
					ctx, cancel := context.WithCancelCause(ctx)
					defer cancel(nil)
					work := untilCancelled
					if g.Rank() == 1 {
						work = moment(func() { cancel(Interrupt{syscall.SIGTERM}) })
					}
					stopped := g.Step(ctx, StageIterate, work)
					interrupt, _ := errors.AsType[Interrupt](stopped)
					assert.Equal(t, syscall.SIGTERM, interrupt.Signal)
					ranks, err := Gather(context.WithoutCancel(ctx), g, StageResults, func(context.Context) (int, error) { return g.Rank(), nil })
					assert.Equal(t, []int{0, 1, 2}, ranks)
					return errors.Join(stopped, err)
				})
				assert.EqualError(t, err, "rank 1 (node1): iterate: interrupted by SIGTERM")
			})
		})
	}
}

func TestARankThatLeavesTellsTheOthersWhy(t *testing.T) {
	exits := map[string]func() error{
		"rank 1 (node1): leave: planted":                                                              func() error { return errPlanted },
		"rank 1 (node1): leave: panic: planted":                                                       func() error { panic("planted") },
		"rank 1 (node1): leave: its goroutine exited":                                                 func() error { runtime.Goexit(); return nil },
		"rank 1 (node1): leave: out of step: it is at step 2 (leave), and rank 0 at step 2 (iterate)": func() error { return nil },
	}
	for want, exit := range exits {
		for _, configs := range [][]Config{inProcess(t, 3), overSockets(t, 3)} {
			var released atomic.Int32
			errs := RunAll(t.Context(), configs, func(ctx context.Context, g *Group) error {
				if g.Rank() == 1 {
					return exit()
				}
				err := barrier(ctx, g)
				assert.Equal(t, err, g.Err())
				return g.Step(ctx, StageRelease, func(context.Context) error { released.Add(1); return nil })
			})
			require.EqualError(t, errs[0], want)
			require.EqualError(t, errs[2], want)
			assert.EqualValues(t, 2, released.Load(), "an ended group still cleans up")
		}
	}
}

func TestAnotherKindOfStepIsOutOfStep(t *testing.T) {
	eachTransport(t, func(t *testing.T, configs []Config) {
		err := sameError(t, configs, func(ctx context.Context, g *Group) error {
			if g.Rank() != 2 {
				return barrier(ctx, g)
			}
			_, err := Gather(ctx, g, StageIterate, func(context.Context) (int, error) { return 1, nil })
			return err
		})
		assert.EqualError(t, err, "rank 2 (node2): iterate: out of step: it is at gather 2 (iterate), and rank 0 at step 2 (iterate)")
	})
}

func TestStepsDoNotNest(t *testing.T) {
	err := sameError(t, inProcess(t, 2), func(ctx context.Context, g *Group) error {
		return g.Step(ctx, StageFill, on(g, 1, func(ctx context.Context) error { return barrier(ctx, g) }))
	})
	assert.ErrorContains(t, err, "cannot nest")
}

func TestSlowWorkIsNotSilence(t *testing.T) {
	eachTransport(t, func(t *testing.T, configs []Config) {
		for rank := range configs {
			configs[rank].Timeout = time.Second
		}
		assert.NoError(t, sameError(t, configs, func(ctx context.Context, g *Group) error {
			return g.Step(ctx, StagePause, on(g, 0, func(context.Context) error { time.Sleep(2500 * time.Millisecond); return nil }))
		}))
	})
}

func TestAnInProcessRankThatNeverStartsIsLost(t *testing.T) {
	t.Parallel()
	configs := inProcess(t, 3)
	configs[0].Timeout = time.Second
	err := sameError(t, slices.Delete(configs, 1, 2), barrier)
	require.ErrorIs(t, err, ErrLost)
	assert.ErrorContains(t, err, "rank 1")
}

func TestReportComesBeforeAnyRankIsLetGo(t *testing.T) {
	configs := overSockets(t, 2)
	var reported atomic.Bool
	configs[0].Report = func(err error, shared bool) {
		time.Sleep(100 * time.Millisecond)
		reported.Store(shared && errors.Is(err, errPlanted))
	}
	fail := func(context.Context, *Group) error { return errPlanted }
	root := launch(t.Context(), configs[0], fail)
	require.Error(t, Run(t.Context(), configs[1], fail))
	assert.True(t, reported.Load())
	assert.Error(t, root())
}

func TestALoneStepAllocatesNothing(t *testing.T) {
	require.NoError(t, Run(t.Context(), Config{}, func(ctx context.Context, g *Group) error {
		count := 0
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			_ = g.Step(ctx, StageIterate, func(context.Context) error { count++; return nil })
		}))
		assert.Equal(t, 1+count, g.Exchanges(), "joining is one")
		return nil
	}))
}

func TestRunLeavesNothingBehind(t *testing.T) {
	goroutines := runtime.NumGoroutine()
	for _, configs := range [][]Config{inProcess(t, 5), overSockets(t, 5)} {
		require.Error(t, sameError(t, configs, func(ctx context.Context, g *Group) error { return g.Step(ctx, StageFill, on(g, 3, planted)) }))
	}
	testenv.Until(t, func() bool { return runtime.NumGoroutine() <= goroutines })
}
