// Between the launcher and the kernel source, which kernels.cpp compiles once for each wave size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

// Place is where and when some threads of a block run.
struct Place {
  uint32_t block, firstThread, threads, sharedBytes, cu, xcc;
  // A thread's first reading of the clock is start, and each later one is step more. Without a step it is real.
  uint64_t start, step;
};

enum class Style {
  // Plain kernels take a microsecond between readings of the clock.
  Plain,
  // The argument of a Transfer kernel begins with TransferArgs. Its buffers are checked, and its time modelled.
  Transfer,
  // Polling kernels wait for others, so each of their blocks starts at once, on a thread of its own, with a real clock.
  Polling,
};

struct Kernel {
  Style style;
  uint32_t bound;
  size_t argumentBytes;
  void (*run)(const void *argument, const Place &place);
};

// findKernel returns one that cannot run if the name is unknown.
template <int WaveSize> Kernel findKernel(const std::string &name);
