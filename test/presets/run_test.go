// Package presets tests the presets through the real binary, on the fake ROCm and the TCP transport.
package presets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/testenv"
)

// A command is a run of the binary. Its line has the variables first, as in a shell.
type command struct {
	line     string
	ranks    int
	launcher testenv.Launcher
	// lastRank has more variables for that rank.
	lastRank string
}

type outcome struct {
	output string
	*record.Result
}

// What most tests want: eight fake GPUs, or two with the loopback interface as their NIC.
const (
	eightGPUs = "FAKE_GPUS=8 "
	overTCP   = "FAKE_GPUS=2 TB_NIC_TRANSPORT=tcp TB_NIC_FILTER=lo USE_CPU_MEM=1 MEM_TYPE=1 "
	briefly   = "NUM_ITERATIONS=1 NUM_WARMUPS=0 "
)

// run requires all ranks to exit with a status.
func (c command) run(t *testing.T, status int) outcome {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "result.jsonl")
	job := testenv.Job{
		Launcher: c.launcher, Ranks: max(1, c.ranks),
		Env: []string{"ROCM_PATH=" + testenv.FakeROCm(t), "TB_JSON=" + file, "SWEEP_FILE=" + filepath.Join(dir, "sweep.cfg")},
	}
	job.RankEnv = map[int][]string{job.Ranks - 1: strings.Fields(c.lastRank)}
	for word := range strings.FieldsSeq(c.line) {
		if strings.Contains(word, "=") {
			job.Env = append(job.Env, word)
		} else {
			job.Args = append(job.Args, word)
		}
	}
	running := job.Run(t)
	output := running.Output()
	if _, log, ok := strings.Cut(output, "details written to "); ok {
		require.NoError(t, os.Remove(strings.Fields(log)[0]))
	}
	for _, got := range running.Statuses() {
		require.Equal(t, status, got, output)
	}
	result, err := record.ReadFile(file)
	require.NoError(t, err)
	require.NotNil(t, result.End)
	require.Equal(t, status == 0, result.End.Status == record.OK)
	return outcome{output, result}
}

func (o outcome) transfers() []*record.Cell {
	return o.cells(func(c *record.Cell) bool { return c.Kind == record.OfTransfer })
}

func (o outcome) cells(keep func(*record.Cell) bool) []*record.Cell {
	var cells []*record.Cell
	for _, cell := range o.Cells {
		if keep(cell) {
			cells = append(cells, cell)
		}
	}
	return cells
}

// figure is the one figure of a summary with that name and path.
func (o outcome) figure(t *testing.T, name, path string) record.Number {
	t.Helper()
	cells := o.cells(func(c *record.Cell) bool { return c.Name == name && c.Path == path })
	require.Len(t, cells, 1, "%s of %s", name, path)
	return cells[0].Value
}
