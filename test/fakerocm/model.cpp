// The clocks are modelled, so that no figure depends on the host's load. Transfers do not slow each other.
#include "fake.h"

#include <algorithm>

// In GB/s, which is bytes per nanosecond.
constexpr double LocalRate = 1600, PeerRate = 48, FabricRate = 40, HostRate = 24;
constexpr double StartNanoseconds = 100, Slowdown = 4;

static double linkRate(int gpu, const std::optional<Region> &region) {
  if (!region || region->kind == Kind::Pinned) return HostRate;
  if (region->kind == Kind::Imported) return FabricRate;
  return region->gpu == gpu ? LocalRate : PeerRate;
}

uint64_t modelledTime(int gpu, double rate, const std::vector<uintptr_t> &buffers, double bytes) {
  bool slow = gpu == config().slowGPU;
  for (const uintptr_t address : buffers) {
    const auto region = regionAt(address);
    rate = std::min(rate, linkRate(gpu, region));
    slow |= region && region->gpu >= 0 && region->gpu == config().slowGPU;
  }
  return (StartNanoseconds + bytes / rate) * (slow ? Slowdown : 1);
}
