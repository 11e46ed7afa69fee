// Allocation, blocking copies, and who may touch what.
#include "fake.h"

#include <algorithm>
#include <cstdio>
#include <sys/mman.h>

namespace {

std::mutex mutex;
std::map<uintptr_t, Region> regions;
int64_t used[MaxGPUs];

Status allocate(void **pointer, size_t bytes, Kind kind, const char *call, unsigned flags) {
  const int gpu = kind == Kind::Pinned ? -1 : currentGPU;
  *pointer = nullptr;
  if (bytes == 0) return Success;
  if (gpu >= 0 && !charge(gpu, bytes)) return OutOfMemory;
  // Pinning places the pages at once, under the calling thread's NUMA policy.
  void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (gpu < 0 ? MAP_POPULATE : 0), -1, 0);
  if (start == MAP_FAILED) {
    if (gpu >= 0) charge(gpu, -bytes);
    return OutOfMemory;
  }
  madvise(start, bytes, MADV_HUGEPAGE);
  memset(start, 0xA5, std::min<size_t>(bytes, 4096)); // New memory need not be zero.
  setRegion({(uintptr_t)start, bytes, kind, gpu, 0});
  char what[80];
  snprintf(what, sizeof what, "%s flags=%#x gpu=%d", call, flags, gpu);
  recordCreated(*pointer = start, what);
  return Success;
}

Status release(void *pointer, bool pinned) {
  if (!pointer) return Success;
  const auto region = regionAt((uintptr_t)pointer);
  if (!region || region->kind > Kind::Pinned || (region->kind == Kind::Pinned) != pinned) return InvalidValue;
  if (!dropRegion(pointer, region->bytes)) return InvalidValue;
  recordDestroyed(pointer);
  munmap(pointer, region->bytes);
  if (!pinned) charge(region->gpu, -region->bytes);
  return Success;
}

Status copyNow(void *to, const void *from, size_t bytes, const void *deviceSide) {
  if (!regionAt((uintptr_t)deviceSide) || !engineCanReach(currentGPU, (uintptr_t)deviceSide, bytes)) return InvalidValue;
  memcpy(to, from, bytes);
  return Success;
}

} // namespace

std::optional<Region> regionAt(uintptr_t address) {
  std::lock_guard lock(mutex);
  auto next = regions.upper_bound(address);
  if (next == regions.begin() || !(--next)->second.holds(address, 1)) return {};
  return next->second;
}

void setRegion(const Region &region) {
  std::lock_guard lock(mutex);
  regions[region.start] = region;
}

bool dropRegion(const void *start, size_t bytes) {
  std::lock_guard lock(mutex);
  const auto found = regions.find((uintptr_t)start);
  return found != regions.end() && found->second.bytes == bytes && (regions.erase(found), true);
}

bool charge(int gpu, int64_t bytes) {
  std::lock_guard lock(mutex);
  if (bytes > 0 && bytes > (int64_t)config().memoryBytes - used[gpu]) return false;
  used[gpu] += bytes;
  return true;
}

// The runtime stages memory that it does not know, so an engine reaches that too.
bool engineCanReach(int gpu, uintptr_t address, size_t bytes) {
  const auto region = regionAt(address);
  if (!region) return address != 0;
  return region->holds(address, bytes) && (region->kind < Kind::Mapped || region->access >> gpu & 1);
}

bool kernelCanReach(int gpu, uintptr_t address, size_t bytes) {
  const auto region = regionAt(address);
  if (!region) return config().xnack;
  if (region->kind == Kind::Device && region->gpu != gpu && !peerEnabled(gpu, region->gpu)) return false;
  return engineCanReach(gpu, address, bytes);
}

void damage(uintptr_t address, size_t bytes) {
  if (config().corrupt && bytes) ((uint8_t *)address)[bytes / 2] ^= 0x10;
}

EXPORT int hipMalloc(void **pointer, size_t bytes) {
  ENTER();
  return allocate(pointer, bytes, Kind::Device, __func__, 0);
}

EXPORT int hipExtMallocWithFlags(void **pointer, size_t bytes, unsigned flags) {
  ENTER();
  return flags == 2 || flags > 3 ? InvalidValue : allocate(pointer, bytes, Kind::Device, __func__, flags);
}

EXPORT int hipMallocManaged(void **pointer, size_t bytes, unsigned flags) {
  ENTER();
  return flags != 1 && flags != 2 ? InvalidValue : allocate(pointer, bytes, Kind::Managed, __func__, flags);
}

EXPORT int hipHostMalloc(void **pointer, size_t bytes, unsigned flags) {
  ENTER();
  const bool coherentAndNot = flags >> 30 == 3;
  return coherentAndNot ? InvalidValue : allocate(pointer, bytes, Kind::Pinned, __func__, flags);
}

EXPORT int hipFree(void *pointer) {
  ENTER();
  return release(pointer, false);
}

EXPORT int hipHostFree(void *pointer) {
  ENTER();
  return release(pointer, true);
}

EXPORT int hipMemGetInfo(size_t *free, size_t *total) {
  ENTER();
  std::lock_guard lock(mutex);
  *total = config().memoryBytes;
  *free = *total - std::min<size_t>(*total, used[currentGPU]);
  return Success;
}

EXPORT int hipMemcpyDtoH(void *to, void *from, size_t bytes) {
  ENTER();
  return copyNow(to, from, bytes, from);
}

EXPORT int hipMemcpyHtoD(void *to, void *from, size_t bytes) {
  ENTER();
  return copyNow(to, from, bytes, to);
}
