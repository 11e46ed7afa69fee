package page_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/report/export"
	"transferbench/internal/report/page"
	"transferbench/internal/testenv/recordtest"
	"transferbench/internal/verdict"
)

// smallFile has a matrix, a sweep and a ping-pong.
func smallFile(tb testing.TB) []byte {
	tests := slices.Concat(recordtest.NICPairs(2, 1), sweepRun().Tests[:3], recordtest.Alone(recordtest.PingPong(0, 1)))
	return recordtest.Run{Cluster: recordtest.Cluster(2, 1), Tests: tests, Samples: 4}.Bytes(tb)
}

// digest takes a file through everything that reads one, as a result and as a baseline. It reports whether the file could be read.
func digest(t *testing.T, file, sound []byte) bool {
	result, err := record.Read("damaged", bytes.NewReader(file))
	if err != nil {
		return false
	}
	other, err := record.Read("sound", bytes.NewReader(sound))
	require.NoError(t, err)
	limits, err := verdict.ParseLimits("limits", strings.NewReader("[[limit]]\ngpu='MI300X'\nmin_gb_per_s=1\nmax_spread_percent=1\nmax_imbalance_percent=1"))
	require.NoError(t, err)
	var history verdict.History
	for _, r := range []*record.Result{result, other, result} {
		history.AddEarlier(r)
	}
	runs := history.Verdicts(verdict.Policy{}, limits)
	require.NoError(t, page.Write(io.Discard, runs))
	for _, write := range []func(io.Writer, ...*verdict.Verdict) error{export.CSV, export.JUnit, export.Markdown, export.Prometheus} {
		require.NoError(t, write(io.Discard, runs[0]...))
	}
	var derivation verdict.Derivation
	if derivation.Add(result) == nil {
		_ = derivation.Write(io.Discard, verdict.DefaultMargin) // may refuse, but not crash
	}
	return true
}

func TestAbsurdNumbersCrashNothing(t *testing.T) {
	const trials = 200
	sound, random, number := smallFile(t), rand.New(rand.NewPCG(1, 1)), regexp.MustCompile(`\d[\d.]*`)
	absurd := map[bool][]string{
		false: {"0", "7", "9223372036854775807"},
		true:  {"0", "-1", "null", "1.7e308", "5e-324"},
	}
	read := 0
	for range trials {
		file := number.ReplaceAllFunc(sound, func(text []byte) []byte {
			isFigure := bytes.Contains(text, []byte("."))
			if choices := absurd[isFigure]; random.IntN(100) == 0 || isFigure && len(text) > 6 && random.IntN(5) == 0 {
				return []byte(choices[random.IntN(len(choices))])
			}
			return text
		})
		if digest(t, file, sound) {
			read++
		}
	}
	require.Greater(t, read, trials/2)
}

func FuzzResult(f *testing.F) {
	sound := smallFile(f)
	f.Add(sound)
	f.Fuzz(func(t *testing.T, file []byte) { digest(t, file, sound) })
}
