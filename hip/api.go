package hip

import (
	"errors"
	"fmt"
	"unsafe"

	"transferbench/internal/dl"
	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
	"transferbench/internal/guard"
	"transferbench/internal/rocm"
)

// Values from hip_runtime_api.h and driver_types.h, each with the oldest version that was seen to have it.
const (
	attributeL2Bytes         = 19    // 5.2
	attributeManagedMemory   = 24    // 5.2
	attributeMemoryBusBits   = 59    // 5.2
	attributeMemoryClockKHz  = 60    // 5.2
	attributeMultiprocessors = 63    // 5.2
	attributePageableAccess  = 65    // 5.2
	attributeSharedBytes     = 74    // 5.2
	attributeWarpSize        = 87    // 5.2
	attributeVirtualMemory   = 89    // 6.0
	attributeFabricHandles   = 95    // late 7.x
	attributeLargeBAR        = 10011 // 5.2
	attributeFineGrained     = 10016 // 5.2
	attributeWallClockKHz    = 10017 // 6.0

	hostUncached      = 0x10000000 // 7.0
	hostNUMAUser      = 0x20000000 // 5.2
	hostCoherent      = 0x40000000 // 5.2
	hostNonCoherent   = 0x80000000 // 5.2
	deviceFineGrained = 1          // 5.2
	deviceUncached    = 3          // 6.0

	copyWithoutCUs = 1024 // 6.1

	statusInsufficientDriver = 35 // 5.2
)

// properties is hipDeviceProp_tR0600 (6.0). Everything else in it is asked for as an attribute.
type properties struct {
	name        [256]byte
	_           [32]byte
	memoryBytes int64
	_           [864]byte
	arch        [256]byte
	_           [56]byte
}

// version is major * 10^7 + minor * 10^5 + build.
type version int32

// These changes cannot be probed: older runtimes ignore the value, or crash on it.
const (
	hasCopyWithoutCUs version = 6_01_00000
	hasImport         version = 6_02_00000
	hasUncachedHost   version = 7_00_00000
	importsFDByValue  version = 7_01_00000
)

func (v version) String() string { return fmt.Sprintf("%d.%d.%d", v/1e7, v/1e5%100, v%1e5) }

// api is HIP's functions.
type api struct {
	driver.API
	library *driver.Library
	version version

	runtimeVersion, driverVersion, deviceCount, setDevice  driver.Func
	properties, attribute, pciAddress, link, canAccessPeer driver.Func
	enablePeer, allocWithFlags, hostAlloc, hostFree        driver.Func
	copy, copyBatch, launchWithEvents                      driver.Func

	// failedEntry is where a batch may say which of its copies it refused.
	failedEntry uintptr
}

// open loads one of an installation's libraries.
func open(install rocm.Install, library rocm.Library, watch *guard.Guard) (*driver.Library, error) {
	names, err := install.Locate(library)
	if err != nil {
		return nil, err
	}
	loaded, err := dl.Open(names...)
	if err != nil {
		return nil, err
	}
	return &driver.Library{Library: loaded, Guard: watch}, nil
}

// describeThrough suits a function that takes a status and the address of a string.
func describeThrough(statusString dl.Symbol) func(int32) string {
	return func(status int32) string {
		var text uintptr
		if statusString == 0 || int32(statusString.Call(uintptr(status), uintptr(unsafe.Pointer(&text)))) != 0 {
			return "unknown error"
		}
		return dl.String(text)
	}
}

func bind(library *driver.Library) *api {
	errorString := library.Lookup("hipGetErrorString")
	library.Describe = func(status int32) string { return dl.String(errorString.Call(uintptr(status))) }
	need := library.Required
	a := &api{
		API: driver.API{
			Alloc: need("hipMalloc"), AllocManaged: need("hipMallocManaged"), Free: need("hipFree"),
			MemoryInfo: need("hipMemGetInfo"), CopyToHost: need("hipMemcpyDtoH"), CopyToDevice: need("hipMemcpyHtoD"),

			StreamCreate: need("hipStreamCreateWithFlags"), MaskedStreamCreate: need("hipExtStreamCreateWithCUMask"),
			StreamSynchronize: need("hipStreamSynchronize"), StreamDestroy: need("hipStreamDestroy"),
			EventCreate: need("hipEventCreateWithFlags"), EventRecord: need("hipEventRecord"),
			EventElapsed: need("hipEventElapsedTime"), EventDestroy: need("hipEventDestroy"),

			ModuleLoad: need("hipModuleLoadData"), ModuleFunction: need("hipModuleGetFunction"),
			ModuleUnload: need("hipModuleUnload"), Launch: need("hipModuleLaunchKernel"),

			MemGranularity: need("hipMemGetAllocationGranularity"), MemCreate: need("hipMemCreate"), MemRelease: need("hipMemRelease"),
			MemExport: need("hipMemExportToShareableHandle"), MemImport: need("hipMemImportFromShareableHandle"),
			MemReserve: need("hipMemAddressReserve"), MemAddressFree: need("hipMemAddressFree"),
			MemMap: need("hipMemMap"), MemUnmap: need("hipMemUnmap"), MemSetAccess: need("hipMemSetAccess"),
		},
		library:        library,
		runtimeVersion: need("hipRuntimeGetVersion"), driverVersion: need("hipDriverGetVersion"),
		deviceCount: need("hipGetDeviceCount"), setDevice: need("hipSetDevice"),
		// The name without a suffix fills the record of ROCm 5.
		properties: need("hipGetDevicePropertiesR0600"), attribute: need("hipDeviceGetAttribute"),
		pciAddress: need("hipDeviceGetPCIBusId"), link: need("hipExtGetLinkTypeAndHopCount"),
		canAccessPeer: need("hipDeviceCanAccessPeer"), enablePeer: need("hipDeviceEnablePeerAccess"),
		allocWithFlags: need("hipExtMallocWithFlags"), hostAlloc: need("hipHostMalloc"), hostFree: need("hipHostFree"),
		copy: need("hipMemcpyAsync"), copyBatch: library.Optional("hipMemcpyBatchAsync"),
		launchWithEvents: need("hipExtModuleLaunchKernel",
			"_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j"),
	}
	a.Copy, a.CopyBatch, a.LaunchWithEvents = a.submitCopy, a.submitBatch, a.submitLaunch
	return a
}

// submitCopy names a device-to-device kind whatever the direction: it is the only one that forces a DMA engine.
func (a *api) submitCopy(stream, to, from uintptr, bytes int64) error {
	if a.version < hasCopyWithoutCUs {
		return errors.New("before 6.1 HIP may copy with a kernel instead of a DMA engine; set USE_HSA_DMA=1")
	}
	return a.copy.CallHeld(bytes, to, from, uintptr(bytes), copyWithoutCUs, stream)
}

func (a *api) submitBatch(stream uintptr, batch *gpu.Batch) error {
	to, from, sizes, count := driver.BatchArrays(batch)
	return a.copyBatch.CallHeld(batch.Bytes[0]*int64(count), to, from, sizes, count, 0, 0, 0, uintptr(unsafe.Pointer(&a.failedEntry)), stream)
}

// submitLaunch gives the grid in threads, unlike an ordinary launch.
func (a *api) submitLaunch(stream uintptr, launch *gpu.Launch, params, start, stop uintptr) error {
	return a.launchWithEvents.CallHeld(0, uintptr(launch.Kernel), uintptr(launch.Copies*launch.Threads), uintptr(launch.Blocks), 1,
		uintptr(launch.Threads), 1, 1, uintptr(launch.SharedBytes), stream, params, 0, start, stop, 0)
}
