package export_test

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/report/export"
	. "transferbench/internal/testenv/recordtest"
	"transferbench/internal/verdict"
	"transferbench/pkg/transfer"
)

const oddHost = "=cmd|' /C calc'!A0 <b>&\"\\`\n\x1b[2J"

func exactly(gbps float64) func(*transfer.Transfer) Behaviour {
	return func(*transfer.Transfer) Behaviour { return Behaviour{GBps: gbps} }
}

// oddRun has a copy, the same again, a ping-pong, and a transfer that failed, on a host with an unruly name.
func oddRun(t *testing.T) *verdict.Verdict {
	run := Run{
		Cluster: Cluster(1, 2), Preset: "odd", Model: exactly(50), Tests: Alone(Copy(0, 0, 1), Copy(0, 0, 1), PingPong(0, 1), Copy(0, 1, 1)),
		Edit: func(r *transfer.Result) {
			if r.Executors = nil; r.Transfers[0].Device.Index == 1 {
				r.Transfers[0].Failure = &transfer.Failure{Stage: "fill", Message: "boom"}
			}
		},
	}
	run.Cluster[0].Name = oddHost
	return verdict.OfRun(run.Result(t))
}

func regressed(t *testing.T, gpus int) *verdict.Verdict {
	run := Run{Cluster: Cluster(1, gpus), Preset: "a2a", Tests: AllToAll(1, gpus), Model: exactly(50)}
	baseline := run.Result(t)
	run.Cluster, run.Model = Cluster(1, gpus), exactly(40)
	run.Cluster[0].Kernel = "6.9.0"
	c := verdict.NewComparison(run.Result(t))
	c.AddBaseline(baseline)
	return c.Verdict(verdict.Policy{Threshold: 0.05})
}

func written(t *testing.T, write func(io.Writer, ...*verdict.Verdict) error, verdicts ...*verdict.Verdict) string {
	t.Helper()
	var text bytes.Buffer
	require.NoError(t, write(&text, verdicts...))
	return text.String()
}

func text(w io.Writer, verdicts ...*verdict.Verdict) error { return export.Text(w, verdicts[0]) }

func TestText(t *testing.T) {
	assert.Equal(t, `
                Result    Baseline  Change  Allowed  Measurement                                  Where
REGRESSION  40.00 GB/s  50.00 GB/s  -20.0%    -5.0%  R0G0->R0G0->R0G1 x8 268435456B of2:fe6e6997  node00 GPU 0 (0000:05:00.0) -> GPU 1 (0000:15:00.0)
REGRESSION  40.00 GB/s  50.00 GB/s  -20.0%    -5.0%  R0G1->R0G1->R0G0 x8 268435456B of2:fe6e6997  node00 GPU 1 (0000:15:00.0) -> GPU 0 (0000:05:00.0)

What differs from the baselines:
  kernel: 6.8.0 -> 6.9.0 (on node00)

Medians of 2 measurements against 1 baseline. The threshold of 5% and the noise allow a loss of 5.0% in a typical one, 5.0% in the noisiest.
Runs often differ by more than the samples within one. Five baselines show how much.
FAIL: 2 regressions
`, "\n"+written(t, text, regressed(t, 2)))
	assert.Contains(t, written(t, text, regressed(t, 8)), "Not listed: 26 more (regression).")
	assert.NotContains(t, written(t, text, oddRun(t)), "\x1b")
}

func TestMarkdownKeepsItsTableWhole(t *testing.T) {
	summary := written(t, export.Markdown, oddRun(t))
	assert.True(t, strings.HasPrefix(summary, "### transferbench run: FAIL\n"))
	rows := 0
	for line := range strings.Lines(summary) {
		if strings.HasPrefix(line, "|") {
			rows++
			assert.Equal(t, 7, strings.Count(line, "|")-strings.Count(line, `\|`), line)
		}
		assert.Zero(t, strings.Count(line, "`")%2, line)
	}
	assert.Equal(t, 3, rows, "heading, rule and the failure")
}

type junit struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
	Cases    []struct {
		Name    string `xml:"name,attr"`
		Failure string `xml:"failure"`
	} `xml:"testsuite>testcase"`
}

func parseJUnit(t *testing.T, verdicts ...*verdict.Verdict) (report junit) {
	t.Helper()
	require.NoError(t, xml.Unmarshal([]byte(written(t, export.JUnit, verdicts...)), &report))
	return report
}

func TestJUnit(t *testing.T) {
	diagnosed := Run{Cluster: Cluster(1, 1), More: []record.Record{record.Finding{Outcome: record.Unknown}, record.Finding{Outcome: record.Pass}}}
	report := parseJUnit(t, oddRun(t), verdict.OfRun(diagnosed.Result(t)), verdict.Unreadable(verdict.Limit, io.ErrUnexpectedEOF))
	assert.Equal(t, []int{7, 1, 1, 1}, []int{report.Tests, report.Failures, report.Errors, report.Skipped})
	require.Len(t, report.Cases, 7)
	assert.Equal(t, "R0G1->R0G1->R0G1 x8 268435456B", report.Cases[0].Name)
	assert.Contains(t, report.Cases[0].Failure, "<b>&\"")
	assert.Contains(t, report.Cases[0].Failure, "boom")

	large := parseJUnit(t, regressed(t, 72))
	assert.Equal(t, 5001, large.Failures)
	assert.Equal(t, "112 more", large.Cases[5000].Failure)
}

func parseCSV(t *testing.T, v *verdict.Verdict) (rows []map[string]string) {
	t.Helper()
	lines, err := csv.NewReader(strings.NewReader(written(t, export.CSV, v))).ReadAll()
	require.NoError(t, err)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestCSV(t *testing.T) {
	v := oddRun(t)
	rows := parseCSV(t, v)
	require.Len(t, rows, 4)
	value, err := strconv.ParseFloat(rows[0]["value"], 64)
	require.NoError(t, err)
	assert.InDelta(t, float64(v.Result.Cells[0].Value), value, 0, "every digit")
	assert.Equal(t, "GPU 1", rows[0]["destination_device"])
	assert.True(t, strings.HasPrefix(rows[0]["source_host"], "'=cmd"))
	assert.Equal(t, []string{"ns", "3000"}, []string{rows[2]["unit"], rows[2]["p99_ns"]})
	assert.Equal(t, []string{"", "rank 0, fill: boom"}, []string{rows[3]["value"], rows[3]["note"]})

	changes := parseCSV(t, regressed(t, 8))
	require.Len(t, changes, 56)
	assert.Equal(t, "regression", changes[55]["label"])
	assert.Regexp(t, `^-(19\.9999|20\.0000)`, changes[55]["change_percent"])
}

func TestPrometheus(t *testing.T) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(written(t, export.Prometheus, oddRun(t))))
	require.NoError(t, err)
	assert.Zero(t, families["transferbench_passed"].GetMetric()[0].GetGauge().GetValue())
	assert.InEpsilon(t, 2e-6, families["transferbench_latency_seconds"].GetMetric()[0].GetGauge().GetValue(), 1e-6)

	bandwidths := families["transferbench_bandwidth_bytes_per_second"].GetMetric()
	require.Len(t, bandwidths, 2, "the failed transfer has no series")
	assert.InEpsilon(t, 50e9, bandwidths[0].GetGauge().GetValue(), 1e-6)
	assert.NotEqual(t, bandwidths[0].String(), bandwidths[1].String(), "the collector refuses a series that repeats")
	assert.Equal(t, strings.NewReplacer("\n", " ", "\x1b", " ").Replace(oddHost), bandwidths[0].GetLabel()[3].GetValue())
}
