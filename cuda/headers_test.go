package cuda

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
	"transferbench/internal/testenv"
)

func TestDeclarationsMatchTheRealHeaders(t *testing.T) {
	prefix := testenv.Conda(t, "cuda-headers", "cuda-cudart-dev=12.9", "cuda-nvml-dev=12.9")
	include, err := filepath.Glob(filepath.Join(prefix, "targets", "*", "include"))
	require.NoError(t, err)
	require.Len(t, include, 1)

	const attribute = "CU_DEVICE_ATTRIBUTE_"
	var source strings.Builder
	for expression, ours := range map[string]any{
		attribute + "WARP_SIZE":                                   attributeWarpSize,
		attribute + "MULTIPROCESSOR_COUNT":                        attributeMultiprocessors,
		attribute + "MEMORY_CLOCK_RATE":                           attributeMemoryClockKHz,
		attribute + "GLOBAL_MEMORY_BUS_WIDTH":                     attributeMemoryBusBits,
		attribute + "L2_CACHE_SIZE":                               attributeL2Bytes,
		attribute + "COMPUTE_CAPABILITY_MAJOR":                    attributeMajor,
		attribute + "COMPUTE_CAPABILITY_MINOR":                    attributeMinor,
		attribute + "MANAGED_MEMORY":                              attributeManagedMemory,
		attribute + "PAGEABLE_MEMORY_ACCESS":                      attributePageableAccess,
		attribute + "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN":           attributeSharedBytes,
		attribute + "HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED": attributeFileHandles,
		attribute + "HANDLE_TYPE_FABRIC_SUPPORTED":                attributeFabricHandles,

		"CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES": functionDynamicSharedBytes,
		"CU_MEMHOSTREGISTER_PORTABLE":                     registerPortable,
		"CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD":             rangeDMABuf,
		"CU_MEMCPY_SRC_ACCESS_ORDER_STREAM":               accessInStreamOrder,
		"CU_STREAM_CAPTURE_MODE_RELAXED":                  captureRelaxed,
		"CU_EVENT_RECORD_EXTERNAL":                        recordExternal,
		"CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR":        gpu.FileHandle,
		"CU_MEM_HANDLE_TYPE_FABRIC":                       gpu.FabricHandle,
		"CUDA_ERROR_STUB_LIBRARY":                         statusStubLibrary,
		"CUDA_ERROR_OUT_OF_MEMORY":                        driver.StatusOutOfMemory,
		"CUDA_ERROR_NO_DEVICE":                            driver.StatusNoDevice,
		"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED":          driver.StatusPeerAlreadyEnabled,

		"sizeof(CUmemcpyAttributes)":                          unsafe.Sizeof(copyAttributes{}),
		"sizeof(CUmemFabricHandle)":                           len(gpu.Handle{}.Fabric),
		"sizeof(CUmemAccessDesc)":                             unsafe.Sizeof(driver.Access{}),
		"sizeof(CUmemAllocationProp)":                         unsafe.Sizeof(driver.AllocationProperties{}),
		"offsetof(CUmemAllocationProp, requestedHandleTypes)": unsafe.Offsetof(driver.AllocationProperties{}.HandleKinds),
		"offsetof(CUmemAllocationProp, location)":             unsafe.Offsetof(driver.AllocationProperties{}.Location),

		"nvmlGpuFabricInfo_v2":                          fabricInfoVersion,
		"NVML_GPU_FABRIC_STATE_COMPLETED":               fabricCompleted,
		"offsetof(nvmlGpuFabricInfo_v2_t, clusterUuid)": unsafe.Offsetof(fabricInfo{}.cluster),
		"offsetof(nvmlGpuFabricInfo_v2_t, status)":      unsafe.Offsetof(fabricInfo{}.status),
		"offsetof(nvmlGpuFabricInfo_v2_t, cliqueId)":    unsafe.Offsetof(fabricInfo{}.clique),
		"offsetof(nvmlGpuFabricInfo_v2_t, state)":       unsafe.Offsetof(fabricInfo{}.state),
	} {
		fmt.Fprintf(&source, "_Static_assert(%s == %d, %[1]q);\n", expression, ours)
	}
	compile := exec.Command("cc", "-fsyntax-only", "-I", include[0], "-include", "stddef.h", "-include", "cuda.h", "-include", "nvml.h", "-xc", "-")
	compile.Stdin = strings.NewReader(source.String())
	testenv.Run(t, compile)
}

func TestOnlyACompleteFabricIsAPod(t *testing.T) {
	cluster := [16]byte{1}
	id, err := (&fabricInfo{state: fabricCompleted, cluster: cluster, clique: 5}).identity()
	require.NoError(t, err)
	assert.Equal(t, gpu.FabricID{Physical: cluster, Virtual: 5}, id)

	for _, placeholder := range []fabricInfo{{state: 2, cluster: cluster}, {state: fabricCompleted, cluster: cluster, status: 3}, {state: fabricCompleted}} {
		_, err := placeholder.identity()
		assert.Error(t, err)
	}
}
