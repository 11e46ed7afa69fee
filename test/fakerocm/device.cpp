// HIP's questions about devices, and peer access.
#include "fake.h"

#include <atomic>
#include <cstdio>

thread_local int currentGPU;

static std::atomic<uint64_t> peers[MaxGPUs];

bool peerEnabled(int gpu, int owner) { return peers[gpu] >> owner & 1; }

EXPORT const char *hipGetErrorString(int status) { return describe(status); }

EXPORT int hipGetDeviceCount(int *count) {
  readConfig();
  ENTER();
  *count = config().gpus;
  return *count ? Success : NoDevice;
}

EXPORT int hipRuntimeGetVersion(int *version) {
  ENTER();
  *version = config().version;
  return Success;
}

EXPORT int hipDriverGetVersion(int *version) {
  ENTER();
  *version = config().version;
  return Success;
}

EXPORT int hipSetDevice(int gpu) {
  ENTER();
  if (!config().has(gpu)) return InvalidDevice;
  currentGPU = gpu;
  return Success;
}

EXPORT int hipGetDevicePropertiesR0600(char *properties, int gpu) {
  ENTER();
  if (!config().has(gpu)) return InvalidDevice;
  memset(properties, 0, 1472);
  strcpy(properties, "Fake GPU");
  memcpy(properties + 288, &config().memoryBytes, 8);
  sprintf(properties + 1160, "%s:sramecc+:xnack%c", config().arch.name, config().xnack ? '+' : '-');
  return Success;
}

EXPORT int hipDeviceGetAttribute(int *value, int attribute, int gpu) {
  ENTER();
  const Config &c = config();
  if (!c.has(gpu)) return InvalidDevice;
  const auto answer = [&](int number) { return *value = number, Success; };
  switch (attribute) {
  case 19: return answer(4 << 20); // L2CacheSize
  case 24: return answer(1); // ManagedMemory
  case 59: return answer(4096); // MemoryBusWidth
  case 60: return answer(2000000); // MemoryClockRate
  case 63: return answer(CUs); // MultiprocessorCount
  case 65: return answer(c.xnack); // PageableMemoryAccess
  case 74: return answer(SharedBytes); // MaxSharedMemoryPerBlock
  case 87: return answer(c.arch.waveSize); // WarpSize
  case 89: return answer(1); // VirtualMemoryManagementSupported
  case 95: return c.version < 70200000 ? InvalidValue : answer(c.pod != 0); // HandleTypeFabricSupported
  case 10011: return answer(c.largeBAR); // IsLargeBar
  case 10016: return answer(1); // FineGrainSupport
  case 10017: return answer(1000000 / NanosecondsPerTick); // WallClockRate
  default: return InvalidValue;
  }
}

EXPORT int hipDeviceGetPCIBusId(char *address, int size, int gpu) {
  ENTER();
  if (!config().has(gpu)) return InvalidDevice;
  return snprintf(address, size, "%04x:%02x:00.0", Domain, busOf(gpu)) < size ? Success : InvalidValue;
}

EXPORT int hipExtGetLinkTypeAndHopCount(int from, int to, uint32_t *type, uint32_t *hops) {
  ENTER();
  if (!config().has(from) || !config().has(to) || from == to) return InvalidValue;
  *type = 4; // XGMI
  *hops = 1;
  return Success;
}

EXPORT int hipDeviceCanAccessPeer(int *can, int gpu, int owner) {
  ENTER();
  if (!config().has(gpu) || !config().has(owner)) return InvalidDevice;
  *can = gpu != owner;
  return Success;
}

EXPORT int hipDeviceEnablePeerAccess(int owner, unsigned flags) {
  ENTER();
  if (flags) return InvalidValue;
  if (!config().has(owner) || owner == currentGPU) return InvalidDevice;
  return peers[currentGPU].fetch_or(1ull << owner) >> owner & 1 ? PeerAlreadyEnabled : Success;
}
