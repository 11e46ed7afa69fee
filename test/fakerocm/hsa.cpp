// HSA: agents, signals and copies on DMA engines. These copies are timed by the host, so they are not modelled.
#include "fake.h"

#include <unistd.h>

namespace {

enum { InvalidArgument = 0x1001, InvalidAgent = 0x1004, InvalidSignal = 0x1006, NotInitialized = 0x100B };

// There is one CPU agent, for NUMA node 0.
constexpr uint64_t CPUAgent = 0x1000, FirstGPUAgent = 0x2000;

int gpuOf(uint64_t agent) { return (int)(agent - FirstGPUAgent); }
bool isAgent(uint64_t agent) { return agent == CPUAgent || config().has(gpuOf(agent)); }
uint64_t ownerOf(const Region &region) { return region.gpu < 0 ? CPUAgent : FirstGPUAgent + region.gpu; }

// The first engines serve the host and the GPU's own memory, and all of them serve peers.
uint32_t enginesBetween(uint64_t to, uint64_t from) {
  const bool peers = to != from && to != CPUAgent && from != CPUAgent;
  return (1u << (peers ? HostEngines + PeerEngines : HostEngines)) - 1;
}

// Signal defers its copies until it is waited for, as a stream does.
struct Signal {
  int64_t value;
  std::vector<std::function<void()>> copies;
};

Registry<Signal> signals;
Users users;

struct PointerInfo {
  uint32_t size, type;
  uintptr_t agentBase, hostBase;
  size_t bytes;
  void *userData;
  uint64_t owner;
};

int queueCopy(void *to, uint64_t toAgent, const void *from, uint64_t fromAgent, size_t bytes, uint64_t handle) {
  const auto signal = signals.find((void *)handle);
  const auto target = regionAt((uintptr_t)to), source = regionAt((uintptr_t)from);
  if (!signal) return InvalidSignal;
  if (!target || !source || !target->holds((uintptr_t)to, bytes) || !source->holds((uintptr_t)from, bytes)) return InvalidArgument;
  if (toAgent != ownerOf(*target) || fromAgent != ownerOf(*source)) return InvalidAgent;
  signal->copies.push_back([=] {
    memcpy(to, from, bytes);
    damage((uintptr_t)to, bytes);
  });
  return Success;
}

} // namespace

EXPORT int hsa_status_string(int status, const char **text) {
  *text = describe(status);
  return Success;
}

EXPORT int hsa_init() {
  ENTER();
  users.enter(__func__);
  return Success;
}

EXPORT int hsa_shut_down() {
  ENTER();
  return users.leave() ? (int)Success : NotInitialized;
}

// The order is not HIP's, as with hidden or reordered devices.
EXPORT int hsa_iterate_agents(int (*visit)(uint64_t agent, void *data), void *data) {
  ENTER();
  if (users.none()) return NotInitialized;
  int status = visit(CPUAgent, data);
  for (int gpu = config().gpus - 1; gpu >= 0 && status == Success; gpu--) status = visit(FirstGPUAgent + gpu, data);
  return status;
}

EXPORT int hsa_agent_get_info(uint64_t agent, int attribute, void *value) {
  ENTER();
  if (!isAgent(agent)) return InvalidAgent;
  const auto answer = [&](auto number) { return memcpy(value, &number, sizeof number), (int)Success; };
  if (attribute == 16) return answer(agent == CPUAgent ? 0 : 1 + gpuOf(agent)); // NODE
  if (attribute == 17) return answer(agent == CPUAgent ? 0 : 1); // DEVICE
  if (agent == CPUAgent) return InvalidArgument;
  switch (attribute) {
  case 0xA006: return answer(busOf(gpuOf(agent)) << 8); // BDFID
  case 0xA00F: return answer(Domain); // DOMAIN
  case 0xA10A: return answer(HostEngines); // NUM_SDMA_ENG
  case 0xA10B: return answer(PeerEngines); // NUM_SDMA_XGMI_ENG
  case 0xA111: return answer(XCCs); // NUM_XCC
  case 0xA113: return answer(CPUAgent); // NEAREST_CPU
  default: return InvalidArgument;
  }
}

EXPORT int hsa_amd_pointer_info(const void *pointer, PointerInfo *info, void *(*)(size_t), uint32_t *, uint64_t **) {
  ENTER();
  if (!pointer || info->size < sizeof *info) return InvalidArgument;
  *info = {sizeof *info};
  if (const auto region = regionAt((uintptr_t)pointer))
    *info = {sizeof *info, 1, region->start, region->start, region->bytes, nullptr, ownerOf(*region)};
  return Success;
}

// Nothing but a real driver can make a dma-buf, and a descriptor that is not one would mislead a real NIC.
EXPORT int hsa_amd_portable_export_dmabuf(const void *, size_t, int *, uint64_t *) {
  ENTER();
  return NotSupported;
}

EXPORT int hsa_amd_memory_copy_engine_status(uint64_t to, uint64_t from, uint32_t *engines) {
  ENTER();
  if (!isAgent(to) || !isAgent(from) || to == from) return InvalidAgent;
  *engines = enginesBetween(to, from);
  return Success;
}

EXPORT int hsa_amd_memory_async_copy(void *to, uint64_t toAgent, const void *from, uint64_t fromAgent, size_t bytes,
                                     uint32_t dependencies, const uint64_t *, uint64_t signal) {
  ENTER();
  return dependencies ? NotSupported : queueCopy(to, toAgent, from, fromAgent, bytes, signal);
}

EXPORT int hsa_amd_memory_async_copy_on_engine(void *to, uint64_t toAgent, const void *from, uint64_t fromAgent, size_t bytes,
                                               uint32_t dependencies, const uint64_t *, uint64_t signal, uint32_t engine, bool force) {
  ENTER();
  if (dependencies || !force) return NotSupported;
  if (__builtin_popcount(engine) != 1 || !(engine & enginesBetween(toAgent, fromAgent))) return InvalidArgument;
  return queueCopy(to, toAgent, from, fromAgent, bytes, signal);
}

EXPORT int hsa_signal_create(int64_t value, uint32_t, const uint64_t *, uint64_t *signal) {
  ENTER();
  *signal = (uint64_t)signals.add("signal", std::make_shared<Signal>(Signal{value}));
  return Success;
}

EXPORT int hsa_signal_destroy(uint64_t signal) {
  ENTER();
  return signals.remove((void *)signal) ? (int)Success : InvalidSignal;
}

EXPORT void hsa_signal_store_screlease(uint64_t signal, int64_t value) { signals.find((void *)signal)->value = value; }

// Each call finishes one copy, as a wait that wakes early would see. A failed copy makes the value negative.
EXPORT int64_t hsa_signal_wait_scacquire(uint64_t handle, int condition, int64_t limit, uint64_t, int) {
  const auto signal = signals.find((void *)handle);
  if (injectFault(__func__) || condition != 2) return signal->copies.clear(), signal->value = -1;
  if (signal->value < limit) return signal->value;
  while (signal->copies.empty()) pause();
  signal->copies.back()();
  signal->copies.pop_back();
  return --signal->value;
}
