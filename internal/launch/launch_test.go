package launch

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
	"transferbench/pkg/collective"
)

// TestMain makes this binary a supervisor of shell scripts, when it is started in place of ssh.
func TestMain(m *testing.M) {
	if !strings.HasSuffix(os.Args[len(os.Args)-1], SuperviseCommand) {
		os.Exit(m.Run())
	}
	status, err := Supervise(context.Background(), "sh", os.Stdin, os.Stdout, os.Stderr)
	if err != nil {
		panic(err)
	}
	os.Exit(status)
}

func scripted(script string) Job {
	return Job{Hosts: []string{"a", "b", "b"}, Env: []string{"TB_MASTER_ADDR=127.0.0.1"}, Args: []string{"-c", script}, SSH: os.Args[:1]}
}

func TestOnlyRankZerosOutputIsStandardOutput(t *testing.T) {
	t.Parallel()
	job := scripted(`printf "$TB_RANK of $TB_NUM_RANKS in $PWD"`)
	job.Dir = t.TempDir()
	var stdout, stderr strings.Builder
	status, err := job.Run(t.Context(), &stdout, &stderr)
	require.NoError(t, err)
	assert.Zero(t, status)
	assert.Equal(t, "0 of 3 in "+job.Dir, stdout.String())
	assert.ElementsMatch(t, []string{"rank 1 (b): 1 of 3 in " + job.Dir, "rank 2 (b): 2 of 3 in " + job.Dir}, strings.Split(strings.TrimSpace(stderr.String()), "\n"))
}

func TestAFailedWorkerStopsRanksThatIgnoreTheHangUp(t *testing.T) {
	t.Parallel()
	status, err := scripted(`[ $TB_RANK = 2 ] && exit 7; trap "" HUP; exec sleep 600`).Run(t.Context(), io.Discard, io.Discard)
	assert.Equal(t, 1, status)
	assert.EqualError(t, err, "rank 2 (b) ended with status 7")
}

func TestVerdict(t *testing.T) {
	interrupted, cancel := context.WithCancelCause(t.Context())
	cancel(collective.Interrupt{Signal: syscall.SIGPIPE})
	for _, c := range []struct {
		ctx      context.Context
		outcomes []outcome
		status   int
		message  string
	}{
		{t.Context(), []outcome{{rank: 1, status: 2}, {status: 2}}, 2, ""},
		{t.Context(), []outcome{{rank: 1, status: 137}, {status: 1}}, 1, "rank 1 (b) ended with status 137"},
		{t.Context(), []outcome{{status: sshFailed, err: errors.New("is gone")}}, 1, "rank 0 (a) is gone"},
		{t.Context(), []outcome{{}}, 1, "1 of the ranks did not end and had to be stopped"},
		{interrupted, []outcome{{status: 129}, {rank: 1, status: 129}}, 141, ""},
		{interrupted, []outcome{{}, {rank: 1}}, 0, ""},
	} {
		status, err := plan{Job: Job{Hosts: []string{"a", "b"}}}.verdict(c.ctx, c.outcomes)
		assert.Equal(t, c.status, status)
		if c.message == "" {
			require.NoError(t, err)
		} else {
			require.EqualError(t, err, c.message)
		}
	}
}

func TestASupervisorStopsItsRankWhenTheLauncherFallsSilent(t *testing.T) {
	t.Parallel()
	stdin, launcher := io.Pipe()
	defer launcher.Close()
	go func() {
		assert.NoError(t, gob.NewEncoder(launcher).Encode(order{Args: []string{"600"}, Timeout: time.Millisecond}))
	}()
	status, err := Supervise(t.Context(), "sleep", stdin, io.Discard, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, signalStatus+int(syscall.SIGHUP), status)
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	words := []string{"plain", "", "two words", `it's "$HOME" *! \`, "(C0->C0)"}
	echoed := testenv.Run(t, exec.Command("sh", "-c", `printf '%s|' `+quote(words...)))
	assert.Equal(t, strings.Join(words, "|")+"|", echoed)
}
