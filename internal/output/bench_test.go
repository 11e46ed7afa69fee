package output_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/report/export"
	"transferbench/internal/report/page"
	. "transferbench/internal/testenv/recordtest"
	"transferbench/internal/verdict"
	"transferbench/pkg/transfer"
)

func smallTests(n int) Run {
	transfers := make([]transfer.Transfer, n)
	for i := range transfers {
		transfers[i] = Copy(0, i%8, i/8%8)
		transfers[i].Bytes = int64(4096 + 4*(i/64))
	}
	return Run{Cluster: Cluster(1, 8), Tests: Alone(transfers...)}
}

// BenchmarkCommands does the work of each command, from the bytes of its files to those of its output.
// Each kind of result comes in two sizes, a factor of ten apart.
func BenchmarkCommands(b *testing.B) {
	for _, size := range []struct {
		name string
		run  func() Run
	}{
		{"20-hosts", func() Run { return Run{Cluster: Cluster(20, 8), Tests: NICPairs(20, 8)} }},
		{"64-hosts", func() Run { return Run{Cluster: Cluster(64, 8), Tests: NICPairs(64, 8)} }},
		{"25000-tests", func() Run { return smallTests(25_000) }},
		{"250000-tests", func() Run { return smallTests(250_000) }},
	} {
		b.Run(size.name, func(b *testing.B) { benchmarkCommands(b, size.run().Bytes(b)) })
	}
}

func benchmarkCommands(b *testing.B, file []byte) {
	limits, err := verdict.ParseLimits("limits", strings.NewReader("[[limit]]\ngpu = 'MI300X'\npath = 'G*->*->G*'\nmin_gb_per_s = 1\nmax_spread_percent = 50"))
	require.NoError(b, err)
	read := func() *record.Result {
		result, err := record.Read("result", bytes.NewReader(file))
		require.NoError(b, err)
		return result
	}
	for _, command := range []struct {
		name string
		run  func(*record.Result) error
	}{
		{"read", func(*record.Result) error { return nil }},
		{"compare-5", func(result *record.Result) error {
			c := verdict.NewComparison(result)
			for range 5 {
				c.AddBaseline(read())
			}
			return export.Text(io.Discard, c.Verdict(verdict.Policy{Threshold: verdict.DefaultThreshold}))
		}},
		{"check", func(result *record.Result) error { return export.Text(io.Discard, verdict.Check(limits, result)) }},
		{"report", func(result *record.Result) error {
			return page.Write(io.Discard, [][]*verdict.Verdict{{verdict.OfRun(result)}})
		}},
	} {
		b.Run(command.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, command.run(read()))
			}
		})
	}
}
