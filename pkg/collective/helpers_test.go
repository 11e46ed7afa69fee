package collective

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

type body = func(context.Context, *Group) error

func hostOf(rank int) string { return fmt.Sprint("node", rank) }

func inProcess(_ testing.TB, ranks int) []Config {
	configs := InProcess(ranks)
	for rank := range configs {
		configs[rank].Host = hostOf(rank)
	}
	return configs
}

func overSockets(tb testing.TB, ranks int) []Config {
	sockets := SocketConfig{Address: "127.0.0.1", Bind: "127.0.0.1", Port: testenv.FreePort(tb)}
	configs := make([]Config, ranks)
	for rank := range configs {
		configs[rank] = Config{Mode: ModeSockets, Rank: rank, Size: ranks, Host: hostOf(rank), Sockets: sockets}
	}
	return configs
}

// eachTransport runs a test on three ranks of each transport that fits in one process.
func eachTransport(t *testing.T, test func(t *testing.T, configs []Config)) {
	t.Parallel()
	for name, configure := range map[string]func(testing.TB, int) []Config{"in-process": inProcess, "sockets": overSockets} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, configure(t, 3))
		})
	}
}

// sameError runs the ranks and returns the error that they must all have.
func sameError(t *testing.T, configs []Config, run body) error {
	t.Helper()
	errs := RunAll(t.Context(), configs, run)
	for _, err := range errs {
		assert.Equal(t, fmt.Sprint(errs[0]), fmt.Sprint(err))
	}
	return errs[0]
}

// launch starts one rank, and returns a function that waits for its error.
func launch(ctx context.Context, config Config, run body) func() error {
	done := make(chan error, 1)
	go func() { done <- Run(ctx, config, run) }()
	return func() error { return <-done }
}

func barrier(ctx context.Context, g *Group) error { return g.Step(ctx, StageIterate, nil) }

// on returns work that only one rank does.
func on(g *Group, rank int, work func(context.Context) error) func(context.Context) error {
	if g.Rank() != rank {
		return nil
	}
	return work
}

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func statusOf(t *testing.T, err error) *Status {
	t.Helper()
	var shared *Error
	require.ErrorAs(t, err, &shared)
	return &shared.Status
}
