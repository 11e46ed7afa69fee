package executor

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/host"
	"transferbench/internal/pattern"
	"transferbench/pkg/transfer"
)

// addPingPong adds both ends, and returns the timing one and the answering one.
func (r *cpuRig) addPingPong(laps int) (ping, pong *End) {
	flags := func() uintptr { return r.buffer(16, pattern.Zero()) }
	ping = &End{Device: r.setup.Device, Source: flags(), Outbox: flags(), Inbox: flags()}
	pong = &End{Device: r.setup.Device, Answers: true, Outbox: ping.Inbox, Inbox: ping.Outbox}
	job := Job{Index: len(r.setup.Jobs) / 2, Transfer: transfer.Transfer{PingPong: &transfer.PingPong{Laps: laps}}}
	for _, job.End = range []*End{ping, pong} {
		r.setup.Jobs = append(r.setup.Jobs, job)
	}
	return ping, pong
}

func TestPingPongTimesEachLapAndMovesItsFlag(t *testing.T) {
	r := newCPURig(t)
	r.setup.Options.PingPong.FlagBytes, r.setup.Options.PingPong.Stride = 10, 3
	ping, _ := r.addPingPong(5)
	e, sample := r.start(newPingPong)

	for range 2 {
		require.NoError(t, r.pool.Run(t.Context(), e.Tasks()))
		require.NoError(t, e.Collect(sample))
		require.Len(t, sample.Laps[0], 5)
		var sum time.Duration
		for _, lap := range sample.Laps[0] {
			assert.Positive(t, lap)
			sum += lap
		}
		assert.Equal(t, sum, sample.Jobs[0])
		assert.Empty(t, sample.Laps[1])
	}

	// With the untimed ones that was 14 laps: three times round the four places, and two more.
	for _, flags := range []uintptr{ping.Outbox, ping.Inbox} {
		assert.Equal(t, []byte{4, 0, 0, 4, 0, 0, 3, 0, 0, 3, 0, 0}, host.View(flags, 12))
	}
}

func TestPingPongWithoutAnAnswerEnds(t *testing.T) {
	t.Run("at its deadline", func(t *testing.T) {
		r := newCPURig(t)
		r.setup.Timeout = 20 * time.Millisecond
		r.addPingPong(5)
		e, sample := r.start(newPingPong)
		require.ErrorContains(t, r.pool.Run(t.Context(), e.Tasks()[:1]), "transfer 0: C0 saw no first flag within 20ms (TB_TIMEOUT)")
		assert.ErrorContains(t, e.Collect(sample), "did not run all its laps")
	})
	t.Run("with its context", func(t *testing.T) {
		r := newCPURig(t)
		r.addPingPong(5)
		e, _ := r.start(newPingPong)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, r.pool.Run(ctx, e.Tasks()[1:]), context.DeadlineExceeded)
	})
}

func TestSpinLimitEndsEveryWaitOfTheRankButBlamesOne(t *testing.T) {
	r := newCPURig(t)
	r.setup.Options.PingPong.SpinLimit = 1000
	_, unanswered := r.addPingPong(5)
	answeredOnce, _ := r.addPingPong(5)
	host.View(answeredOnce.Inbox, 1)[0] = 1
	e, _ := r.start(newPingPong)

	err := r.pool.Run(t.Context(), e.Tasks()[1:3])

	require.EqualError(t, err, "transfer 1: C0 saw no flag in lap 1 of 5 within 1000 polls (PNP_SPIN_LIMIT) or 1m0s (TB_TIMEOUT)")
	assert.Zero(t, host.View(unanswered.Outbox, 1)[0])
}

func TestFlagComesFromItsSource(t *testing.T) {
	r := newCPURig(t)
	r.setup.Timeout = 20 * time.Millisecond
	ping, _ := r.addPingPong(5)
	host.View(ping.Source, 1)[0] = 40
	e, _ := r.start(newPingPong)

	require.ErrorContains(t, r.pool.Run(t.Context(), e.Tasks()), "saw no first flag", "a wrong flag is no flag")
	assert.EqualValues(t, 41, host.View(ping.Outbox, 1)[0])
}
