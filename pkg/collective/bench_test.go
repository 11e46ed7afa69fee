package collective

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

func idle(context.Context) error { return nil }

// timeExchanges prints the nanoseconds of one step in the best of many batches, as testdata/allreduce.c does.
func timeExchanges(ctx context.Context, g *Group) error {
	const batches, batch = 500, 200
	best := time.Hour
	for range batches {
		start := time.Now()
		for range batch {
			if err := g.Step(ctx, StageIterate, idle); err != nil {
				return err
			}
		}
		best = min(best, time.Since(start))
	}
	if g.Rank() == 0 {
		fmt.Println(best.Nanoseconds() / batch)
	}
	return nil
}

// BenchmarkRanksMPIExchange compares a step of two ranks with MPI_Allreduce from C. The target is 2x, or 2 µs.
func BenchmarkRanksMPIExchange(b *testing.B) {
	for launcher, compiler := range map[testenv.Launcher]string{testenv.OpenMPI4: "mpicc.openmpi", testenv.MPICH: "mpicc.mpich"} {
		b.Run(string(launcher), func(b *testing.B) {
			peer := testenv.Job{Launcher: launcher, Program: filepath.Join(b.TempDir(), "allreduce")}
			testenv.Run(b, exec.Command(testenv.NeedProgram(b, compiler), "-O2", "-o", peer.Program, "testdata/allreduce.c"))
			ours, theirs := nanoseconds(b, scenario(launcher, "time")), nanoseconds(b, peer)
			b.ReportMetric(ours, "ns/op")
			b.ReportMetric(theirs, "C-ns/op")
			b.ReportMetric(ours/theirs, "x-C")
		})
	}
}

func nanoseconds(b *testing.B, job testenv.Job) float64 {
	job.Ranks = 2
	value, err := strconv.ParseFloat(strings.TrimSpace(job.Run(b).Output()), 64)
	require.NoError(b, err)
	return value
}

func BenchmarkStep(b *testing.B) {
	for _, c := range []struct {
		name      string
		configure func(testing.TB, int) []Config
		sizes     []int
	}{{"in-process", inProcess, []int{1, 2, 1024}}, {"sockets", overSockets, []int{2, 16, 64, 256, 1024}}} {
		for _, size := range c.sizes {
			b.Run(fmt.Sprintf("%s/%d", c.name, size), func(b *testing.B) {
				b.ReportAllocs()
				errs := RunAll(b.Context(), c.configure(b, size), func(ctx context.Context, g *Group) (err error) {
					if g.Rank() == 0 {
						b.ResetTimer()
						defer b.StopTimer()
					}
					for i := 0; i < b.N && err == nil; i++ {
						err = g.Step(ctx, StageIterate, idle)
					}
					return err
				})
				require.NoError(b, errs[0])
			})
		}
	}
}
