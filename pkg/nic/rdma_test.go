package nic_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"transferbench/pkg/nic"
	"transferbench/pkg/transfer"
)

func needRDMA(t *testing.T) {
	t.Helper()
	if *devices == "" {
		t.Skip("test/rdma runs this in the Soft-RoCE machine")
	}
}

func TestAPeerGetsOnlyTheAccessThatItNeeds(t *testing.T) {
	needRDMA(t)
	for name, source := range map[string]bool{"a source cannot be written": true, "a destination cannot be read": false} {
		t.Run(name, func(t *testing.T) {
			c := newCopying(t, 4096, 1, false)
			near, far := c.flow(false), c.flow(true)
			near.Source, far.Source = source, source
			active, passive := ends()
			p := &pair{mustOpen(t, active, near), mustOpen(t, passive, far), 1}
			require.NoError(t, p.connect(t.Context()))
			require.ErrorContains(t, run(t.Context(), p.active), "ibv_poll_cq: remote ")
			assert.False(t, c.arrived())
		})
	}
}

func TestGPUMemoryFallsBackToPeerMemory(t *testing.T) {
	needRDMA(t)
	var notADMABuf int
	c := newCopying(t, 4096, 1, false)
	near := c.flow(false)
	near.DMABuf = func() (_ int, _ int64, err error) {
		notADMABuf, err = unix.MemfdCreate("buffer", 0)
		return notADMABuf, 0, err
	}
	active, passive := ends()
	far := mustOpen(t, passive, c.flow(true))
	p := &pair{mustOpen(t, active, near), far, 1}
	require.NotZero(t, notADMABuf)
	_, err := unix.FcntlInt(uintptr(notADMABuf), unix.F_GETFD, 0)
	require.ErrorIs(t, err, unix.EBADF, "the descriptor is closed")
	require.NoError(t, p.connect(t.Context()))
	require.NoError(t, run(t.Context(), p.active))
	assert.True(t, c.arrived())
}

func TestGPUMemoryThatCannotBeRegistered(t *testing.T) {
	needRDMA(t)
	c := newCopying(t, 4096, 1, false)
	require.NoError(t, unix.Mprotect(c.margined, unix.PROT_NONE)) // As a GPU's memory looks without a peer-memory module.
	flow := c.flow(true)
	flow.DMABuf = func() (int, int64, error) { return 0, 0, errors.New("no export") }
	_, passive := ends()
	_, err := nic.Open(t.Context(), passive, []nic.Flow{flow})
	assert.ErrorContains(t, err, "bad address (and as a DMA-BUF: no export); load a peer-memory module")
}

func TestMoreQueuePairsThanTheNICCanDrive(t *testing.T) {
	needRDMA(t)
	const lanes = 1 << 21
	active, _ := ends()
	_, err := nic.Open(t.Context(), active, []nic.Flow{{Lanes: transfer.Split(4*lanes, lanes, 4)}})
	assert.ErrorContains(t, err, "the test needs 2097152 queue pairs here")
}
