package hip

import (
	"fmt"

	"transferbench/internal/dl"
	"transferbench/internal/gpu/driver"
	"transferbench/internal/guard"
	"transferbench/internal/rocm"
)

// Values from hsa.h and hsa_ext_amd.h, 6.3.
const (
	agentNode        = 16
	agentDeviceType  = 17
	agentBDF         = 0xA006
	agentDomain      = 0xA00F
	agentEngines     = 0xA10A
	agentXGMIEngines = 0xA10B
	agentXCCs        = 0xA111
	agentNearestCPU  = 0xA113

	deviceTypeGPU  = 1
	pointerUnknown = 0
	conditionBelow = 2
	waitActively   = 1
)

// pointerInfo is hsa_amd_pointer_info_t, as far as its owner.
type pointerInfo struct {
	size, kind uint32
	_          [4]uintptr
	owner      uintptr
}

// hsa is the layer below HIP, which knows the dies and the DMA engines.
type hsa struct {
	guard *guard.Guard

	init, shutDown, iterateAgents, agentInfo, pointerInfo, exportDMABuf driver.Func
	copy, copyOnEngine, engineStatus, createSignal, destroySignal       driver.Func
	// These return no status.
	storeSignal, awaitSignal dl.Symbol
}

func openHSA(install rocm.Install, watch *guard.Guard) (*hsa, error) {
	library, err := open(install, rocm.HSA, watch)
	if err != nil {
		return nil, fmt.Errorf("HSA runtime: %w", err)
	}
	h := bindHSA(library)
	if err := library.Complete(); err != nil {
		return nil, err
	}
	return h, h.init.Call()
}

func bindHSA(library *driver.Library) *hsa {
	library.Describe = describeThrough(library.Lookup("hsa_status_string"))
	need := library.Required
	plain := func(name string) dl.Symbol {
		need(name)
		return library.Lookup(name)
	}
	return &hsa{
		guard: library.Guard,
		init:  need("hsa_init"), shutDown: need("hsa_shut_down"),
		iterateAgents: need("hsa_iterate_agents"), agentInfo: need("hsa_agent_get_info"),
		pointerInfo: need("hsa_amd_pointer_info"), exportDMABuf: need("hsa_amd_portable_export_dmabuf"),
		copy: need("hsa_amd_memory_async_copy"), copyOnEngine: need("hsa_amd_memory_async_copy_on_engine"),
		engineStatus: need("hsa_amd_memory_copy_engine_status"),
		createSignal: need("hsa_signal_create"), destroySignal: need("hsa_signal_destroy"),
		storeSignal: plain("hsa_signal_store_screlease"), awaitSignal: plain("hsa_signal_wait_scacquire"),
	}
}
