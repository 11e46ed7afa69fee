// Kernels that move no data, but measure the GPU itself.
#pragma once

struct EmptyArgs {
  u32 unused;
};

KERNEL(1024) empty(EmptyArgs) {}

// Reading is what one block saw of the clock.
struct Reading {
  u64 first, last;
  u32 xcc;
  // valid is 0 if the block's signal never came.
  u32 valid;
};

struct ClockArgs {
  GLOBAL Reading *readings;
  // With a signal, block 0 only raises it, delay ticks after it starts. The others wait at most patience ticks for that.
  GLOBAL u8 *signal;
  u64 delay, patience;
  // reads is how often the clock is read between first and last.
  u32 reads, unused;
};

KERNEL(WAVE) clock_skew(ClockArgs args) {
  constexpr u32 PollsPerDeadlineCheck = 256;
  u32 index = blockIndex();
  if (args.signal) {
    const u64 start = wallClock();
    if (index-- == 0) {
      while (wallClock() - start < args.delay) giveWay();
      return storeFlag(args.signal, 1);
    }
    for (u32 polls = 1; !loadFlag(args.signal); polls++) {
      if (polls % PollsPerDeadlineCheck == 0 && wallClock() - start > args.patience) return;
      giveWay();
    }
  }
  const u64 first = wallClock();
  // Looking at each value makes the loop wait for it.
  for (u32 i = 0; i < args.reads && wallClock() >= first;) i++;
  GLOBAL Reading &reading = args.readings[index];
  reading.last = wallClock();
  reading.first = first;
  reading.xcc = xccIndex();
  reading.valid = 1;
}
