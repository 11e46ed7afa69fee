package verdict_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"transferbench/internal/record"
	. "transferbench/internal/testenv/recordtest"
	"transferbench/internal/verdict"
	"transferbench/pkg/transfer"
)

func check(tb testing.TB, text string, run Run) *verdict.Verdict {
	tb.Helper()
	limits, err := verdict.ParseLimits("limits.toml", strings.NewReader(text))
	require.NoError(tb, err, text)
	return verdict.Check(limits, run.Result(tb))
}

// assorted has a copy within a GPU, one by DMA engine, a pair, a send to another rank, a ping-pong and a summary.
func assorted() Run {
	dma := Copy(0, 0, 1)
	dma.Executor.Kind, dma.Executor.HasSub, dma.Bytes, dma.SubExecutors = transfer.DMA, true, 1<<20, 1
	run := Run{
		Cluster: Cluster(2, 2), Preset: "mix",
		Tests: append(Alone(Copy(0, 0, 0), dma, Send(0, 1, 1, 0), PingPong(0, 1)), []transfer.Transfer{Copy(1, 0, 1), Copy(1, 1, 0)}),
		More:  []record.Record{record.Summary{Figures: []record.Figure{{Name: "average", Path: "R1", Unit: record.GBps, Value: 50}}}},
	}
	run.Cluster[1].GPUs[0].Name, run.Cluster[1].GPUs[1].Name = "NVIDIA GH200", "NVIDIA GH200"
	return run
}

func TestSelectors(t *testing.T) {
	for selector, picked := range map[string]int{
		``:                             5,
		`preset = "MIX"`:               5,
		`preset = "a2a"`:               0,
		`gpu = "mi300x"`:               3,
		`gpu = "gfx942"`:               5,
		`gpu = "GH200"`:                2,
		`gpu = "H200"`:                 0,
		`path = "*"`:                   5,
		`path = "G*->G*->G*"`:          3,
		`path = "(g0 g0 g*)"`:          2,
		`path = "G0 → G0 → G1"`:        1,
		`path = "R1G*->*->*"`:          2,
		`path = "*->D*->*"`:            1,
		`path = "*->D0.*->*"`:          1,
		`path = "*->I1.0->R1G0"`:       1,
		`path = "G*->G*->G*G*"`:        0,
		`reach = "device"`:             1,
		`reach = "host"`:               3,
		`reach = "cluster"`:            1,
		`test = 5`:                     2,
		`bytes = "1M"`:                 1,
		`bytes = 268435456`:            4,
		`sub_executors = 1`:            1,
		`together = 2`:                 2,
		`options = ""`:                 5,
		`options = "GFX_UNROLL=2"`:     0,
		`figure = "executor"`:          5,
		`figure = "test aggregate"`:    1,
		`figure = "Average"`:           1,
		"figure='average'\npath='R0'":  0,
		"figure='executor'\npath='G1'": 1,
	} {
		v := check(t, "[[limit]]\nmin_gb_per_s = 1000\n"+selector, assorted())
		assert.Equal(t, picked, v.Count(verdict.Missed), selector)
		assert.NotEqual(t, verdict.Pass, v.Outcome, selector)
	}
}

func TestALimitHoldsForEachLink(t *testing.T) {
	const limit = "[[limit]]\nmin_gb_per_s = 45"
	met := check(t, limit, allToAll())
	assert.Equal(t, "1 limit met", met.Headline)
	assert.Equal(t, "the worst of 56", met.Rows[0].Detail)
	assert.Less(t, float64(met.Rows[0].Measured), 49.7)

	missed := check(t, limit, slowed(allToAll(), 0.8, is(Copy(0, 3, 5))))
	assert.Equal(t, []string{"node00 GPU 3 (0000:35:00.0) -> GPU 5 (0000:55:00.0)"}, failures(missed))
}

func TestCheckOutcomes(t *testing.T) {
	const met, other = "[[limit]]\nmin_gb_per_s = 40\n", "[[limit]]\nmin_gb_per_s = 40\npreset = 'p2p'\n"
	edit := func(change func(*transfer.TransferResult)) func(*Run) {
		return func(r *Run) { r.Edit = func(r *transfer.Result) { change(&r.Transfers[0]) } }
	}
	unvalidated := edit(func(r *transfer.TransferResult) { r.Validation = transfer.NotChecked })
	doubtful := edit(func(r *transfer.TransferResult) { r.Doubts = []string{"placement is unverified"} })
	for i, c := range []struct {
		limits  string
		change  func(*Run)
		outcome verdict.Outcome
	}{
		{"[[limit]]\nmax_latency_us = 2.2\nmax_p99_us = 3.3\nmax_spread_percent = 2\nmax_imbalance_percent = 5", nil, verdict.Pass},
		{"[[limit]]\nmax_latency_us = 1.8\npath = 'N->G0->*'", nil, verdict.Fail},
		{"[[limit]]\nmax_latency_us = 1.8\npath = '(*->G*->*) + (*->G1->*)'", nil, verdict.Fail},
		{"[[limit]]\nmax_latency_us = 1.8\npath = '*->G*->* + *->C*->*'", nil, verdict.NoVerdict},
		{"[[limit]]\nmax_p99_us = 2.5", nil, verdict.Fail},
		{"[[limit]]\nmax_spread_percent = 20", edit(func(r *transfer.TransferResult) { r.SamplesNs[3] *= 2 }), verdict.Fail},
		{"[[limit]]\nmax_spread_percent = 20", func(r *Run) { r.Samples = 1 }, verdict.NoVerdict},
		{"[[limit]]\nmax_imbalance_percent = 5", func(r *Run) { *r = slowed(*r, 0.9, is(Copy(1, 1, 0))) }, verdict.Fail},
		{"[expect]\nranks = 2\ngpus = 2\nnics = 2", nil, verdict.Pass},
		{"[expect]\nranks = 3\n" + met, nil, verdict.Fail},
		{"[expect]\ngpus = 0\n" + met, nil, verdict.Fail},
		{"[expect]\nnics = 2\n" + met, func(r *Run) { r.Cluster[1].NICs[0].Active = false }, verdict.Fail},
		{met + "[[limit]]\nmin_gb_per_s = 1\npath = 'G7->*->*'", nil, verdict.NoVerdict},
		{met + other, nil, verdict.NoVerdict},
		{"skip_other_presets = true\n" + met + other, nil, verdict.Pass},
		{"skip_other_presets = true\n[expect]\nranks = 2\n" + other, nil, verdict.NoVerdict},
		{"skip_other_presets = true\n" + met + met + "gpu = 'MI355X'", nil, verdict.NoVerdict},
		{"skip_other_gpus = true\n" + met + met + "gpu = 'MI355X'", nil, verdict.Pass},
		{met, unvalidated, verdict.NoVerdict},
		{met + "figure = 'executor'", unvalidated, verdict.NoVerdict},
		{met + "figure = 'average'", unvalidated, verdict.NoVerdict},
		{met, doubtful, verdict.NoVerdict},
		{"accept_doubts = ['placement']\n" + met, doubtful, verdict.Pass},
		{"[[limit]]\nmin_gb_per_s = 60", doubtful, verdict.Fail},
		{met, edit(func(r *transfer.TransferResult) { r.Failure = &transfer.Failure{} }), verdict.Fail},
		{met, func(r *Run) { r.End.Status = record.Failed }, verdict.Fail},
		{met, func(r *Run) { r.End.Status = record.Interrupted }, verdict.NoVerdict},
	} {
		run := assorted()
		if c.change != nil {
			c.change(&run)
		}
		v := check(t, c.limits, run)
		assert.Equal(t, c.outcome, v.Outcome, "case %d: %s\n%s", i, v.Headline, c.limits)
	}
}

const clean = "# Links\n[[limit]]\npreset = \"mix\"\npath = \"G*->G*->G*\"\nmin_gb_per_s = 45.5\n"

func TestLimitsAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	wanted := check(t, clean, assorted()).Rows[0]
	for _, text := range []string{
		"\ufeff" + clean, utf16, strings.TrimSpace(clean), strings.ToUpper(clean),
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", " # why\n\t "),
		strings.ReplaceAll(clean, " ", "\u00a0"), strings.ReplaceAll(clean, "->", "→"), strings.ReplaceAll(clean, "-", "–"),
		strings.NewReplacer(` "`, " “", `"`, "”").Replace(clean),
	} {
		v := check(t, text, assorted())
		require.Len(t, v.Rows, 1)
		assert.Equal(t, []any{wanted.Expected, wanted.Measured, wanted.Detail}, []any{v.Rows[0].Expected, v.Rows[0].Measured, v.Rows[0].Detail}, "%q", text)
	}
}

func TestBadLimitsNameTheirFault(t *testing.T) {
	for text, message := range map[string]string{
		"":                                    "no [[limit]]",
		"\x7fELF\x00":                         "binary file",
		`{"type":"run"}`:                      "the limits come first",
		"[[limit]]\npath = '*'":               "limit 1 (*) sets no bound",
		"[[limit]]\nmin_gb_per_s = 45,5":      "limits.toml:2:",
		"[[limit]]\nmin_gb_per_s = '45'":      "limits.toml:2: limit.min_gb_per_s: must be a number above 0",
		"[[limit]]\nmin_gb_per_s = nan":       "must be a number above 0",
		"[[limit]]\nmax_p99_us = inf":         "must be a number above 0",
		"[[limit]]\nmin_gb_per_s = 0":         "must be a number above 0",
		"[[limit]]\nmin_gb_per_sec = 1":       "did you mean min_gb_per_s?",
		"[[limits]]\nmin_gb_per_s = 1":        "did you mean limit?",
		"[expect]\nskip_other_gpus = true":    "in [expect], where these can stand: ranks, gpus, nics",
		"[[limit]]\npath = 'G0->G1'":          "limits.toml:2: limit.path: G0->G1 is no path pattern",
		"[[limit]]\nreach = 'far'":            `must be "device", "host" or "cluster"`,
		"[[limit]]\nbytes = 'lots'":           "not a number",
		"[[limit]]\ntest = 0":                 "must be 1 or more",
		"accept_doubts = ['']\n" + clean:      "every doubt",
		clean + "MIN_GB_PER_S = 1":            "twice",
		"a = " + strings.Repeat("[\n", 1<<20): "limits.toml:101: a line may",
		strings.Repeat("a.", 1<<20):           "limits.toml:1: a line may",
		strings.Repeat(clean, 10001):          "at most 10000 limits",
		strings.Repeat("# filler\n", 1<<20):   "at most 4 MiB",
	} {
		_, err := verdict.ParseLimits("limits.toml", strings.NewReader(text))
		assert.ErrorContains(t, err, message)
	}
}

func derive(tb testing.TB, runs ...Run) string {
	tb.Helper()
	var derivation verdict.Derivation
	for _, run := range runs {
		require.NoError(tb, derivation.Add(run.Result(tb)))
	}
	var text bytes.Buffer
	require.NoError(tb, derivation.Write(&text, verdict.DefaultMargin))
	return text.String()
}

func TestDerivedLimitsPassAnotherRunAndFailASlowOne(t *testing.T) {
	limits := derive(t, assorted())
	again := assorted()
	again.Seed = 7
	assert.Equal(t, verdict.Pass, check(t, limits, again).Outcome, limits)
	for _, test := range again.Tests {
		assert.Equal(t, verdict.Fail, check(t, limits, slowed(again, 0.85, is(test[0]))).Outcome)
	}
}

func TestLimitsOfOneHostServeACluster(t *testing.T) {
	fastLink := func(run Run) Run {
		return slowed(run, 2, func(t *transfer.Transfer) bool { return t.Sources[0].Index == 0 && t.Destinations[0].Index == 1 })
	}
	limits := derive(t, fastLink(allToAll()))
	assert.Equal(t, 2, strings.Count(limits, "[[limit]]"), limits)
	cluster := fastLink(Run{Cluster: Cluster(16, 8), Preset: "a2a", Tests: AllToAll(16, 8)})
	assert.Equal(t, verdict.Pass, check(t, limits, cluster).Outcome)
	assert.Equal(t, []string{"node09 GPU 0 (0000:05:00.0) -> GPU 1 (0000:15:00.0)"}, failures(check(t, limits, slowed(cluster, 0.6, is(Copy(9, 0, 1))))),
		"a fast link is not let off with what the slow ones achieve")
}

func TestOnlyASoundResultGivesLimits(t *testing.T) {
	failed, unvalidated := allToAll(), allToAll()
	failed.End.Status = record.Failed
	unvalidated.Edit = func(r *transfer.Result) { r.Transfers[9].Validation = transfer.NotChecked }
	require.ErrorContains(t, new(verdict.Derivation).Add(failed.Result(t)), "not from a good machine")
	require.ErrorContains(t, new(verdict.Derivation).Add(unvalidated.Result(t)), "not validated")
}

func FuzzLimits(f *testing.F) {
	f.Add(clean)
	f.Add(derive(f, assorted()))
	result := assorted().Result(f)
	f.Fuzz(func(t *testing.T, text string) {
		if limits, err := verdict.ParseLimits("fuzz", strings.NewReader(text)); err == nil {
			assert.NotEmpty(t, verdict.Check(limits, result).Rows)
		}
	})
}
