package hip

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
	"transferbench/internal/rocm"
	"transferbench/internal/testenv"
)

// realROCm has the HIP and HSA libraries and the HSA headers of ROCm 6.3.
func realROCm(t *testing.T) string { return testenv.Conda(t, "rocm-6.3.3", "hip-runtime-amd=6.3.3") }

// hipHeaders is Debian's HIP, 5.2 in Debian 12. It is not installed, because every other test would then find its library.
func hipHeaders(t *testing.T) string {
	apt := testenv.NeedProgram(t, "apt-get")
	return filepath.Join(testenv.CacheDir(t, "hip-headers", func(dir string) {
		download := exec.Command("sh", "-c", apt+" download libamdhip64-dev && dpkg --extract *.deb .")
		download.Dir = dir
		testenv.Run(t, download)
	}), "usr")
}

func TestRealLibrariesHaveEveryRequiredSymbol(t *testing.T) {
	install := rocm.Install{Root: realROCm(t)}
	library, err := open(install, rocm.HIP, nil)
	require.NoError(t, err)
	r := &runtime{api: bind(library)}
	require.NoError(t, library.Complete())
	assert.False(t, r.copyBatch.Exists(), "that came with 7.1")
	require.NoError(t, r.runtimeVersion.Call(uintptr(unsafe.Pointer(&r.version))))
	assert.Equal(t, "6.3.42134", r.version.String())

	library, err = open(install, rocm.HSA, nil)
	require.NoError(t, err)
	bindHSA(library)
	require.NoError(t, library.Complete())
	assert.Contains(t, library.Describe(0x1004), "HSA_STATUS_ERROR_INVALID_AGENT")
}

func TestRealRuntimeFindsNoGPUQuietly(t *testing.T) {
	if _, err := os.Stat("/dev/kfd"); err == nil {
		t.Skip("this machine has an AMD GPU")
	}
	_, err := Open(t.Context(), rocm.Settings{Path: realROCm(t)})
	require.ErrorIs(t, err, gpu.ErrNoDevice)
	require.True(t, driver.HasStatus(err, driver.StatusNoDevice), "HIP itself has to say so: %v", err)

	output := testenv.Run(t, exec.Command(testenv.Binary(t), "--rocm-path", realROCm(t), "cmdline", "4K", "1 1 (C0->C0->C0)"))
	assert.Contains(t, output, "Executor: CPU 00")
	assert.NotRegexp(t, `(?i)\[ERROR]|amdhip|rocm|hsa_(init|status)`, output)
}

// compile returns the LLVM form of C that follows the real headers.
func compile(t *testing.T, source string) string {
	const headers = `
		#include <hip/hip_runtime_api.h>
		#include <hsa/hsa_ext_amd.h>
		#include <stddef.h>
	`
	return toLLVM(t, "c", headers+source, "-D__HIP_PLATFORM_AMD__", "-I"+hipHeaders(t)+"/include", "-I"+realROCm(t)+"/include")
}

func toLLVM(t *testing.T, language, source string, flags ...string) string {
	command := exec.Command(testenv.NeedProgram(t, "clang-22"), append(flags, "-w", "-S", "-emit-llvm", "-o", "-", "-x", language, "-")...)
	command.Stdin = strings.NewReader(source)
	return testenv.Run(t, command)
}

func TestValuesMatchTheRealHeaders(t *testing.T) {
	var info pointerInfo
	var source strings.Builder
	for expression, ours := range map[string]uintptr{
		"hipDeviceAttributeL2CacheSize": attributeL2Bytes, "hipDeviceAttributeManagedMemory": attributeManagedMemory,
		"hipDeviceAttributeMemoryBusWidth": attributeMemoryBusBits, "hipDeviceAttributeMemoryClockRate": attributeMemoryClockKHz,
		"hipDeviceAttributeMultiprocessorCount": attributeMultiprocessors, "hipDeviceAttributePageableMemoryAccess": attributePageableAccess,
		"hipDeviceAttributeMaxSharedMemoryPerBlock": attributeSharedBytes, "hipDeviceAttributeWarpSize": attributeWarpSize,
		"hipDeviceAttributeIsLargeBar": attributeLargeBAR, "hipDeviceAttributeFineGrainSupport": attributeFineGrained,

		"hipHostMallocNumaUser": hostNUMAUser, "hipHostMallocCoherent": hostCoherent, "hipHostMallocNonCoherent": hostNonCoherent,
		"hipDeviceMallocFinegrained": deviceFineGrained, "hipMemHandleTypePosixFileDescriptor": uintptr(gpu.FileHandle),
		"sizeof(hipMemAllocationProp)": unsafe.Sizeof(driver.AllocationProperties{}), "sizeof(hipMemAccessDesc)": unsafe.Sizeof(driver.Access{}),

		"hipErrorOutOfMemory": driver.StatusOutOfMemory, "hipErrorInsufficientDriver": statusInsufficientDriver,
		"hipErrorNoDevice": driver.StatusNoDevice, "hipErrorPeerAccessAlreadyEnabled": driver.StatusPeerAlreadyEnabled,

		"HSA_AGENT_INFO_NODE": agentNode, "HSA_AGENT_INFO_DEVICE": agentDeviceType, "HSA_DEVICE_TYPE_GPU": deviceTypeGPU,
		"HSA_AMD_AGENT_INFO_BDFID": agentBDF, "HSA_AMD_AGENT_INFO_DOMAIN": agentDomain,
		"HSA_AMD_AGENT_INFO_NUM_SDMA_ENG": agentEngines, "HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG": agentXGMIEngines,
		"HSA_AMD_AGENT_INFO_NUM_XCC": agentXCCs, "HSA_AMD_AGENT_INFO_NEAREST_CPU": agentNearestCPU,
		"HSA_EXT_POINTER_TYPE_UNKNOWN": pointerUnknown, "HSA_SIGNAL_CONDITION_LT": conditionBelow, "HSA_WAIT_STATE_ACTIVE": waitActively,
		"HSA_AMD_LINK_INFO_TYPE_PCIE": uintptr(slices.Index(linkTypes[:], "PCIE")),
		"HSA_AMD_LINK_INFO_TYPE_XGMI": uintptr(slices.Index(linkTypes[:], "XGMI")),

		"offsetof(hsa_amd_pointer_info_t, type)":         unsafe.Offsetof(info.kind),
		"offsetof(hsa_amd_pointer_info_t, agentOwner)":   unsafe.Offsetof(info.owner),
		"offsetof(hsa_amd_pointer_info_t, global_flags)": unsafe.Sizeof(info),
	} {
		fmt.Fprintf(&source, "_Static_assert(%s == %d);\n", expression, ours)
	}
	compile(t, source.String())
}

// No package carries the headers of ROCm 6's HIP or of amdsmi, so these offsets were taken from their source.
func TestRecordsOfLaterVersions(t *testing.T) {
	var p properties
	assert.Equal(t, []uintptr{288, 1160, 1472}, []uintptr{unsafe.Offsetof(p.memoryBytes), unsafe.Offsetof(p.arch), unsafe.Sizeof(p)})
	var f fabricInfo
	assert.Equal(t, []uintptr{8, 16, 28, 48, 220, 252, 256, 288}, []uintptr{
		unsafe.Offsetof(f.version), unsafe.Offsetof(f.fabricType), unsafe.Offsetof(f.physicalPod), unsafe.Offsetof(f.virtualPod),
		unsafe.Offsetof(f.stateOf8), unsafe.Offsetof(f.stateOf16), unsafe.Offsetof(f.endOf8), unsafe.Offsetof(f.beyond),
	})
}

// signatures gives the machine types of each HIP and HSA function, as in "i32 ptr i64".
func signatures(llvm string) map[string]string {
	function := regexp.MustCompile(`(?m)^(?:define|declare) ([^@]*)@((?:hip|hsa_)\w+)(\(.*\))`)
	machineType := regexp.MustCompile(`\b(ptr|void|i\d+)\b`)
	found := map[string]string{}
	for _, match := range function.FindAllStringSubmatch(llvm, -1) {
		found[match[2]] = strings.Join(machineType.FindAllString(match[1]+match[3], -1), " ")
	}
	return found
}

// The other tests hold our calls to the fake's parameters. This one holds those to the real ones.
func TestTheFakeHasTheRealSignatures(t *testing.T) {
	fake := map[string]string{}
	for _, file := range []string{"device", "memory", "stream", "launch", "share", "hsa"} {
		maps.Copy(fake, signatures(toLLVM(t, "c++", `#include "../test/fakerocm/`+file+`.cpp"`)))
	}
	// The headers lack the first two, and declare the third only for a HIP compiler.
	for _, name := range []string{"hipGetDevicePropertiesR0600", "hipMemcpyBatchAsync", "hipExtModuleLaunchKernel"} {
		require.Contains(t, fake, name)
		delete(fake, name)
	}
	var uses strings.Builder
	for name := range fake {
		fmt.Fprintf(&uses, "void *use_%[1]s = %[1]s;\n", name)
	}
	assert.Equal(t, signatures(compile(t, uses.String())), fake)
}
