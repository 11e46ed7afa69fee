package guard

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errPlanted = errors.New("planted")

func TestFailuresAndPanicsNameTheCall(t *testing.T) {
	for _, g := range []*Guard{nil, New(time.Hour, nil)} {
		require.NoError(t, g.Call("fine", func() error { return nil }))
		err := g.Call("mmap", func() error { return errPlanted })
		require.ErrorIs(t, err, errPlanted)
		require.EqualError(t, err, "mmap: planted")
		require.EqualError(t, g.Call("mmap", func() error { panic("oops") }), "mmap: panic: oops")
	}
}

func TestARefusedCallIsMadeOnlyIfItReleases(t *testing.T) {
	g, made := New(time.Hour, func(string) error { return errPlanted }), 0
	call := func() error { made++; return nil }
	require.ErrorIs(t, g.Call("alloc", call), errPlanted)
	assert.Equal(t, 0, made)
	require.ErrorIs(t, g.Release("free", 0, call), errPlanted)
	assert.Equal(t, 1, made)
}

// stuckIn returns work that stays in a call until the test is over.
func stuckIn(t *testing.T, g *Guard, name string) func() error {
	return func() error { return g.Call(name, func() error { <-t.Context().Done(); return nil }) }
}

func TestAnOverdueCallIsAbandonedForGood(t *testing.T) {
	g := New(time.Millisecond, nil)
	err := g.Run(t.Context(), stuckIn(t, g, "hipMalloc"))
	require.ErrorIs(t, err, ErrAbandoned)
	require.ErrorContains(t, err, "hipMalloc")
	assert.Equal(t, err, g.Abandoned())
}

func TestCancellationAbandonsACallThatIsNotOverdue(t *testing.T) {
	g := New(time.Hour, nil)
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errPlanted)
	err := g.Run(ctx, stuckIn(t, g, "hipStreamSynchronize"))
	require.ErrorIs(t, err, ErrAbandoned)
	require.ErrorIs(t, err, errPlanted)
}

func TestSlowWorkIsNotAbandoned(t *testing.T) {
	g := New(time.Millisecond, nil)
	slow := func() error { time.Sleep(3 * checkInterval); return nil }
	require.NoError(t, g.Run(t.Context(), slow), "outside any call")
	require.NoError(t, g.Run(t.Context(), func() error { return g.Wait("wait", 1<<30, slow) }), "waiting for 1 GiB")
}

func TestAllowance(t *testing.T) {
	assert.Equal(t, 35*time.Second, Allowance(30*time.Second, 5e6))
	assert.Positive(t, Allowance(time.Second, math.MaxInt64))
}
