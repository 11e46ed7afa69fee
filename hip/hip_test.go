package hip_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/hip"
	"transferbench/internal/gpu"
	"transferbench/internal/rocm"
	"transferbench/internal/testenv"
	"transferbench/pkg/transfer"
)

// machine is the fake ROCm behind the real back end. A test that leaves anything allocated fails.
type machine struct {
	gpu.Runtime
	t      *testing.T
	ledger testenv.Ledger
}

func tryOpen(ctx context.Context, t *testing.T, variables ...string) (machine, error) {
	m := machine{t: t, ledger: testenv.NewLedger(t)}
	for _, variable := range append([]string{"FAKE_GPUS=2", "FAKE_LEDGER=" + string(m.ledger)}, variables...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	var err error
	m.Runtime, err = hip.Open(ctx, rocm.Settings{Path: testenv.FakeROCm(t)})
	return m, err
}

func open(t *testing.T, variables ...string) machine {
	m, err := tryOpen(t.Context(), t, variables...)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, m.Close())
		assert.Empty(t, m.ledger.Live(t))
	})
	return m
}

// keep frees memory when the test ends.
func (m machine) keep(memory gpu.Memory, err error) uintptr {
	require.NoError(m.t, err)
	m.t.Cleanup(func() { assert.NoError(m.t, memory.Free()) })
	return memory.Address()
}

// upload returns new memory of a GPU with that content.
func (m machine) upload(index int, data []byte) uintptr {
	address := m.keep(m.Device(index).Alloc(transfer.GPUDefault, int64(len(data))))
	require.NoError(m.t, m.Device(index).Write(address, data))
	return address
}

func (m machine) download(index int, address uintptr, bytes int) []byte {
	data := make([]byte, bytes)
	require.NoError(m.t, m.Device(index).Read(data, address))
	return data
}

func (m machine) stream(index int, cuMask ...uint32) gpu.Stream {
	stream, err := m.Device(index).NewStream(cuMask)
	require.NoError(m.t, err)
	m.t.Cleanup(func() { assert.NoError(m.t, stream.Close()) })
	return stream
}

func noise(bytes int) []byte {
	data := make([]byte, bytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}
