package cluster

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/testenv"
)

// launchEndless returns once the ranks are at work.
func (s site) launchEndless(variables ...string) *testenv.Process {
	p := s.launch(slices.Concat([]string{"node[0..1]", "NUM_ITERATIONS=0"}, variables, []string{"--", "cmdline", "1M", copyOnAll})...)
	p.Await(settingsShown)
	return p
}

func TestLaunchPassesArgumentsIntact(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	path := filepath.Join(t.TempDir(), `it's "$HOME" *!.jsonl`)
	args := []string{"--json", path, "cmdline", "1M", "-1 (C0->C0->C0 1 4K)\n# `id`; \\"}
	p := s.launch(append([]string{"node[0..1]" + strings.Repeat(",node1", 12), "NUM_ITERATIONS=3", "--"}, args...)...)
	require.Zero(t, p.Status(), p.Output())
	assert.Equal(t, 1, strings.Count(p.Output(), "Executor: Rank 13 CPU 00"), p.Output())
	assert.Regexp(t, `NUM_ITERATIONS += +3 `, p.Output())

	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	var run record.Run
	require.NoError(t, json.NewDecoder(file).Decode(&run))
	assert.Equal(t, args, run.Command[1:])
	s.awaitQuiet(0)
}

func TestLaunchKeepsAFreshTokenOffCommandLinesAndRelaysCtrlC(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var tokens []string
	for range 2 {
		p := s.launchEndless()
		pid, token := s.rank(1, "TB_TOKEN")
		require.GreaterOrEqual(t, len(token), 20)
		for _, line := range s.processes() {
			assert.NotContains(t, line, token)
		}
		tokens = append(tokens, token)
		testenv.AwaitBusy(t, pid)
		p.Signal(syscall.SIGINT)
		assert.Equal(t, 130, p.Status())
		assert.Contains(t, p.Output(), "Executor: Rank 1 CPU 00")
		assert.NotContains(t, p.Output(), token)
		s.awaitQuiet(0)
	}
	assert.NotEqual(t, tokens[0], tokens[1])
}

func TestLaunchKeepsRankZerosStatus(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	p := s.launch("node0,node1", "NUM_ITERATIONS=ten", "--", "cmdline", "1M", copyOnAll)
	assert.Equal(t, 1, p.Status())
	assert.Contains(t, errorOf(t, p), "NUM_ITERATIONS")
	p = s.launch("node0,node1", "--", "smoketest")
	assert.Equal(t, 2, p.Status(), p.Output())
}

func TestLaunchShowsWhyAWorkerDidNotStart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	p := s.launch("node0," + s.Address(loginHost))
	within(t, 3*time.Second, func() { assert.Equal(t, 1, p.Status()) })
	assert.Regexp(t, `rank 1 \(.*\): ssh: .*Connection refused`, p.Output())
	assert.Regexp(t, `\[ERROR\] rank 1 \(.*\) could not be reached by ssh`, p.Output())
	s.awaitQuiet(0)

	p = s.launch("--program", "/no/such/transferbench", "node0,node1")
	assert.Equal(t, 1, p.Status())
	assert.Regexp(t, `rank 1 \(node1\): .*not found`, p.Output())
}

func TestLaunchEndsItsOwnProcessesAndNoOthers(t *testing.T) {
	t.Parallel()
	for name, disaster := range map[string]func(s site, launcher *testenv.Process){
		"launcher killed":    func(_ site, launcher *testenv.Process) { launcher.Signal(syscall.SIGKILL) },
		"connection dropped": func(s site, _ *testenv.Process) { s.Cut(loginHost) },
		"rank frozen": func(s site, _ *testenv.Process) {
			pid, _ := s.rank(1, "TB_RANK")
			require.NoError(s.t, syscall.Kill(pid, syscall.SIGSTOP))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			bystander := testenv.Start(t, []string{"TB_NUM_RANKS=2", "TB_MASTER_PORT=29501"}, s.On(1, testenv.Binary(t)))
			bystander.Await("waiting")
			launcher := s.launchEndless(shortTimeout)
			disaster(s, launcher)
			assert.NotZero(t, launcher.Status())
			s.awaitQuiet(1)
			assert.False(t, bystander.Exited(), bystander.Output())
		})
	}
}

func TestLaunchDryRunAndUsage(t *testing.T) {
	t.Parallel()
	ssh := filepath.Join(testenv.Conda(t, "openssh", "openssh"), "bin", "ssh") + " -F none"
	launch := func(args ...string) *testenv.Process {
		return testenv.Start(t, nil, append([]string{testenv.Binary(t), "launch", "--ssh", ssh, "--dry-run"}, args...))
	}
	p := launch("127.0.0.[1..2]", "A=b c", "TB_TOKEN=secret", "--", "cmdline", "1M", "it's")
	require.Zero(t, p.Status(), p.Output())
	lines := strings.Split(strings.TrimSpace(p.Output()), "\n")
	require.Len(t, lines, 2)
	assert.Regexp(t, `ssh .* 127.0.0.2 .*# TB_RANK=1 TB_NUM_RANKS=2 .*TB_MASTER_ADDR=127.0.0.1 'A=b c' .* cmdline 1M 'it'\\''s'$`, lines[1])
	assert.NotContains(t, p.Output(), "secret")

	for want, args := range map[string][]string{
		"needs a list of hosts":   {"--", "p2p"},
		`"p2p" is not NAME=value`: {"127.0.0.1", "p2p"},
		"is not a host":           {"A=1", "127.0.0.1"},
		"TB_RANK=1 cannot be set": {"127.0.0.1", "TB_RANK=1"},
		"more than 4096 hosts":    {"127.0.[0..255].[1..17]"},
		"TB_MASTER_PORT=http":     {"127.0.0.1,127.0.0.1", "TB_MASTER_PORT=http"},
	} {
		p := launch(args...)
		assert.Equal(t, 1, p.Status())
		assert.Contains(t, errorOf(t, p), want)
	}
}
