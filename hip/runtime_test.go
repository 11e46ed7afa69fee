package hip_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/hip"
	"transferbench/internal/gpu"
	"transferbench/internal/kernel"
	"transferbench/internal/rocm"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

func TestDescribe(t *testing.T) {
	runtime, gpus := open(t, "FAKE_GPUS=3").Describe()
	assert.Equal(t, topology.Runtime{Vendor: topology.AMD, Version: "7.2.0", DriverVersion: "7.2.0"}, runtime)
	require.Len(t, gpus, 3)
	xgmi := topology.Link{Type: "XGMI", Hops: 1, Peer: true}
	assert.Equal(t, topology.GPU{
		Name: "Fake GPU", Arch: "gfx942", PCI: topology.PCI{Address: "fa4e:11:00.0"}, Node: 0,
		CUs: 64, WaveSize: 64, XCCs: 8, Engines: 16, MemoryBytes: 16 << 30, CacheBytes: 4 << 20,
		PeakMemoryGBps: 4096, ClockKHz: 100_000, SharedBytes: 64 << 10,
		Links: []topology.Link{xgmi, {Peer: true}, xgmi},
		Can: topology.Features{
			MemoryKinds: "CPBDHGKFUM", HostAccess: true, CUMask: true, AttachedEvents: true,
			DirectDMA: true, BatchedDMA: true, FabricHandles: true, FileHandles: true,
		},
	}, gpus[1])
}

func TestFeaturesFollowTheRuntime(t *testing.T) {
	for variable, expect := range map[string]func(can topology.Features) bool{
		"FAKE_HIP_VERSION=60300000": func(can topology.Features) bool { return can.FileHandles && !can.FabricHandles },
		"FAKE_HIP_VERSION=60100000": func(can topology.Features) bool { return !can.FileHandles },
		"FAKE_ARCH=gfx1201":         func(can topology.Features) bool { return can.MemoryKinds == "CPBDHGFUM" },
		"FAKE_LARGE_BAR=0":          func(can topology.Features) bool { return !can.HostAccess },
		"HSA_XNACK=1":               func(can topology.Features) bool { return can.PageableAccess },
	} {
		t.Run(variable, func(t *testing.T) {
			_, gpus := open(t, variable).Describe()
			assert.True(t, expect(gpus[0].Can), "%+v", gpus[0].Can)
		})
	}
}

func TestNoGPUIsNotAFault(t *testing.T) {
	_, err := tryOpen(t.Context(), t, "FAKE_GPUS=0")
	require.ErrorIs(t, err, gpu.ErrNoDevice)

	empty := t.TempDir()
	_, err = hip.Open(t.Context(), rocm.Settings{Path: empty})
	require.ErrorIs(t, err, gpu.ErrNoDevice)
	assert.ErrorContains(t, err, "no libamdhip64.so in lib or lib64 of "+empty)
}

func TestAMissingPathIsAFault(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	_, err := hip.Open(t.Context(), rocm.Settings{EnvPath: missing})
	require.ErrorContains(t, err, missing)
	assert.NotErrorIs(t, err, gpu.ErrNoDevice)
}

func TestAFailedOpenNamesTheCallAndLeavesNothing(t *testing.T) {
	for _, call := range []string{"hsa_iterate_agents", "hsa_agent_get_info", "hipGetDevicePropertiesR0600", "hipDeviceGetAttribute"} {
		m, err := tryOpen(t.Context(), t, "FAKE_FAIL="+call)
		require.ErrorContains(t, err, call+": failure injected")
		assert.Empty(t, m.ledger.Live(t))
	}
}

func TestEachKindOfMemoryHasItsFlags(t *testing.T) {
	for kind, want := range map[transfer.MemoryKind]string{
		transfer.HostPinned:      "hipHostMalloc flags=0x20000000 gpu=-1",
		transfer.HostNearGPU:     "hipHostMalloc flags=0x20000000 gpu=-1",
		transfer.HostCoherent:    "hipHostMalloc flags=0x60000000 gpu=-1",
		transfer.HostNonCoherent: "hipHostMalloc flags=0xa0000000 gpu=-1",
		transfer.HostUncached:    "hipHostMalloc flags=0x30000000 gpu=-1",
		transfer.GPUDefault:      "hipMalloc flags=0 gpu=1",
		transfer.GPUFineGrained:  "hipExtMallocWithFlags flags=0x1 gpu=1",
		transfer.GPUUncached:     "hipExtMallocWithFlags flags=0x3 gpu=1",
		transfer.GPUManaged:      "hipMallocManaged flags=0x1 gpu=1",
	} {
		t.Run(kind.Name(), func(t *testing.T) {
			m := open(t)
			if kind.OnGPU() {
				m.keep(m.Device(1).Alloc(kind, 4096))
			} else {
				m.keep(m.AllocHost(kind, 0, 4096))
			}
			assert.Contains(t, m.ledger.Live(t), want)
		})
	}
}

func TestUncachedHostMemoryIsRefusedBeforeROCm7(t *testing.T) {
	_, err := open(t, "FAKE_HIP_VERSION=60400000").AllocHost(transfer.HostUncached, 0, 4096)
	assert.EqualError(t, err, "HIP 6.4.0 has no uncached CPU memory on gfx942")
}

func TestAFullGPU(t *testing.T) {
	m := open(t, "FAKE_MEMORY_MIB=4")
	m.keep(m.Device(1).Alloc(transfer.GPUDefault, 3<<20))
	free, err := m.Device(1).FreeBytes()
	require.NoError(t, err)
	assert.EqualValues(t, 1<<20, free)
	_, err = m.Device(1).Alloc(transfer.GPUDefault, 2<<20)
	assert.ErrorIs(t, err, gpu.ErrNoMemory)
}

func TestAGPUWithoutAPackIsToldHowToGetOne(t *testing.T) {
	_, err := open(t, "FAKE_ARCH=gfx1103").Device(0).Kernel(kernel.Fill)
	assert.ErrorContains(t, err, "make kernels GPU_TARGETS=gfx1103")
}
