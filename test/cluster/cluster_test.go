// Package cluster tests the built binary as a job of several processes, under every launcher.
package cluster

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/testenv"
)

const (
	copyOnAll = "1 1 (C0->C0->C0)"
	// settingsShown is printed just before the first test.
	settingsShown = "VALIDATE_SOURCE"
	// loadSlack is added to each promised deadline, for a machine that runs other tests meanwhile.
	loadSlack = 3 * time.Second
)

// TestMain runs more tests at once than there may be cores, because most of them wait for a deadline.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

func job(launcher testenv.Launcher, line string, env ...string) testenv.Job {
	return testenv.Job{Launcher: launcher, Ranks: 3, Args: []string{"cmdline", "1M", line}, Env: env}
}

// endless is a job in which rank 1 copies forever, and the others wait for it.
// Without warm-ups, no other stage comes between its first iteration and the check after ten seconds.
func endless(launcher testenv.Launcher, env ...string) testenv.Job {
	return job(launcher, "1 1 (R1C0->R1C0->R1C0)", append([]string{"NUM_SUBITERATIONS=0", "NUM_WARMUPS=0"}, env...)...)
}

// underway starts a job, and waits until its rank 1 is copying.
func underway(t *testing.T, j testenv.Job) *testenv.Running {
	t.Helper()
	r := j.Start(t)
	r.Processes[0].Await(settingsShown)
	r.AwaitBusy(1)
	return r
}

func eachLauncher(t *testing.T, test func(*testing.T, testenv.Launcher)) {
	t.Parallel()
	for _, launcher := range testenv.Launchers() {
		t.Run(string(launcher), func(t *testing.T) {
			t.Parallel()
			test(t, launcher)
		})
	}
}

// within checks how soon something happens.
func within(t *testing.T, promised time.Duration, wait func()) {
	t.Helper()
	start := time.Now()
	wait()
	t.Logf("took %v of the %v promised", time.Since(start).Round(time.Millisecond), promised)
	assert.Less(t, time.Since(start), promised+loadSlack)
}

// assertEnded checks that every process has a status, and that no rank is left.
func assertEnded(t *testing.T, r *testenv.Running, status int) {
	t.Helper()
	for _, got := range r.Statuses() {
		assert.Equal(t, status, got, r.Output())
	}
	assertGone(t, r)
}

func assertGone(t *testing.T, r *testenv.Running) {
	t.Helper()
	testenv.Until(t, func() bool { return len(r.Alive()) == 0 })
}

// errorOf returns the one error that a process printed.
func errorOf(t *testing.T, p *testenv.Process) string {
	t.Helper()
	p.Status()
	require.Equal(t, 1, strings.Count(p.Output(), "[ERROR] "), p.Output())
	_, text, _ := strings.Cut(p.Output(), "[ERROR] ")
	text, _, _ = strings.Cut(text, "\n")
	return strings.TrimSpace(text)
}

// withJSON makes a job write its records, and returns a function that reads the last.
func withJSON(t *testing.T, j *testenv.Job) (end func() record.End) {
	path := filepath.Join(t.TempDir(), "run.jsonl")
	j.Env = append(j.Env, "TB_JSON="+path)
	return func() (end record.End) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		require.Contains(t, lines[len(lines)-1], `"type":"end"`)
		require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &end))
		return end
	}
}

func hostName(t *testing.T) string {
	name, err := os.Hostname()
	require.NoError(t, err)
	return name
}
