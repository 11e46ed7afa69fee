package amdgpu

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/hip"
	"transferbench/internal/gpu"
	"transferbench/internal/kernel"
	"transferbench/internal/rocm"
	"transferbench/internal/testenv"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

const sharedBytes = 4096

// host runs the kernel source, compiled for the CPU, as GPU 0 of the fake ROCm.
type host struct {
	gpu.Device
	t           *testing.T
	description topology.GPU
	stream      gpu.Stream
}

func openHost(t *testing.T, arch string) host {
	t.Setenv("FAKE_ARCH", arch)
	runtime, err := hip.Open(t.Context(), rocm.Settings{Path: testenv.FakeROCm(t)})
	require.NoError(t, err)
	_, gpus := runtime.Describe()
	stream, err := runtime.Device(0).NewStream(nil)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, stream.Close())
		assert.NoError(t, runtime.Close())
	})
	return host{runtime.Device(0), t, gpus[0], stream}
}

func (h host) waveSize() int { return h.description.WaveSize }

func (h host) upload(data []byte) uintptr {
	memory, err := h.Alloc(transfer.GPUDefault, int64(len(data)))
	require.NoError(h.t, err)
	h.t.Cleanup(func() { assert.NoError(h.t, memory.Free()) })
	require.NoError(h.t, h.Write(memory.Address(), data))
	return memory.Address()
}

func (h host) download(address uintptr, bytes int) []byte {
	data := make([]byte, bytes)
	require.NoError(h.t, h.Read(data, address))
	return data
}

func (h host) launch(id kernel.ID, copies, blocks, threads int, argument []byte) {
	function, err := h.Kernel(id)
	require.NoError(h.t, err)
	require.NoError(h.t, h.stream.Launch(&gpu.Launch{Kernel: function, Copies: copies, Blocks: blocks, Threads: threads, SharedBytes: sharedBytes, Args: argument}))
	require.NoError(h.t, h.stream.Wait(0))
}

func TestSourceOnTheHost(t *testing.T) {
	// The temporal mode and the bound change nothing on the host.
	variants := slices.DeleteFunc(kernel.Variants(), func(v kernel.Variant) bool { return v.Temporal != 0 || v.Bound != 256 })
	for arch, waveSize := range map[string]int{"gfx1100": 32, "gfx942": 64} {
		t.Run(arch, func(t *testing.T) {
			h := openHost(t, arch)
			require.Equal(t, waveSize, h.waveSize())
			testTransfers(t, h, variants)
			testData(t, h)
		})
	}
}

func TestBulkSourceOnTheHost(t *testing.T) {
	h := openHost(t, kernel.TensorTarget)
	for _, floats := range []int{1, 29, 1024, 20011} {
		for _, members := range []int{1, 3} {
			// A team of waves that are one row deep takes turns at chunks.
			s := shape{floats: floats, skew: members - 1, sources: 1, destinations: 1, members: members, threads: h.waveSize()}
			j := newJob(h, kernel.Variant{Unroll: 1}, s)
			args := kernel.BulkArgs{TransferArgs: j.args(), ChunkBytes: 384, Stages: sharedBytes / 384}
			h.launch(kernel.Bulk, 1, members, 256, kernel.Bytes(&args))
			j.verify(t)
		}
	}
}
