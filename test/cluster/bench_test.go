package cluster

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

// copies is a test of small copies, dealt out to the ranks in turn.
func copies(count, ranks int) (transfers []transfer.Transfer) {
	for i := range count {
		rank := i % ranks
		memory := []transfer.Memory{{Kind: transfer.HostPinned, Rank: rank}}
		executor := transfer.Executor{Device: transfer.Device{Kind: transfer.CPU, Rank: rank}}
		transfers = append(transfers, transfer.Transfer{
			Route: transfer.Route{Sources: memory, Executor: executor, Destinations: memory}, SubExecutors: 1, Bytes: 4096,
		})
	}
	return transfers
}

// runOnce is a whole job of one rank: discovery, one test with the default options, and release.
func runOnce(ctx context.Context, g *collective.Group, transfers []transfer.Transfer) error {
	runner, err := coordinator.Open(ctx, g, coordinator.Config{SkipGPUs: true, RaiseGOMAXPROCS: true})
	if err != nil {
		return err
	}
	_, err = runner.Run(ctx, coordinator.Test{Transfers: transfers, Options: transfer.DefaultOptions(&runner.Cluster()[0])})
	return errors.Join(err, runner.Close(ctx))
}

// BenchmarkRanksSockets times whole jobs of the real binary: join, one small test, leave. The target is 10 s for 256.
func BenchmarkRanksSockets(b *testing.B) {
	for _, ranks := range []int{4, 16, 64, 256} {
		b.Run(fmt.Sprint(ranks), func(b *testing.B) {
			j := testenv.Job{Ranks: ranks, Program: testenv.Binary(b), Args: []string{"cmdline", "4K", copyOnAll}}
			for b.Loop() {
				r := j.Run(b)
				require.Zero(b, r.Processes[0].Status(), r.Processes[0].Output())
				require.Equal(b, ranks, strings.Count(r.Output(), "Executor: Rank"))
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/job")
		})
	}
}

// BenchmarkRanksInProcess times a test of 8 transfers per rank. The target is 10 s for 1,024 ranks,
// and a cost per rank that is near linear in the list of transfers: a steady ns/rank/transfer.
func BenchmarkRanksInProcess(b *testing.B) {
	for _, ranks := range []int{64, 256, 1024} {
		b.Run(fmt.Sprint(ranks), func(b *testing.B) {
			transfers := copies(8*ranks, ranks)
			runtime.GC()
			for b.Loop() {
				errs := collective.RunAll(b.Context(), collective.InProcess(ranks), func(ctx context.Context, g *collective.Group) error {
					return runOnce(ctx, g, transfers)
				})
				require.NoError(b, errs[0])
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/job")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*ranks*len(transfers)), "ns/rank/transfer")
		})
	}
}
