package record_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	. "transferbench/internal/testenv/recordtest"
	"transferbench/pkg/transfer"
)

// everything has each type of record, and a transfer that failed.
func everything() Run {
	return Run{
		Cluster: Cluster(2, 2), Preset: "everything", Settings: map[string]string{"GFX_UNROLL": "4"},
		Tests: [][]transfer.Transfer{{Copy(0, 0, 1), Copy(0, 1, 0)}, {Send(0, 0, 1, 1)}, {PingPong(0, 1)}, {Copy(1, 0, 1)}},
		Edit: func(r *transfer.Result) {
			switch first := &r.Transfers[0]; {
			case first.Device.Rank == 1:
				first.Failure, r.Executors = &transfer.Failure{Rank: 1, Stage: "validate", Message: "byte 4 differs"}, nil
			case first.Device.Kind == transfer.NIC:
				first.Doubts, r.Warnings = []string{"pages misplaced"}, []string{"pages misplaced"}
			}
		},
		More: []record.Record{
			record.Settings{Settings: map[string]string{"A2A_MODE": "0"}},
			record.Summary{Figures: []record.Figure{
				{Name: "average", Path: "R0", Unit: record.GBps, Value: 49.5},
				{Name: "average", Path: "R1", Unit: record.GBps},
				{Name: "launch", Path: "R0G1", Unit: record.Nanoseconds, Value: 2500, Samples: []float64{2400, 2500, 2500, 2600}},
			}},
			record.Finding{Outcome: record.Fail, Check: "NIC send", Message: "slow", Parts: []record.Part{{Rank: 1, Host: "node01"}}},
		},
		End: record.End{Status: record.Failed, Errors: []record.Error{{Rank: 1, Host: "node01", Stage: "validate", Message: "byte 4 differs"}}},
	}
}

// The fixture is what release 0.1.0 wrote. It is never regenerated.
func TestReadsSchemaOne(t *testing.T) {
	result, err := record.ReadFile("testdata/schema-1.jsonl")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"GFX_UNROLL": "4", "A2A_MODE": "0"}, result.Run.Settings)
	assert.Equal(t, 16, result.Run.Host(1).NICs[1].PCI.Width)
	assert.Equal(t, []string{"pages misplaced"}, result.Warnings)
	assert.Len(t, result.Findings, 1)
	assert.Len(t, result.Failures(), 1)

	fresh := everything().Result(t)
	require.Len(t, result.Cells, 12)
	for i, cell := range result.Cells {
		assert.Equal(t, fresh.Cells[i].Key, cell.Key)
		assert.Equal(t, fresh.Cells[i].Samples, cell.Samples)
		assert.Equal(t, fresh.Cells[i].Trust, cell.Trust)
	}
	link, send, pingPong, failed, average, launch := result.Cells[0], result.Cells[5], result.Cells[7], result.Cells[8], result.Cells[9], result.Cells[11]
	assert.InEpsilon(t, 50, float64(link.Value), 0.02)
	assert.Equal(t, 2, link.Together)
	assert.Equal(t, record.Place{Rank: 1, Hardware: record.NIC, Index: 1}, send.NICs[1])
	assert.Equal(t, record.Nanoseconds, pingPong.Unit)
	assert.InEpsilon(t, 3000, pingPong.Latency.P99Ns, 0.02)
	assert.False(t, failed.Value.Known())
	assert.Equal(t, "rank 1, validate: byte 4 differs", failed.Note)
	assert.Equal(t, []string{"pages misplaced"}, average.Doubts, "a summary is no better than its transfers")
	assert.Equal(t, record.OfProbe, launch.Kind)
}

func TestEveryRecordFitsTheSchema(t *testing.T) {
	file := everything().Bytes(t)
	require.NoError(t, Validate(t, file))
	assert.Contains(t, string(file), `"gb_per_s":null,"mean_ns":null,"samples_ns":[]`)
	assert.Contains(t, string(file), `"value":null,"reason":"not measured"`)

	require.Error(t, Validate(t, bytes.ReplaceAll(file, []byte(`"gb_per_s":null`), []byte(`"gb_per_s":0`))))
	require.Error(t, Validate(t, bytes.ReplaceAll(file, []byte(`"reason"`), []byte(`"excuse"`))))
}

func TestFiguresKeepEveryDigit(t *testing.T) {
	run := Run{Cluster: Cluster(1, 8), Tests: AllToAll(1, 8)}
	read, err := record.Read("file", bytes.NewReader(run.Bytes(t)))
	require.NoError(t, err)
	assert.Equal(t, run.Result(t).Cells, read.Cells)
}

func TestAFileCutAnywhereHasNoEnd(t *testing.T) {
	file := everything().Bytes(t)
	for length := bytes.IndexByte(file, '\n'); length < len(file)-1; length += 7 {
		result, err := record.Read("cut", bytes.NewReader(file[:length]))
		require.NoError(t, err, "cut at %d", length)
		require.Nil(t, result.End, "cut at %d", length)
	}
}

func TestReadsWhatOtherToolsAndReleasesWrite(t *testing.T) {
	result, err := record.Read("file", strings.NewReader(`{"schema": 1, "type": "run", "added": {}}`+"\r\n\r\n"+
		`{"type": "added", "number": "one"}`+"\n"+
		`{"transfers": [{"key": "k", "gb_per_s": 1e1}], "type": "test"}`+"\n"+
		`{"status": "ok", "type": "end"}`))
	require.NoError(t, err)
	require.Len(t, result.Cells, 1)
	assert.InDelta(t, 10, float64(result.Cells[0].Value), 0)
	assert.Equal(t, record.OK, result.End.Status)
}

func TestRefusesWhatIsNoResult(t *testing.T) {
	const run, end = `{"type":"run","schema":1}` + "\n", `{"type":"end","status":"ok"}` + "\n"
	for file, message := range map[string]string{
		"":                          "file is empty",
		"Test 1:\n":                 "file: not a result",
		"{}\n":                      "file:1: not a result",
		`{"type":"run","schema":2}`: "file:1: the result has schema 2",
		run + end + run + end:       "file:3: a record follows the end",
		run + run + end:             "file:2: a second run",
		run + "garbage\n" + end:     "file:2: ",
		run + end + "garbage":       "file:3: ",
		run + `{"type":"test","transfers":[{}]}` + "\n" + end:                "file:2: transfer 0 has no key",
		run + `{"type":"test","executors":[{"transfers":[3]}]}` + "\n" + end: "file:2: executor 0 lists transfer 3",
	} {
		_, err := record.Read("file", strings.NewReader(file))
		assert.ErrorContains(t, err, message)
	}
}

func BenchmarkWriteSmallTest(b *testing.B) {
	var measured *transfer.Result
	run := Run{Cluster: Cluster(1, 2), Tests: Alone(Copy(0, 0, 1)), Edit: func(r *transfer.Result) { measured = r }}
	w, options := record.NewWriter(record.Lines(io.Discard)), transfer.DefaultOptions(&run.Cluster[0])
	run.Measure(b, w)
	for b.Loop() {
		require.NoError(b, w.Test(1, &options, measured))
	}
}
