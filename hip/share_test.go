package hip_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/gpu"
	"transferbench/pkg/transfer"
)

func TestImportSeesWhatTheExporterWrote(t *testing.T) {
	for name, c := range map[string]struct {
		by      gpu.HandleKind
		version string
	}{
		"fabric handle":         {gpu.FabricHandle, "70200000"},
		"descriptor by value":   {gpu.FileHandle, "70100000"},
		"descriptor by pointer": {gpu.FileHandle, "70051831"},
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, "FAKE_HIP_VERSION="+c.version)
			memory, handle, err := m.Device(0).Export(transfer.GPUUncached, size, c.by)
			data := noise(size)
			require.NoError(t, m.Device(0).Write(m.keep(memory, err), data))
			assert.Equal(t, data, m.download(1, m.keep(m.Device(1).Import(handle)), size))
			assert.Contains(t, m.ledger.Live(t), "hipMemCreate uncached")
		})
	}
}

func TestAFailedExportLeavesNothing(t *testing.T) {
	for _, call := range []string{"hipMemCreate", "hipMemAddressReserve", "hipMemMap", "hipMemSetAccess", "hipMemExportToShareableHandle"} {
		t.Run(call, func(t *testing.T) {
			_, _, err := open(t, "FAKE_FAIL="+call).Device(0).Export(transfer.GPUDefault, size, gpu.FabricHandle)
			assert.ErrorContains(t, err, call)
		})
	}
}

func TestFabricInEveryLayout(t *testing.T) {
	for _, bytes := range []string{"256", "288", "316", "320"} {
		t.Run(bytes, func(t *testing.T) {
			id, err := open(t, "FAKE_POD=7", "FAKE_SMI_BYTES="+bytes).Fabric()
			require.NoError(t, err)
			assert.Equal(t, gpu.FabricID{Physical: [16]byte{'f', 'a', 'k', 'e', ' ', 'p', 'o', 'd'}, Virtual: 7}, id)
		})
	}
}

func TestNoFabricHasAReason(t *testing.T) {
	for variable, reason := range map[string]string{
		"FAKE_POD=0":                           "no fabric handles",
		"FAKE_FAIL=amdsmi_get_gpu_fabric_info": "amdsmi_get_gpu_fabric_info: failure injected",
	} {
		t.Run(variable, func(t *testing.T) {
			_, err := open(t, variable).Fabric()
			assert.ErrorContains(t, err, reason)
		})
	}
}

func TestDMABufNamesItsCall(t *testing.T) {
	m := open(t)
	_, _, err := m.Device(0).DMABuf(m.upload(0, noise(size)), size)
	assert.ErrorContains(t, err, "hsa_amd_portable_export_dmabuf: not supported")
}
