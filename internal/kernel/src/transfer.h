// The GFX executor's kernel: sum the sources into the destinations.
#pragma once

// Part is the work of one sub-executor. A row is one word for each lane of a wave.
struct Part {
  u64 sources[8], destinations[8];
  u64 floats;
  // head floats come before the first aligned word. All buffers of a part are aligned alike.
  u32 head;
  u32 sourceCount, destinationCount;
  // xcc is the only die that may run this part, or AnyXCC.
  u32 xcc;
  // In a whole step of stepRows, wave w takes rows firstRow + w * waveStride + u * unrollStride.
  u32 stepRows, firstRow, waveStride, unrollStride;
  // What is left goes restRows at a time, wave w taking row restFirstRow + w * restWaveStride.
  u32 restRows, restFirstRow, restWaveStride;
  u32 unused;
};

constexpr u32 AnyXCC = ~0u;

// Stamp tells when and where a part ran.
struct Stamp {
  u64 start, stop;
  u32 cu, xcc;
  u64 seen;
};

struct TransferArgs {
  const GLOBAL Part *parts;
  GLOBAL Stamp *stamps;
  u32 partCount, subIterations;
  // wavesPerBlock is 0 when a sub-executor is a block, and is set when it is a wave.
  u32 wavesPerBlock;
  // copyOnly promises that every part has one source and one destination.
  u32 copyOnly;
};

DEVICE void finish(GLOBAL Stamp &stamp, u64 start) {
  systemFence();
  stamp.stop = wallClock();
  stamp.start = start;
  stamp.cu = cuIndex();
  stamp.xcc = xccIndex();
}

template <class T> DEVICE u32 foldBits(T word) {
  if constexpr (sizeof word == 4) return bitsOf(word);
  else if constexpr (sizeof word == 8) return bitsOf(word[0]) ^ bitsOf(word[1]);
  else return bitsOf(word[0]) ^ bitsOf(word[1]) ^ bitsOf(word[2]) ^ bitsOf(word[3]);
}

// Mover holds in registers what every access of a part needs.
template <int TEMPORAL> struct Mover {
  const GLOBAL Part &part;
  const u64 source, destination;
  const u32 sources, destinations;
  // seen depends on every word of a read-only transfer, so that no load can be dropped.
  u32 seen;

  // move handles COUNT words, stride bytes apart. With BOUNDED it leaves out those from end on.
  template <class T, int COUNT, bool BOUNDED, bool COPY> DEVICE void move(u64 at, u64 stride, u64 end) {
#define EACH_WORD _Pragma("unroll") for (int i = 0; i < COUNT; i++) if (!BOUNDED || at + i * stride < end)
    T words[COUNT] = {};
    if (COPY || sources > 0) {
      EACH_WORD words[i] = load<TEMPORAL>((const GLOBAL T *)(source + at + i * stride));
    } else {
      EACH_WORD words[i] += floatOf(WriteOnlyWord);
    }
    if (COPY) {
      EACH_WORD store<TEMPORAL>((GLOBAL T *)(destination + at + i * stride), words[i]);
      return;
    }
    _Pragma("nounroll") for (u32 s = 1; s < sources; s++) {
      const u64 from = part.sources[s] + at;
      T more[COUNT] = {};
      EACH_WORD more[i] = load<TEMPORAL>((const GLOBAL T *)(from + i * stride));
      _Pragma("unroll") for (int i = 0; i < COUNT; i++) words[i] += more[i];
    }
    if (destinations == 0) {
      _Pragma("unroll") for (int i = 0; i < COUNT; i++) seen ^= foldBits(words[i]);
    }
    _Pragma("nounroll") for (u32 d = 0; d < destinations; d++) {
      const u64 to = (d == 0 ? destination : part.destinations[d]) + at;
      EACH_WORD store<TEMPORAL>((GLOBAL T *)(to + i * stride), words[i]);
    }
#undef EACH_WORD
  }

  // pass moves this thread's share once: whole steps, the remaining words, then the floats at both ends.
  template <int UNROLL, int FLOATS> DEVICE void pass(u32 wave, u32 lane, bool copyOnly) {
    constexpr u64 WordBytes = 4 * FLOATS, RowBytes = WAVE * WordBytes;
    constexpr int RestUnroll = UNROLL < 4 ? UNROLL : 4;
    const u64 head = 4 * part.head, bytes = 4 * part.floats;
    const u64 wordsEnd = bytes - (bytes - head) % WordBytes;

    const u64 step = part.stepRows * RowBytes, stride = part.unrollStride * RowBytes;
    const u64 inStep = (part.firstRow + wave * part.waveStride) * RowBytes + lane * WordBytes;
    u64 done = head;
    if (copyOnly) {
      _Pragma("nounroll") for (; done + step <= wordsEnd; done += step)
        move<Word<FLOATS>, UNROLL, false, true>(done + inStep, stride, 0);
    } else {
      _Pragma("nounroll") for (; done + step <= wordsEnd; done += step)
        move<Word<FLOATS>, UNROLL, false, false>(done + inStep, stride, 0);
    }

    const u64 restStep = part.restRows * RowBytes;
    const u64 thread = (u64)(part.restFirstRow + wave * part.restWaveStride) * WAVE + lane;
    _Pragma("nounroll") for (u64 at = done + thread * WordBytes; at < wordsEnd; at += RestUnroll * restStep)
      move<Word<FLOATS>, RestUnroll, true, false>(at, restStep, wordsEnd);

    const u64 looseBytes = head + bytes - wordsEnd;
    _Pragma("nounroll") for (u64 loose = 4 * thread; loose < looseBytes; loose += 4ull * WAVE * part.restRows)
      move<float, 1, false, false>(loose < head ? loose : wordsEnd + loose - head, 0, 0);
  }
};

template <int UNROLL, int FLOATS, int TEMPORAL> DEVICE void transfer(const TransferArgs &args) {
  const u64 start = wallClock();
  const u32 lane = threadIndex() % WAVE;
  u32 wave = uniform(threadIndex() / WAVE), index = blockIndex();
  if (args.wavesPerBlock) {
    index = index * args.wavesPerBlock + wave;
    wave = 0;
  }
  if (index >= args.partCount) return;
  const GLOBAL Part &part = args.parts[index];
  if (part.xcc != AnyXCC && part.xcc != xccIndex()) return;

  Mover<TEMPORAL> mover{part, part.sources[0], part.destinations[0], part.sourceCount, part.destinationCount, 0};
  _Pragma("nounroll") for (u32 i = 0; i < args.subIterations; i++) {
    mover.template pass<UNROLL, FLOATS>(wave, lane, args.copyOnly);
    // This all but never holds, and is harmless if it does, but it has to wait for every load.
    if (mover.seen == 0x5EE25EE2) args.stamps[index].seen = mover.seen;
    if (args.wavesPerBlock) waveBarrier();
    else blockBarrier();
  }
  if (wave == 0 && lane == 0) finish(args.stamps[index], start);
}
