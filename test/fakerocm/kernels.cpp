// The real kernel source, for one value of WAVE.
#include "clock.h"
#include "kernel.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sched.h>
#include <vector>

namespace {

#define HOST_SHIM
#define COMMON
#define BULK
#include "../../internal/kernel/src/kernels.cpp"

thread_local Place here;
thread_local u32 thread;
thread_local u64 readings;

u32 threadIndex() { return thread; }
u32 blockIndex() { return here.block; }
u32 cuIndex() { return here.cu; }
u32 xccIndex() { return here.xcc; }
u64 wallClock() { return here.step ? here.start + here.step * readings++ : hostNanoseconds() / NanosecondsPerTick; }

#include "mover.h"

template <class Argument> Argument argumentOf(void (*)(Argument));

template <auto KERNEL_FUNCTION> Kernel entry(Style style, uint32_t bound) {
  using Argument = decltype(argumentOf(KERNEL_FUNCTION));
  return {style, bound, sizeof(Argument), [](const void *argument, const Place &place) {
            here = place;
            for (u32 i = 0; i < place.threads; i++) {
              thread = place.firstThread + i, readings = 0;
              KERNEL_FUNCTION(*(const Argument *)argument);
            }
          }};
}

// The temporal mode and the launch bound change nothing on the host, so they share one instance.
template <int UNROLL, int FLOATS> void variant(TransferArgs args) { transfer<UNROLL, FLOATS, 0>(args); }

template <int FLOATS, int... UNROLL> Kernel variantAmong(int unroll, uint32_t bound) {
  Kernel found{};
  ((found = unroll == UNROLL ? entry<variant<UNROLL, FLOATS>>(Style::Transfer, bound) : found), ...);
  return found;
}

template <int FLOATS> constexpr auto variantOf = variantAmong<FLOATS, 1, 2, 3, 4, 5, 6, 7, 8, 16, 32>;

} // namespace

template <> Kernel findKernel<WAVE>(const std::string &name) {
  if (name == "fill") return entry<fill>(Style::Plain, DataThreads);
  if (name == "check") return entry<check>(Style::Plain, DataThreads);
  if (name == "pingpong") return entry<pingpong>(Style::Polling, WAVE);
  if (name == "clock_skew") return entry<clock_skew>(Style::Polling, WAVE);
  if (name == "bulk") return entry<bulk>(Style::Transfer, 1024);
  if (name == "empty") return entry<empty>(Style::Plain, 1024);

  unsigned unroll, floats, temporal, bound;
  if (sscanf(name.c_str(), "transfer_u%u_w%u_t%u_b%u", &unroll, &floats, &temporal, &bound) != 4) return {};
  if (temporal > 3 || (bound != 256 && bound != 1024)) return {};
  switch (floats) {
  case 1: return variantOf<1>(unroll, bound);
  case 2: return variantOf<2>(unroll, bound);
  case 4: return variantOf<4>(unroll, bound);
  default: return {};
  }
}
