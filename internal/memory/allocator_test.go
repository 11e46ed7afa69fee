package memory

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/gpu"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// smallGPU has 1600 bytes, of which hidden are taken without FreeBytes knowing.
type smallGPU struct {
	gpu.Runtime
	smallDevice
}

type smallDevice struct {
	gpu.Device
	used, hidden int64
	allocations  int
}

type smallMemory struct {
	device *smallDevice
	bytes  int64
}

const smallBytes = 1600

func (g *smallGPU) Device(int) gpu.Device        { return &g.smallDevice }
func (d *smallDevice) FreeBytes() (int64, error) { return smallBytes - d.used, nil }
func (m smallMemory) Address() uintptr           { return 0 }
func (m smallMemory) Free() error                { m.device.used -= m.bytes; return nil }

func (d *smallDevice) Alloc(_ transfer.MemoryKind, bytes int64) (gpu.Memory, error) {
	if d.used+d.hidden+bytes > smallBytes {
		return nil, gpu.ErrNoMemory
	}
	d.used += bytes
	d.allocations++
	return smallMemory{d, bytes}, nil
}

// useOnce plays a test with one buffer.
func useOnce(t *testing.T, a *Allocator, kind transfer.MemoryKind, bytes int64) error {
	request := Request{Kind: kind, Bytes: bytes}
	if _, err := a.Reserve([]Request{request}); err != nil {
		return err
	}
	buffer, err := a.Take(t.Context(), request)
	if err != nil {
		return err
	}
	return a.Return(buffer)
}

func newSmall() (*Allocator, *smallDevice) {
	g := new(smallGPU)
	return NewAllocator(&topology.Host{GPUs: []topology.GPU{{MemoryBytes: smallBytes}}}, g, fstest.MapFS{}), &g.smallDevice
}

func TestBuffersAreKeptWithinBounds(t *testing.T) {
	a, device := newSmall()
	for _, bytes := range []int64{1000, 1000, 60, 40, 60, 40} {
		require.NoError(t, useOnce(t, a, transfer.GPUDefault, bytes))
	}
	assert.Equal(t, 3, device.allocations)
	assert.EqualValues(t, 100, device.used, "the large one was more than an idle buffer may be")
	require.NoError(t, a.Close())
	assert.Zero(t, device.used)
}

func TestManagedMemoryIsNeverKept(t *testing.T) {
	a, device := newSmall()
	require.NoError(t, useOnce(t, a, transfer.GPUManaged, 40))
	assert.Zero(t, device.used)
}

func TestIdleBuffersGiveWay(t *testing.T) {
	a, device := newSmall()
	require.NoError(t, useOnce(t, a, transfer.GPUDefault, 100))
	require.NoError(t, useOnce(t, a, transfer.GPUDefault, 1600), "to a need that is known")

	require.NoError(t, useOnce(t, a, transfer.GPUDefault, 100))
	device.hidden = 600
	require.NoError(t, useOnce(t, a, transfer.GPUDefault, 1000), "to an allocation that fails")
}

func TestTooMuchIsRefusedWithTheFigures(t *testing.T) {
	a, device := newSmall()
	require.EqualError(t, useOnce(t, a, transfer.GPUDefault, 3<<30),
		"memory of GPU 0: the test needs 3 GiB more, and 1.562 KiB of its 1.562 KiB are free")
	assert.Zero(t, device.allocations)
}
