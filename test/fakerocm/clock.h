// The GPUs' wall clock, which is the host's monotonic one at 100 MHz.
#pragma once

#include <cstdint>
#include <ctime>

constexpr int NanosecondsPerTick = 10;

inline uint64_t hostNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}
