package collective

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

func addressOf(c Config) string {
	return net.JoinHostPort(c.Sockets.Address, strconv.Itoa(c.Sockets.Port))
}

// connect waits for rank 0 to listen.
func connect(t *testing.T, root Config) (conn net.Conn) {
	t.Helper()
	testenv.Until(t, func() bool {
		var err error
		conn, err = net.Dial("tcp", addressOf(root))
		return err == nil
	})
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return conn
}

// impersonate joins as a rank that the test then drives by hand.
func impersonate(t *testing.T, config Config) net.Conn {
	t.Helper()
	conn := connect(t, config)
	_, err := apply(conn, newHello(config), config.Sockets.Token)
	require.NoError(t, err)
	return conn
}

func TestWorkersMayComeBeforeRankZero(t *testing.T) {
	t.Parallel()
	configs := overSockets(t, 2)
	worker := launch(t.Context(), configs[1], barrier)
	time.Sleep(300 * time.Millisecond)
	require.NoError(t, Run(t.Context(), configs[0], barrier))
	assert.NoError(t, worker())
}

// Not parallel: a child that another test forks keeps the listener open until it has started.
func TestRunsFollowEachOtherOnOnePort(t *testing.T) {
	configs := overSockets(t, 3)
	done := make(chan error)
	for _, config := range configs {
		go func() {
			var err error
			for range 10 {
				err = errors.Join(err, Run(t.Context(), config, barrier))
			}
			done <- err
		}()
	}
	for range configs {
		assert.NoError(t, <-done)
	}
}

func TestRankZeroIsFoundByNameOrIPv6(t *testing.T) {
	t.Parallel()
	for address, bind := range map[string]string{"localhost": "127.0.0.1", "::1": "::1"} {
		configs := overSockets(t, 2)
		for rank := range configs {
			configs[rank].Sockets.Address, configs[rank].Sockets.Bind = address, bind
		}
		assert.NoError(t, sameError(t, configs, barrier), address)
	}
}

// Not parallel: a child that another test forks keeps the listener open until it has started.
func TestStrangersDoNotDelayTheJob(t *testing.T) {
	configs := overSockets(t, 2)
	closed := func(ctx context.Context, g *Group) error {
		if _, err := net.Dial("tcp", addressOf(configs[0])); !errors.Is(err, syscall.ECONNREFUSED) {
			return errors.Join(errors.New("the listener is still open after all have joined"), err)
		}
		return barrier(ctx, g)
	}
	root := launch(t.Context(), configs[0], closed)
	silent := connect(t, configs[0])
	start := time.Now()
	require.NoError(t, connect(t, configs[0]).Close())
	for _, babble := range []string{"ab", "GET / HTTP/1.1\r\n\r\n", "\x05\xff\xff\xff\xff", "\x05\x01\x00\x00\x00\xa0"} {
		_, err := io.WriteString(connect(t, configs[0]), babble)
		require.NoError(t, err)
	}
	require.NoError(t, Run(t.Context(), configs[1], closed))
	require.NoError(t, root())
	said, _ := io.ReadAll(silent)
	assert.Empty(t, said)
	assert.Less(t, time.Since(start), handshakeTimeout, "nobody waited for the silent one")
}

func TestTheWrongWorkerIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	configs := overSockets(t, 3)
	for rank := range configs {
		configs[rank].Sockets.Token, configs[rank].Version = "right", "1.0"
	}
	root := launch(t.Context(), configs[0], barrier)
	for want, change := range map[string]func(*Config){
		"it expects 4 ranks but rank 0 expects 3": func(c *Config) { c.Size = 4 },
		`it runs version "2.0"`:                   func(c *Config) { c.Version = "2.0" },
		"its TB_TOKEN is not rank 0's":            func(c *Config) { c.Sockets.Token = "wrong" },
		"TB_TOKEN":                                func(c *Config) { c.Sockets.Token = "" },
	} {
		wrong := configs[1]
		change(&wrong)
		require.ErrorContains(t, Run(t.Context(), wrong, barrier), want)
	}
	_, err := apply(connect(t, configs[0]), newHello(configs[0]), "right")
	require.ErrorContains(t, err, "only ranks 1 to 2 can join")

	twins := make(chan error)
	for range 2 {
		go func() { twins <- Run(t.Context(), configs[1], barrier) }()
	}
	require.ErrorContains(t, <-twins, "rank 1 has already joined from node1")
	assert.NoError(t, errors.Join(Run(t.Context(), configs[2], barrier), <-twins, root()), "the job itself goes ahead")
}

func TestTheTokenIsNeverSentAndBothSidesNeedIt(t *testing.T) {
	t.Parallel()
	const token = "open sesame"
	workerEnd, rootEnd := net.Pipe()
	var wire bytes.Buffer
	go func() {
		own := newHello(Config{Size: 2})
		worker, err := interview(rootEnd, own, token)
		assert.NoError(t, err)
		assert.NoError(t, writeMessage(rootEnd, admission{Proof: prove("a guess", own, worker)}))
	}()
	_, err := apply(struct {
		io.Reader
		io.Writer
	}{io.TeeReader(workerEnd, &wire), io.MultiWriter(workerEnd, &wire)}, newHello(Config{Rank: 1, Size: 2}), token)
	require.ErrorContains(t, err, "does not have this rank's TB_TOKEN")
	assert.Contains(t, wire.String(), marker)
	assert.NotContains(t, wire.String(), token)
}

func TestRanksThatNeverStartAreNamed(t *testing.T) {
	t.Parallel()
	configs := overSockets(t, 4)
	configs[0].JoinTimeout = 3 * time.Second
	err := sameError(t, []Config{configs[0], configs[2]}, barrier)
	require.ErrorIs(t, err, ErrLost)
	assert.EqualError(t, err, "rank 1: join: did not join within 3s (TB_JOIN_TIMEOUT); 2 ranks are missing: 1, 3")
}

func TestAWorkerGivesUpOnRankZero(t *testing.T) {
	t.Parallel()
	config := overSockets(t, 2)[1]
	config.JoinTimeout = 300 * time.Millisecond
	config.Report = func(_ error, shared bool) { assert.False(t, shared) }
	err := Run(t.Context(), config, barrier)
	require.ErrorIs(t, err, ErrLost)
	assert.ErrorContains(t, err, "rank 0 (127.0.0.1): join: not reached at "+addressOf(config)+" within 300ms")
}

func TestAnotherServiceOnThePortIsReported(t *testing.T) {
	t.Parallel()
	configs := overSockets(t, 2)
	listener, err := net.Listen("tcp", addressOf(configs[0]))
	require.NoError(t, err)
	defer listener.Close()
	require.ErrorContains(t, Run(t.Context(), configs[0], barrier), "address already in use; see TB_MASTER_PORT")

	worker := launch(t.Context(), configs[1], barrier)
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "220 ready\r\n")
	assert.ErrorContains(t, worker(), errStranger.Error())
}

func TestAnInterruptEndsJoining(t *testing.T) {
	t.Parallel()
	for rank := range 2 {
		configs := overSockets(t, 3)
		ctx, cancel := context.WithCancelCause(t.Context())
		contexts := []context.Context{t.Context(), t.Context()}
		contexts[rank] = ctx
		root := launch(contexts[0], configs[0], barrier)
		connect(t, configs[0])
		g, err := join(contexts[1], new(configs[1].withDefaults()))
		require.NoError(t, err)
		cancel(Interrupt{syscall.SIGINT})
		want := fmt.Sprintf("rank %d (node%d): join: interrupted by SIGINT", rank, rank)
		require.EqualError(t, g.leave(t.Context(), configs[1], g.Step(contexts[1], StageJoin, nil)), want)
		require.EqualError(t, root(), want)
	}
}

func TestALostWorkerIsNamedByAll(t *testing.T) {
	t.Parallel()
	for want, misbehave := range map[string]func(net.Conn){
		"its connection closed": func(conn net.Conn) { conn.Close() },
		"silent for 1s":         func(net.Conn) {},
		"malformed message":     func(conn net.Conn) { fmt.Fprint(conn, "\x01\xff\xff\xff\xff") },
	} {
		configs := overSockets(t, 3)
		configs[0].Timeout = time.Second
		root := launch(t.Context(), configs[0], barrier)
		connect(t, configs[0])
		g, err := join(t.Context(), new(configs[1].withDefaults()))
		require.NoError(t, err)
		misbehave(impersonate(t, configs[2]))
		for _, err := range []error{g.leave(t.Context(), configs[1], g.Step(t.Context(), StageJoin, untilCancelled)), root()} {
			require.ErrorIs(t, err, ErrLost)
			assert.ErrorContains(t, err, "rank 2 (node2): join: lost: "+want)
		}
	}
}

func TestRankZeroAdvertisesItself(t *testing.T) {
	var said string
	config := Config{Size: 4, Sockets: SocketConfig{Port: 29500, Interface: "lo"}, Log: func(line string) { said = line }}
	require.NoError(t, advertise(config))
	assert.Contains(t, said, "TB_NUM_RANKS=4 TB_RANK=<1 to 3> TB_MASTER_ADDR=127.0.0.1 TB_MASTER_PORT=29500")
	config.Sockets.Interface = "nosuch0"
	assert.ErrorContains(t, advertise(config), `TB_MASTER_IFACE="nosuch0"`)
}

func withFileLimit(job testenv.Job, files int) testenv.Job {
	job.Wrap = func(_ int, line []string) []string {
		return append([]string{"prlimit", fmt.Sprint("--nofile=", files)}, line...)
	}
	return job
}

func TestTooLowAFileLimitIsToldToAll(t *testing.T) {
	t.Parallel()
	r := withFileLimit(scenario(testenv.Sockets, "share"), 16).Run(t)
	assert.Equal(t, []int{1, 1, 1}, r.Statuses())
	assert.Equal(t, 3, strings.Count(r.Output(), "rank 0 needs 19 open files for 3 ranks, but may have only 16"), r.Output())
}

func TestStrangersCannotUseUpTheFiles(t *testing.T) {
	t.Parallel()
	configs := overSockets(t, 2)
	env := append(testenv.SocketEnv(2, "127.0.0.1", configs[0].Sockets.Port), "SCENARIO=share")
	root := testenv.Start(t, env, []string{"prlimit", "--nofile=20", os.Args[0]})
	for range 50 {
		connect(t, configs[0])
	}
	start := time.Now()
	require.NoError(t, Run(t.Context(), configs[1], shareValues))
	assert.Less(t, time.Since(start), handshakeTimeout, "nobody waited for a stranger")
	assert.Zero(t, root.Status(), root.Output())
}
