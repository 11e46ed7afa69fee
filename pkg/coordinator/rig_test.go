package coordinator

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
	"transferbench/pkg/collective"
	"transferbench/pkg/nic"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

var loopback = nic.Config{Transport: topology.TCP, Filter: "tcp:lo"}

// cpusOnly is a rank with host memory and the loopback interface.
var cpusOnly = Config{SkipGPUs: true, NIC: loopback}

// withGPU is a rank with the real GPU under `make test-gpu`, and otherwise fake ones, which must not leak.
func withGPU(t *testing.T) Config {
	if !testenv.RealGPU() {
		ledger := testenv.NewLedger(t)
		t.Setenv("FAKE_LEDGER", string(ledger))
		t.Cleanup(func() { require.Empty(t, ledger.Live(t)) })
	}
	return Config{ROCm: ROCm{Path: testenv.GPU(t)}, NIC: loopback}
}

// onRanks gives each of some ranks in this process a runner, and returns the error that they must all agree on.
func onRanks(t *testing.T, ranks int, config Config, body func(context.Context, *Runner) error) error {
	t.Helper()
	failures := collective.RunAll(t.Context(), collective.InProcess(ranks), func(ctx context.Context, g *collective.Group) error {
		runner, err := Open(ctx, g, config)
		if err != nil {
			return err
		}
		return errors.Join(body(ctx, runner), runner.Close(ctx))
	})
	for _, err := range failures[1:] {
		require.Equal(t, failures[0] == nil, err == nil)
		if err != nil {
			require.EqualError(t, err, failures[0].Error())
		}
	}
	return failures[0]
}

// testOf makes a short test of a line that is known to be right.
func testOf(r *Runner, text string, bytes int64) Test {
	line, err := transfer.Parse(text)
	if err != nil {
		panic(err)
	}
	test := Test{Options: transfer.DefaultOptions(&r.cluster[0])}
	test.Options.Iterations, test.Options.Warmups = 2, 1
	if test.Transfers, err = line.Expand(r.cluster, bytes); err != nil {
		panic(err)
	}
	return test
}

// runLine runs a line once and returns the last rank's result.
func runLine(t *testing.T, ranks int, config Config, text string, bytes int64, adjust func(*Test)) (result *transfer.Result, err error) {
	t.Helper()
	err = onRanks(t, ranks, config, func(ctx context.Context, r *Runner) error {
		test := testOf(r, text, bytes)
		if adjust != nil {
			adjust(&test)
		}
		measured, err := r.Run(ctx, test)
		if r.group.Rank() == ranks-1 {
			result = measured
		}
		return err
	})
	return result, err
}
