package nic_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"transferbench/internal/guard"
	"transferbench/pkg/nic"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// The tests of this file hold for both transports. The Soft-RoCE machine runs them again with this flag.
var devices = flag.String("rdma", "", "two RDMA devices, as A,B, to test in place of TCP on loopback")

// ends returns the settings of an active and a passive endpoint.
func ends() (active, passive nic.Settings) {
	active = nic.Settings{
		Transport: topology.TCP, NIC: "tcp:lo", Repeats: 1, Timeout: 30 * time.Second,
		Options: transfer.DefaultOptions(&topology.Host{}).NIC,
	}
	passive = active
	passive.Passive = true
	if first, second, ok := strings.Cut(*devices, ","); ok {
		active.Transport, active.NIC = topology.Verbs, first
		passive.Transport, passive.NIC = topology.Verbs, second
	}
	return active, passive
}

func mapped(t testing.TB, size int) []byte {
	t.Helper()
	buffer, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, unix.Munmap(buffer)) })
	return buffer
}

func address(buffer []byte) uintptr { return uintptr(unsafe.Pointer(&buffer[0])) }

// copying is one flow. Its buffers start off a page boundary, and the destination has a margin on each side.
type copying struct {
	source, margined []byte
	lanes            int
	read             bool
}

const margin = 4

func newCopying(t *testing.T, size, lanes int, read bool) *copying {
	c := &copying{mapped(t, size+margin)[margin:], mapped(t, size+2*margin), lanes, read}
	rand.Read(c.source)
	return c
}

func (c *copying) flow(passive bool) nic.Flow {
	flow := nic.Flow{Address: address(c.margined[margin:]), Lanes: transfer.Split(int64(len(c.source)), c.lanes, 256), SameHost: true}
	if flow.Source = c.read == passive; flow.Source {
		flow.Address = address(c.source)
	}
	return flow
}

func (c *copying) arrived() bool {
	zeros := make([]byte, margin)
	return bytes.Equal(c.margined, bytes.Join([][]byte{zeros, c.source, zeros}, nil))
}

// pair is both ends of some flows.
type pair struct {
	active, passive nic.Endpoint
	flows           int
}

func flowsOf(settings nic.Settings, copyings []*copying) (flows []nic.Flow) {
	for _, c := range copyings {
		flows = append(flows, c.flow(settings.Passive))
	}
	return flows
}

func openEnd(ctx context.Context, settings nic.Settings, copyings []*copying) (nic.Endpoint, error) {
	return nic.Open(ctx, settings, flowsOf(settings, copyings))
}

func mustOpen(t *testing.T, settings nic.Settings, flows ...nic.Flow) nic.Endpoint {
	t.Helper()
	endpoint, err := nic.Open(t.Context(), settings, flows)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, endpoint.Close()) })
	return endpoint
}

func openPair(t *testing.T, active, passive nic.Settings, copyings ...*copying) *pair {
	t.Helper()
	return &pair{mustOpen(t, active, flowsOf(active, copyings)...), mustOpen(t, passive, flowsOf(passive, copyings)...), len(copyings)}
}

func addresses(endpoint nic.Endpoint, flows int) (all [][]byte) {
	for flow := range flows {
		all = append(all, endpoint.Address(flow))
	}
	return all
}

// connect goes one end after the other, as two ranks may.
func (p *pair) connect(ctx context.Context) error {
	return errors.Join(p.active.Connect(ctx, addresses(p.passive, p.flows)), p.passive.Connect(ctx, addresses(p.active, p.flows)))
}

func run(ctx context.Context, endpoints ...nic.Endpoint) error {
	var workers []nic.Worker
	for _, endpoint := range endpoints {
		workers = append(workers, endpoint.Workers()...)
	}
	var group sync.WaitGroup
	errs := make([]error, len(workers))
	for i, worker := range workers {
		group.Go(func() { errs[i] = worker(ctx) })
	}
	group.Wait()
	return errors.Join(errs...)
}

func TestDataArrives(t *testing.T) {
	shapes := []struct {
		size, lanes int
		chunk       int64
	}{
		{4, 1, 1 << 30},
		{1 << 20, 4, 1 << 30},
		{1024, 16, 1 << 30},
		{300_004, 3, 1000}, // Many windows, and a short last chunk.
		{129 * 64, 1, 64},  // One chunk more than a window.
	}
	for _, shape := range shapes {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			active, passive := ends()
			active.Options.ChunkBytes, active.Repeats, passive.Repeats = shape.chunk, 2, 2
			write, read := newCopying(t, shape.size, shape.lanes, false), newCopying(t, shape.size, shape.lanes, true)
			p := openPair(t, active, passive, write, read)
			require.NoError(t, p.connect(t.Context()))
			for range 2 {
				clear(write.margined)
				clear(read.margined)
				require.NoError(t, run(t.Context(), p.active, p.passive))
				assert.True(t, write.arrived(), "written")
				assert.True(t, read.arrived(), "read")
			}
			times := make([]time.Duration, 2)
			total := p.active.Times(times)
			assert.Positive(t, min(times[0], times[1]))
			assert.GreaterOrEqual(t, total, max(times[0], times[1]))
		})
	}
}

func TestWorkersDoNotAllocate(t *testing.T) {
	active, passive := ends()
	const runs = 10
	passive.Repeats = runs + 1 // AllocsPerRun warms up once.
	c := newCopying(t, 4096, 1, false)
	ctx := guard.With(t.Context(), guard.New(time.Minute, nil))
	near, err := openEnd(ctx, active, []*copying{c})
	require.NoError(t, err)
	defer near.Close()
	far, err := openEnd(ctx, passive, []*copying{c})
	require.NoError(t, err)
	defer far.Close()
	require.NoError(t, (&pair{near, far, 1}).connect(ctx))

	served := make(chan error)
	go func() { served <- run(ctx, far) }()
	worker := near.Workers()[0]
	allocations := testing.AllocsPerRun(runs, func() { err = errors.Join(err, worker(ctx)) })
	require.NoError(t, errors.Join(err, <-served))
	assert.Zero(t, allocations)
}

func TestABadAddressFailsOnlyItsFlow(t *testing.T) {
	active, passive := ends()
	good := newCopying(t, 8192, 2, false)
	p := openPair(t, active, passive, newCopying(t, 4096, 2, false), good, newCopying(t, 4096, 1, true), newCopying(t, 4096, 1, true))
	peers := addresses(p.passive, p.flows)
	peers[0], peers[2], peers[3] = peers[1], nil, peers[3][:len(peers[3])-1]

	var failures nic.FlowErrors
	require.ErrorAs(t, p.active.Connect(t.Context(), peers), &failures)
	assert.Len(t, failures, 3)
	assert.NotContains(t, failures, 1)
	require.NoError(t, p.passive.Connect(t.Context(), addresses(p.active, p.flows)))
	require.Error(t, run(t.Context(), p.active, p.passive))
	assert.True(t, good.arrived())
}

func TestALostPeerFailsOnlyItsFlow(t *testing.T) {
	active, passive := ends()
	lost, good := newCopying(t, 4096, 2, false), newCopying(t, 1<<18, 2, false)
	near := mustOpen(t, active, lost.flow(false), good.flow(false))
	var far [2]nic.Endpoint
	for i, c := range []*copying{lost, good} {
		far[i] = mustOpen(t, passive, c.flow(true))
		require.NoError(t, far[i].Connect(t.Context(), [][]byte{near.Address(i)}))
	}
	require.NoError(t, near.Connect(t.Context(), [][]byte{far[0].Address(0), far[1].Address(0)}))
	require.NoError(t, far[0].Close())

	err := run(t.Context(), near, far[1])
	require.ErrorContains(t, err, "flow 0: ")
	assert.NotContains(t, err.Error(), "flow 1: ")
	assert.True(t, good.arrived())
}

func TestEndlessWorkEndsWithItsContext(t *testing.T) {
	active, passive := ends()
	active.Repeats, passive.Repeats = 1<<40, 1<<40
	p := openPair(t, active, passive, newCopying(t, 4096, 2, false))
	require.NoError(t, p.connect(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err := run(ctx, p.active, p.passive)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.NotErrorAs(t, err, new(nic.FlowErrors))
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(entries)
}

// TestEveryCallCanFail refuses the first guarded call, then the second, and so on until a whole run gets through.
func TestEveryCallCanFail(t *testing.T) {
	active, passive := ends()
	copyings := []*copying{newCopying(t, 512, 1, false)}
	whole := func(ctx context.Context) (err error) {
		p := &pair{flows: 1}
		if p.active, err = openEnd(ctx, active, copyings); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, p.active.Close()) }()
		if p.passive, err = openEnd(ctx, passive, copyings); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, p.passive.Close()) }()
		if err := p.connect(ctx); err != nil {
			return err
		}
		return run(ctx, p.active, p.passive)
	}
	require.NoError(t, whole(t.Context()))
	before := openDescriptors(t)
	planted := errors.New("planted")
	for fail := int64(1); ; fail++ {
		var calls atomic.Int64
		err := whole(guard.With(t.Context(), guard.New(time.Minute, func(string) error {
			if calls.Add(1) == fail {
				return planted
			}
			return nil
		})))
		require.Equal(t, before, openDescriptors(t), "after %v", err)
		if calls.Load() < fail {
			require.NoError(t, err)
			assert.Greater(t, fail, int64(6))
			return
		}
		require.ErrorIs(t, err, planted)
	}
}

func openLines(t *testing.T, timeout time.Duration) (near, far nic.Line, farInbox []byte) {
	active, passive := ends()
	open := func(settings nic.Settings, inbox []byte) nic.Line {
		settings.Timeout = timeout
		line, err := nic.OpenLine(t.Context(), settings, address(inbox), int64(len(inbox)), true)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, line.Close()) })
		return line
	}
	farInbox = mapped(t, 3)
	near, far = open(active, mapped(t, 3)), open(passive, farInbox)
	require.NoError(t, near.Connect(t.Context(), far.Address()))
	require.NoError(t, far.Connect(t.Context(), near.Address()))
	return near, far, farInbox
}

func TestFlagsGoBothWays(t *testing.T) {
	near, far, farInbox := openLines(t, 30*time.Second)
	for lap := range 300 { // Several windows.
		offset, flag := int64(lap%3), byte(1+lap/3)
		require.NoError(t, near.Send(t.Context(), offset, flag))
		require.NoError(t, far.Await(t.Context(), offset, flag))
		require.NoError(t, far.Send(t.Context(), offset, flag))
		require.NoError(t, near.Await(t.Context(), offset, flag))
	}
	assert.Equal(t, []byte{100, 100, 100}, farInbox)
}

func TestAFlagThatNeverComes(t *testing.T) {
	near, _, _ := openLines(t, time.Second)
	assert.ErrorContains(t, near.Await(t.Context(), 0, 1), "1s (TB_TIMEOUT)")
}

func TestOpenRefusesNonsense(t *testing.T) {
	active, _ := ends()
	flows := []nic.Flow{newCopying(t, 4, 1, false).flow(false)}
	for _, lanes := range [][]transfer.Span{nil, {{}}, {{Offset: 4, Bytes: 4}}} {
		_, err := nic.Open(t.Context(), active, []nic.Flow{{Lanes: lanes}})
		require.ErrorContains(t, err, "at least one lane")
	}
	_, err := nic.Open(t.Context(), nic.Settings{}, flows)
	require.ErrorContains(t, err, "must be positive")
	active.NIC = "absent0"
	_, err = nic.Open(t.Context(), active, flows)
	assert.Error(t, err)
}
