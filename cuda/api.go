package cuda

import (
	"fmt"
	"unsafe"

	"transferbench/internal/dl"
	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
	"transferbench/internal/guard"
)

// The libraries, as the dynamic loader finds them.
const (
	DriverLibrary = "libcuda.so.1"
	NVMLLibrary   = "libnvidia-ml.so.1"
)

// Values from cuda.h, 12.9.
const (
	attributeWarpSize        = 10
	attributeMultiprocessors = 16
	attributeMemoryClockKHz  = 36
	attributeMemoryBusBits   = 37
	attributeL2Bytes         = 38
	attributeMajor           = 75
	attributeMinor           = 76
	attributeManagedMemory   = 83
	attributePageableAccess  = 88
	attributeSharedBytes     = 97
	attributeFileHandles     = 103
	attributeFabricHandles   = 128

	functionDynamicSharedBytes = 8
	registerPortable           = 1
	rangeDMABuf                = 1
	accessInStreamOrder        = 1
	captureRelaxed             = 2
	recordExternal             = 1
	statusStubLibrary          = 34
)

// copyAttributes is CUmemcpyAttributes.
type copyAttributes struct {
	sourceAccessOrder int32
	_                 [2]driver.Location
	_                 uint32
}

// api is the CUDA driver's functions.
type api struct {
	driver.API
	init, driverVersion, deviceCount, device, name, totalBytes, attribute, pciAddress, canAccessPeer driver.Func
	retainContext, setContext, enablePeer, setFunctionAttribute                                      driver.Func
	hostRegister, hostUnregister, rangeHandle, copy, copyBatch, copyBatch12                          driver.Func

	beginCapture, endCapture, recordWithFlags, graphInstantiate, graphUpload, graphLaunch, graphDestroy, graphExecDestroy driver.Func

	// Every batch has these attributes from its first entry on.
	batchAttributes copyAttributes
	batchFirst      uintptr
}

func load(watch *guard.Guard) (*api, error) {
	loaded, err := dl.Open(DriverLibrary)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", gpu.ErrNoDevice, err)
	}
	errorString := loaded.Lookup("cuGetErrorString")
	library := &driver.Library{Library: loaded, Guard: watch, Describe: func(status int32) string {
		var text uintptr
		errorString.Call(uintptr(status), uintptr(unsafe.Pointer(&text)))
		return dl.String(text)
	}}
	need := library.Required
	a := &api{
		API: driver.API{
			Alloc: need("cuMemAlloc_v2"), AllocManaged: need("cuMemAllocManaged"), Free: need("cuMemFree_v2"),
			MemoryInfo: need("cuMemGetInfo_v2"), CopyToHost: need("cuMemcpyDtoH_v2"), CopyToDevice: need("cuMemcpyHtoD_v2"),

			StreamCreate: need("cuStreamCreate"), StreamSynchronize: need("cuStreamSynchronize"), StreamDestroy: need("cuStreamDestroy_v2"),
			EventCreate: need("cuEventCreate"), EventRecord: need("cuEventRecord"),
			EventElapsed: need("cuEventElapsedTime"), EventDestroy: need("cuEventDestroy_v2"),

			ModuleLoad: need("cuModuleLoadData"), ModuleFunction: need("cuModuleGetFunction"),
			ModuleUnload: need("cuModuleUnload"), Launch: need("cuLaunchKernel"),

			MemGranularity: need("cuMemGetAllocationGranularity"), MemCreate: need("cuMemCreate"), MemRelease: need("cuMemRelease"),
			MemExport: need("cuMemExportToShareableHandle"), MemImport: need("cuMemImportFromShareableHandle"),
			MemReserve: need("cuMemAddressReserve"), MemAddressFree: need("cuMemAddressFree"),
			MemMap: need("cuMemMap"), MemUnmap: need("cuMemUnmap"), MemSetAccess: need("cuMemSetAccess"),
		},
		init: need("cuInit"), driverVersion: need("cuDriverGetVersion"), deviceCount: need("cuDeviceGetCount"),
		device: need("cuDeviceGet"), name: need("cuDeviceGetName"), totalBytes: need("cuDeviceTotalMem_v2"),
		attribute: need("cuDeviceGetAttribute"), pciAddress: need("cuDeviceGetPCIBusId"), canAccessPeer: need("cuDeviceCanAccessPeer"),
		retainContext: need("cuDevicePrimaryCtxRetain"), setContext: need("cuCtxSetCurrent"), enablePeer: need("cuCtxEnablePeerAccess"),
		setFunctionAttribute: need("cuFuncSetAttribute"),
		hostRegister:         need("cuMemHostRegister_v2"), hostUnregister: need("cuMemHostUnregister"), copy: need("cuMemcpyAsync"),

		beginCapture: need("cuStreamBeginCapture_v2"), endCapture: need("cuStreamEndCapture"), recordWithFlags: need("cuEventRecordWithFlags"),
		graphInstantiate: need("cuGraphInstantiateWithFlags"), graphUpload: need("cuGraphUpload"), graphLaunch: need("cuGraphLaunch"),
		graphDestroy: need("cuGraphDestroy"), graphExecDestroy: need("cuGraphExecDestroy"),

		rangeHandle: library.Optional("cuMemGetHandleForAddressRange"),
		copyBatch:   library.Optional("cuMemcpyBatchAsync_v2"),
		copyBatch12: library.Optional("cuMemcpyBatchAsync"),

		batchAttributes: copyAttributes{sourceAccessOrder: accessInStreamOrder},
	}
	a.Copy = func(stream, to, from uintptr, bytes int64) error {
		return a.copy.CallHeld(bytes, to, from, uintptr(bytes), stream)
	}
	a.CopyBatch = a.submitBatch
	return a, library.Complete()
}

func (a *api) submitBatch(stream uintptr, batch *gpu.Batch) error {
	to, from, sizes, count := driver.BatchArrays(batch)
	attributes, first := uintptr(unsafe.Pointer(&a.batchAttributes)), uintptr(unsafe.Pointer(&a.batchFirst))
	bytes := batch.Bytes[0] * int64(count)
	if a.copyBatch.Exists() {
		return a.copyBatch.CallHeld(bytes, to, from, sizes, count, attributes, first, 1, stream)
	}
	// CUDA 12 also wants a place for the index of an entry that fails.
	var failed uintptr
	return a.copyBatch12.Call(to, from, sizes, count, attributes, first, 1, uintptr(unsafe.Pointer(&failed)), stream)
}
