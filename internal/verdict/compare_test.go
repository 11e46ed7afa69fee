package verdict_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	. "transferbench/internal/testenv/recordtest"
	"transferbench/internal/verdict"
	"transferbench/pkg/transfer"
)

var usual = verdict.Policy{Threshold: verdict.DefaultThreshold}

func allToAll() Run { return Run{Cluster: Cluster(1, 8), Preset: "a2a", Tests: AllToAll(1, 8)} }

// compare judges a result against that many runs of a baseline, each with noise of its own.
func compare(tb testing.TB, policy verdict.Policy, baselines int, baseline, result Run) *verdict.Verdict {
	tb.Helper()
	c := verdict.NewComparison(result.Result(tb))
	for i := range baselines {
		baseline.Seed = result.Seed*100 + 1 + uint64(i)
		c.AddBaseline(baseline.Result(tb))
	}
	return c.Verdict(policy)
}

// slowed multiplies the bandwidth of the transfers chosen.
func slowed(run Run, factor float64, chosen func(*transfer.Transfer) bool) Run {
	model := run.Model
	run.Model = func(t *transfer.Transfer) Behaviour {
		b := Steady
		if model != nil {
			b = model(t)
		}
		if chosen(t) {
			b.GBps *= factor
		}
		return b
	}
	return run
}

func is(wanted transfer.Transfer) func(*transfer.Transfer) bool {
	return func(t *transfer.Transfer) bool {
		return t.Executor == wanted.Executor && t.Destinations[0] == wanted.Destinations[0]
	}
}

func every(*transfer.Transfer) bool { return true }

func behaving(run Run, b Behaviour) Run {
	run.Model = func(*transfer.Transfer) Behaviour { return b }
	return run
}

// failures names where each failing row is.
func failures(v *verdict.Verdict) (places []string) {
	for i := range v.Rows {
		if v.Rows[i].Outcome == verdict.Fail {
			places = append(places, v.Where(&v.Rows[i]))
		}
	}
	return places
}

func TestSevenPercentInOneOf56(t *testing.T) {
	planted := Copy(0, 3, 5)
	noisyNeighbours := allToAll()
	noisyNeighbours.Model = func(t *transfer.Transfer) Behaviour {
		if is(planted)(t) {
			return Behaviour{GBps: 50, SampleNoise: 0.002, RunNoise: 0.002}
		}
		return Behaviour{GBps: 50, SampleNoise: 0.1, RunNoise: 0.1}
	}
	for name, c := range map[string]struct {
		run       Run
		baselines int
	}{
		"five baselines":         {allToAll(), 5},
		"two baselines":          {behaving(allToAll(), Behaviour{GBps: 50, SampleNoise: 0.002, RunNoise: 0.002}), 2},
		"one baseline":           {behaving(allToAll(), Behaviour{GBps: 50, SampleNoise: 0.01}), 1},
		"among noisy neighbours": {noisyNeighbours, 5},
	} {
		found := 0
		for seed := range uint64(20) {
			result := slowed(c.run, 0.93, is(planted))
			result.Seed = seed
			if slices.Equal(failures(compare(t, usual, c.baselines, c.run, result)), []string{"node00 GPU 3 (0000:35:00.0) -> GPU 5 (0000:55:00.0)"}) {
				found++
			}
		}
		assert.GreaterOrEqual(t, found, 19, name)
	}
}

func TestSevenPercentInOneOf250000(t *testing.T) {
	run := Run{Cluster: Cluster(64, 8), Tests: NICPairs(64, 8)}
	v := compare(t, usual, 3, run, slowed(run, 0.93, is(Send(41, 2, 7, 6))))
	assert.Equal(t, []string{"node41 GPU 2 (0000:25:00.0) -> NIC 2 mlx5_2 (0000:29:00.0) -> node07 NIC 6 mlx5_6 (0000:69:00.0) -> GPU 6 (0000:65:00.0)"}, failures(v))
	assert.Len(t, v.Rows, 512*511)
}

func TestNoiseRarelyFails(t *testing.T) {
	const trials = 60
	few, many := Run{Cluster: Cluster(1, 8), Tests: Alone(AllToAll(1, 8)[0][:5]...)}, allToAll()
	mixed := many
	mixed.Model = func(t *transfer.Transfer) Behaviour {
		return Behaviour{GBps: 50, SampleNoise: 0.005, RunNoise: 0.002 * math.Exp2(float64(t.Sources[0].Index))}
	}
	for name, c := range map[string]struct {
		run       Run
		baselines int
	}{
		"5 cells whose runs differ":     {behaving(few, Behaviour{GBps: 50, SampleNoise: 0.003, RunNoise: 0.08}), 5},
		"56 cells whose runs differ":    {behaving(many, Behaviour{GBps: 50, SampleNoise: 0.003, RunNoise: 0.08}), 5},
		"56 cells whose samples differ": {behaving(many, Behaviour{GBps: 50, SampleNoise: 0.15}), 1},
		"56 cells of all kinds":         {mixed, 5},
	} {
		passed := 0
		for seed := range uint64(trials) {
			result := c.run
			if result.Seed = seed; compare(t, usual, c.baselines, c.run, result).Outcome == verdict.Pass {
				passed++
			}
		}
		t.Log(name, passed)
		assert.GreaterOrEqual(t, passed, trials*19/20, name)
	}
}

func TestThreshold(t *testing.T) {
	result := slowed(allToAll(), 0.93, is(Copy(0, 3, 5)))
	assert.Equal(t, verdict.Pass, compare(t, verdict.Policy{Threshold: 0.1}, 5, allToAll(), result).Outcome)

	v := compare(t, usual, 5, allToAll(), slowed(allToAll(), 1.2, is(Copy(0, 3, 5))))
	assert.Equal(t, verdict.Pass, v.Outcome)
	assert.Equal(t, 1, v.Count(verdict.Improved))
}

func TestALossThatAllShareShowsThroughNoise(t *testing.T) {
	noisy := behaving(allToAll(), Behaviour{GBps: 50, SampleNoise: 0.01, RunNoise: 0.15})
	v := compare(t, usual, 5, noisy, slowed(noisy, 0.8, every))
	require.Equal(t, verdict.Fail, v.Outcome)
	assert.Equal(t, "all measurements together", v.Rows[0].Name)
}

func TestWorstComesFirstAndTheCommonPartIsNamed(t *testing.T) {
	touches := func(t *transfer.Transfer) bool { return t.Sources[0].Index == 6 || t.Destinations[0].Index == 6 }
	v := compare(t, usual, 5, allToAll(), slowed(slowed(allToAll(), 0.8, touches), 0.5, is(Copy(0, 2, 6))))
	assert.Equal(t, "14 regressions; node00 GPU 6 (0000:65:00.0) is in 14", v.Headline)
	assert.InDelta(t, -0.6, float64(v.Rows[0].Change()), 0.02)
}

func TestLatencyIsJudgedTheRightWayRound(t *testing.T) {
	run := Run{Cluster: Cluster(1, 2), Tests: Alone(PingPong(0, 1))}
	longer := compare(t, usual, 5, run, slowed(run, 0.5, every))
	assert.Equal(t, verdict.Fail, longer.Outcome)
	assert.InDelta(t, 1, float64(longer.Rows[0].Change()), 0.05)
	assert.Equal(t, verdict.Improved, compare(t, usual, 5, run, slowed(run, 2, every)).Rows[0].Label)
}

func TestAnExecutorThatAloneGotSlower(t *testing.T) {
	run := Run{Cluster: Cluster(1, 2), Tests: Alone(Copy(0, 0, 1))}
	result := run
	result.Edit = func(r *transfer.Result) {
		r.Executors[0].SamplesNs = slices.Repeat([]float64{2 * r.Executors[0].MeanNs}, 10)
	}
	assert.Equal(t, []string{"node00 GPU 0 (0000:05:00.0)"}, failures(compare(t, usual, 5, run, result)))
}

func TestHostsInAnotherOrderOrByOtherNames(t *testing.T) {
	pairs := Run{Cluster: Cluster(4, 1), Tests: Alone(slices.Concat(NICPairs(4, 1)...)...)}
	slowRank := func(rank int) Run {
		return slowed(pairs, 0.5, func(t *transfer.Transfer) bool { return t.Executor.Rank == rank })
	}
	moved := slowRank(3)
	moved.Cluster = Cluster(4, 1)
	moved.Cluster[0].Name, moved.Cluster[3].Name = "spare", "node00"
	assert.Equal(t, verdict.Pass, compare(t, usual, 5, slowRank(0), moved).Outcome, "the slow host has moved to rank 3")

	renamed := slowRank(0)
	renamed.Cluster = Cluster(8, 1)[4:]
	assert.Equal(t, verdict.Pass, compare(t, usual, 5, slowRank(0), renamed).Outcome)

	tied := Run{Cluster: Cluster(2, 1), Tests: Alone(Send(0, 0, 1, 0))}
	swapped := tied
	swapped.Cluster = append(Cluster(2, 1)[1:], tied.Cluster[0])
	assert.Equal(t, verdict.Pass, compare(t, usual, 5, tied, swapped).Outcome, "rank 0 sends, whoever it is")
}

func TestOutcomes(t *testing.T) {
	base := func() Run {
		return Run{Cluster: Cluster(1, 8), Tests: Alone(Copy(0, 0, 1), Copy(0, 1, 0)), Settings: map[string]string{"GFX_UNROLL": "4"}}
	}
	ending := func(status record.Status, stage string) func(*Run) {
		return func(r *Run) {
			r.End = record.End{Status: status, Errors: []record.Error{{Stage: stage, Message: "boom"}}}
		}
	}
	same := func(*Run) {}
	for name, c := range map[string]struct {
		baseline, result func(*Run)
		outcome          verdict.Outcome
		headline         string
	}{
		"the same":            {same, same, verdict.Pass, "no regression in 2 measurements against 3 baselines"},
		"a test more":         {func(r *Run) { r.Tests = r.Tests[:1] }, same, verdict.Pass, "in 1 measurement "},
		"a test fewer":        {same, func(r *Run) { r.Tests = r.Tests[:1] }, verdict.Fail, "1 missing measurement"},
		"a failed transfer":   {same, func(r *Run) { r.Edit = func(r *transfer.Result) { r.Transfers[0].Failure = &transfer.Failure{} } }, verdict.Fail, "2 missing"},
		"a failed run":        {same, ending(record.Failed, "iterate"), verdict.Fail, "the run failed: boom"},
		"an early failure":    {same, func(r *Run) { ending(record.Failed, "start")(r); r.Tests, r.Settings = nil, nil }, verdict.Fail, "the run failed"},
		"only limits missed":  {same, ending(record.Failed, record.StageLimits), verdict.Pass, "no regression"},
		"interrupted":         {same, ending(record.Interrupted, ""), verdict.NoVerdict, "interrupted"},
		"a failed baseline":   {ending(record.Failed, "iterate"), same, verdict.NoVerdict, "is no baseline"},
		"unrelated":           {same, func(r *Run) { r.Tests = Alone(Copy(0, 4, 5)) }, verdict.NoVerdict, "no measurement in common"},
		"nothing measured":    {same, func(r *Run) { r.Tests = nil }, verdict.NoVerdict, "no measurement in common"},
		"too few samples":     {same, func(r *Run) { r.Samples = 3 }, verdict.NoVerdict, "too few samples: 3"},
		"another setting":     {same, func(r *Run) { r.Settings["GFX_UNROLL"] = "8" }, verdict.NoVerdict, "GFX_UNROLL was 4 and is 8"},
		"a new release's one": {same, func(r *Run) { r.Settings["NEW"] = "1" }, verdict.Pass, "no regression"},
	} {
		baseline, result := base(), base()
		c.baseline(&baseline)
		c.result(&result)
		v := compare(t, usual, 3, baseline, result)
		assert.Equal(t, c.outcome, v.Outcome, name)
		assert.Contains(t, v.Headline, c.headline, name)
	}
}

func TestCutOffFilesGiveNoVerdict(t *testing.T) {
	whole, cut := allToAll().Result(t), allToAll().Result(t)
	cut.End = nil
	for _, pair := range [][2]*record.Result{{whole, cut}, {cut, whole}} {
		c := verdict.NewComparison(pair[0])
		c.AddBaseline(pair[1])
		v := c.Verdict(usual)
		assert.Equal(t, verdict.NoVerdict, v.Outcome)
		assert.Contains(t, v.Headline, "cut off")
	}
}

func TestALostGPUFailsAlthoughTheSettingsFollowIt(t *testing.T) {
	eight := allToAll()
	eight.Settings = map[string]string{"NUM_GPU_DEVICES": "8"}
	seven := Run{Cluster: Cluster(1, 7), Preset: "a2a", Tests: AllToAll(1, 7), Settings: map[string]string{"NUM_GPU_DEVICES": "7"}}
	v := compare(t, usual, 1, eight, seven)
	assert.Equal(t, verdict.Fail, v.Outcome)
	for _, where := range failures(v)[:14] {
		assert.Contains(t, where, "GPU 7")
	}
}

func TestDifferencesAreListedOnce(t *testing.T) {
	before := Run{Cluster: Cluster(6, 2), Tests: AllToAll(6, 2), Settings: map[string]string{"GFX_UNROLL": "4"}}
	after := before
	after.Cluster, after.Settings = Cluster(6, 2), map[string]string{"GFX_UNROLL": "8"}
	for rank := range after.Cluster {
		after.Cluster[rank].Runtime.DriverVersion = "6.16"
	}
	after.Cluster[4].GPUs[1].PCI.Width = 8
	v := compare(t, verdict.Policy{Threshold: 0.05, AllowSettings: true}, 5, before, after)
	assert.Equal(t, verdict.Pass, v.Outcome)
	assert.Equal(t, []verdict.Difference{
		{What: "GFX_UNROLL", Before: "4", After: "8", Setting: true},
		{What: "GPU 1 link", Before: "x16 at 32 GT/s", After: "x8 at 32 GT/s", Where: "node04"},
		{What: "GPU driver", Before: "6.14", After: "6.16", Where: "node00, node01, node02 and 3 more"},
	}, v.Differences)
}

func TestHistoryJudgesTheLatestOfEachKind(t *testing.T) {
	var history verdict.History
	latency := Run{Cluster: Cluster(1, 8), Preset: "p2p_latency", Tests: Alone(PingPong(0, 1))}
	for _, run := range []Run{slowed(allToAll(), 0.5, every), latency, allToAll()} {
		history.AddEarlier(run.Result(t))
	}
	runs := history.Verdicts(usual, nil)
	require.Len(t, runs, 2)
	assert.Equal(t, verdict.Itself, runs[0][0].Basis)
	assert.Equal(t, "56 regressions", runs[1][0].Headline)
}
