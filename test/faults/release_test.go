package faults

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/guard"
	"transferbench/internal/testenv"
	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

func TestLentMemoryOutlivesASlowBorrower(t *testing.T) {
	const borrower, owner = 0, 1
	config := coordinator.Config{ROCm: coordinator.ROCm{Path: testenv.FakeROCm(t)}}
	line, err := transfer.Parse("1 1 (R0G0->R0G0->R1G0)")
	require.NoError(t, err)

	var running, unmapped, freed atomic.Bool
	watch := func(rank int, call string) error {
		switch {
		case call != "hipMemUnmap" || !running.Load():
		case rank == borrower:
			time.Sleep(200 * time.Millisecond)
			unmapped.Store(true)
		case rank == owner:
			assert.True(t, unmapped.Load(), "the owner gave up memory that the borrower still had")
			freed.Store(true)
		}
		return nil
	}
	failures := collective.RunAll(t.Context(), collective.InProcess(2), func(ctx context.Context, g *collective.Group) error {
		ctx = guard.With(ctx, guard.New(testenv.Patience, func(call string) error { return watch(g.Rank(), call) }))
		runner, err := coordinator.Open(ctx, g, config)
		if err != nil {
			return err
		}
		running.Store(true)
		test := coordinator.Test{Options: transfer.DefaultOptions(&runner.Cluster()[0])}
		if test.Transfers, err = line.Expand(runner.Cluster(), 1024); err == nil {
			_, err = runner.Run(ctx, test)
		}
		return errors.Join(err, runner.Close(ctx))
	})
	require.NoError(t, errors.Join(failures...))
	assert.True(t, freed.Load())
}
