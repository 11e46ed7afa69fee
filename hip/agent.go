package hip

/*
#include <stdint.h>

typedef struct { uintptr_t count, handles[1024]; } agent_list;

// HSA lists its agents only through a callback.
static int append(uintptr_t agent, agent_list *list) {
	if (list->count < sizeof list->handles / sizeof agent) list->handles[list->count++] = agent;
	return 0;
}
static uintptr_t appender(void) { return (uintptr_t)append; }
*/
import "C"

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"transferbench/pkg/topology"
)

// bdf is a PCI address as amdsmi packs it. HSA's is the low 16 bits.
type bdf uint64

const functionBits bdf = 7

func parseBDF(address string) (bdf, error) {
	var domain, bus, device, function bdf
	if _, err := fmt.Sscanf(address, "%x:%x:%x.%x", &domain, &bus, &device, &function); err != nil {
		return 0, fmt.Errorf("PCI address %q: %w", address, err)
	}
	return domain<<16 | bus<<8 | device<<3 | function, nil
}

// gpuAgent is what HSA knows of a GPU and HIP does not.
type gpuAgent struct {
	address             bdf
	node, xccs, engines int
}

// agentAt finds a GPU by its address, because HIP may hide or reorder devices. The partitions
// of one GPU are alike, and not every version tells them apart, so the function does not count.
func agentAt(agents []gpuAgent, address string) (gpuAgent, error) {
	wanted, err := parseBDF(address)
	if err != nil {
		return gpuAgent{}, err
	}
	i := slices.IndexFunc(agents, func(a gpuAgent) bool { return a.address&^functionBits == wanted&^functionBits })
	if i < 0 {
		return gpuAgent{}, fmt.Errorf("HSA has no agent at %s", address)
	}
	return agents[i], nil
}

func (h *hsa) gpuAgents() ([]gpuAgent, error) {
	var list C.agent_list
	if err := h.iterateAgents.Call(uintptr(C.appender()), uintptr(unsafe.Pointer(&list))); err != nil {
		return nil, err
	}
	var agents []gpuAgent
	for _, handle := range list.handles[:list.count] {
		kind, err := h.askAgent(uintptr(handle), agentDeviceType)
		if err != nil {
			return nil, err
		}
		if kind != deviceTypeGPU {
			continue
		}
		agent, err := h.describeAgent(uintptr(handle))
		if err != nil {
			return nil, err
		}
		agents = append(agents, agent)
	}
	return agents, nil
}

func (h *hsa) describeAgent(handle uintptr) (_ gpuAgent, failure error) {
	required := func(agent, attribute uintptr) uintptr {
		value, err := h.askAgent(agent, attribute)
		failure = cmp.Or(failure, err)
		return value
	}
	optional := func(attribute uintptr) uintptr {
		value, err := h.askAgent(handle, attribute)
		failure = cmp.Or(failure, unlessRefused(err))
		return value
	}
	agent := gpuAgent{
		address: bdf(required(handle, agentDomain)<<16 | required(handle, agentBDF)&0xFFFF),
		xccs:    max(1, int(optional(agentXCCs))),
		engines: int(optional(agentEngines) + optional(agentXGMIEngines)),
		node:    topology.Unknown,
	}
	if cpu := optional(agentNearestCPU); cpu != 0 {
		agent.node = int(required(cpu, agentNode))
	}
	return agent, failure
}

// askAgent reads an attribute of up to 64 bits. All supported machines are little-endian.
func (h *hsa) askAgent(agent, attribute uintptr) (value uintptr, err error) {
	err = h.agentInfo.Call(agent, attribute, uintptr(unsafe.Pointer(&value)))
	return value, err
}
