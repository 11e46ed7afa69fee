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
  u32 padding;
  // tickets, if set, has a counter for each sub-iteration, from which the team's blocks draw their next tile.
  GLOBAL u32 *tickets;
};

constexpr u32 AnyXCC = ~0u;

// Stamp tells when and where a part ran.
struct Stamp {
  u64 start, stop;
  u32 cu, xcc;
  u64 seen;
};

struct TransferArgs {
  const TABLE Part *parts;
  GLOBAL Stamp *stamps;
  u32 partCount, subIterations;
  // wavesPerBlock is 0 when a sub-executor is a block, and is set when it is a wave.
  u32 wavesPerBlock;
  // copyOnly promises that every part has one source and one destination.
  u32 copyOnly;
};

// A bulk part uses stepRows and firstRow as the size of its team and its place in it, and a row is a chunk.
struct BulkArgs {
  TransferArgs transfer;
  // Shared memory holds stages chunks. On NVIDIA a Stage record for each follows.
  u32 chunkBytes, stages;
};

DEVICE void finish(GLOBAL Stamp &stamp) {
  systemFence();
  stamp.stop = wallClock();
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
  const TABLE Part &part;
  const u64 source, destination;
  const u32 sources, destinations;
  // seen depends on every word of a read-only transfer, so that no load can be dropped.
  u32 seen;

  // move handles COUNT words, stride bytes apart. With BOUNDED it leaves out those from end on.
  template <class T, int COUNT, bool BOUNDED, bool COPY> DEVICE void move(u64 at, u32 stride, u64 end) {
    u32 count = COUNT;
    if (BOUNDED) {
      count = 1;
      _Pragma("unroll") for (u32 i = 1; i < COUNT; i++) count += at + (u64)i * stride < end;
    }
    // Stepping one address, opaquely, keeps the compiler from holding an offset for each word in registers.
#define EACH_WORD(BUFFER, STATEMENT)                                                      \
  {                                                                                       \
    u64 address = (BUFFER) + at;                                                          \
    _Pragma("unroll") for (u32 i = 0; i < COUNT; i++, address = opaque(address + stride)) \
      if (GLOBAL T *word = (GLOBAL T *)address; i < count) STATEMENT;                     \
  }
    // Where registers are few, a sum needs those of the first addresses, so it reads them again.
    constexpr bool Held = COPY || !FewRegisters;
    T words[COUNT] = {};
    if (COPY || sources > 0) {
      EACH_WORD(Held ? source : part.sources[fresh(0)], words[i] = load<TEMPORAL>(word))
    } else {
      _Pragma("unroll") for (int i = 0; i < COUNT; i++) words[i] += floatOf(WriteOnlyWord);
    }
    _Pragma("nounroll") for (u32 s = 1; !COPY && s < sources; s++)
      EACH_WORD(part.sources[fresh(s)], words[i] += load<TEMPORAL>(word))
    if (COPY || destinations > 0) {
      EACH_WORD(Held ? destination : part.destinations[fresh(0)], store<TEMPORAL>(word, words[i]))
    } else {
      _Pragma("unroll") for (int i = 0; i < COUNT; i++) seen ^= foldBits(words[i]);
    }
    _Pragma("nounroll") for (u32 d = 1; !COPY && d < destinations; d++)
      EACH_WORD(part.destinations[fresh(d)], store<TEMPORAL>(word, words[i]))
#undef EACH_WORD
  }

  // steps moves whole steps of words from start on, and returns where they end.
  template <int UNROLL, int FLOATS, bool COPY> DEVICE u64 steps(u32 wave, u32 lane, u32 subIteration, u64 start, u64 end) {
    constexpr u32 RowBytes = WAVE * 4 * FLOATS;
    const u32 stride = part.unrollStride * RowBytes;
    const u64 inTile = start + (u64)wave * part.waveStride * RowBytes + lane * 4 * FLOATS;
#ifdef HAS_TICKETS
    // A tile is a block's share of a step. Drawing them keeps all blocks busy to the end, however unequal their speeds.
    if (part.tickets) {
      __attribute__((shared)) u32 drawn[2];
      const u32 tileBytes = UNROLL * stride, tiles = (end - start) / tileBytes;
      const u32 tileRows = UNROLL * part.unrollStride, team = part.stepRows / tileRows;
      GLOBAL u32 *const counter = part.tickets + subIteration;
      _Pragma("nounroll") for (u32 tile = part.firstRow / tileRows, turn = 0; tile < tiles; turn ^= 1) {
        move<Word<FLOATS>, UNROLL, false, COPY>(inTile + (u64)tile * tileBytes, stride, 0);
        // Drawn at the last moment, tiles start in the order of their addresses, which memory rewards.
        if (threadIndex() == 0) drawn[turn] = team + drawTicket(counter, tiles);
        blockBarrier();
        tile = drawn[turn];
      }
      return start + (u64)tiles * tileBytes;
    }
#endif
    const u64 step = (u64)part.stepRows * RowBytes;
    u64 at = inTile + (u64)part.firstRow * RowBytes;
    _Pragma("nounroll") for (; start + step <= end; start += step, at += step) move<Word<FLOATS>, UNROLL, false, COPY>(at, stride, 0);
    return start;
  }

  // rest moves the words from start on, then the floats before the first word and after the last.
  template <int UNROLL, int FLOATS> DEVICE void rest(u32 wave, u32 lane, u64 start, u64 end) {
    constexpr int Unroll = UNROLL < 4 ? UNROLL : 4;
    const u32 threads = part.restRows * WAVE, thread = (part.restFirstRow + wave * part.restWaveStride) * WAVE + lane;
    const u32 stride = threads * 4 * FLOATS;
    _Pragma("nounroll") for (u64 at = start + thread * 4 * FLOATS; at < end; at += (u64)Unroll * stride)
      move<Word<FLOATS>, Unroll, true, false>(at, stride, end);

    const u32 loose = part.head + (part.floats - end / 4);
    _Pragma("nounroll") for (u32 i = thread; i < loose; i += threads)
      move<float, 1, false, false>(i < part.head ? 4 * i : end + 4 * (i - part.head), 0, 0);
  }

  // pass moves this thread's share once.
  template <int UNROLL, int FLOATS> DEVICE void pass(u32 wave, u32 lane, u32 subIteration, bool copyOnly) {
    const u64 start = 4 * part.head, end = 4 * (part.floats - (part.floats - part.head) % FLOATS);
    const u64 done = copyOnly ? steps<UNROLL, FLOATS, true>(wave, lane, subIteration, start, end)
                              : steps<UNROLL, FLOATS, false>(wave, lane, subIteration, start, end);
    rest<UNROLL, FLOATS>(wave, lane, done, end);
  }
};

// Seat is a thread's place in the launch.
struct Seat {
  u32 part, wave, lane;

  // It is worked out afresh where needed: held in registers, it and all that follows from it would cause spills.
  DEVICE explicit Seat(const TransferArgs &args) {
    const u32 thread = fresh(threadIndex()), inBlock = uniform(thread / WAVE);
    part = fresh(blockIndex());
    wave = args.wavesPerBlock ? 0 : inBlock;
    if (args.wavesPerBlock) part = part * args.wavesPerBlock + inBlock;
    lane = thread % WAVE;
  }

  DEVICE bool leads() const { return wave == 0 && lane == 0; }
};

template <int UNROLL, int FLOATS, int TEMPORAL> DEVICE void transfer(const TransferArgs &args) {
  const u64 start = wallClock();
  const Seat first(args);
  if (first.part >= args.partCount) return;
  if (const u32 xcc = args.parts[first.part].xcc; xcc != AnyXCC && xcc != xccIndex()) return;
  if (first.leads()) args.stamps[first.part].start = start;

  _Pragma("nounroll") for (u32 i = 0; i < args.subIterations; i++) {
    const Seat seat(args);
    const TABLE Part &part = args.parts[seat.part];
    Mover<TEMPORAL> mover{part, part.sources[0], part.destinations[0], part.sourceCount, part.destinationCount, 0};
    mover.template pass<UNROLL, FLOATS>(seat.wave, seat.lane, i, args.copyOnly);
    // This all but never holds, and is harmless if it does, but it has to wait for every load.
    if (mover.seen == 0x5EE25EE2) args.stamps[Seat(args).part].seen = mover.seen;
    if (args.wavesPerBlock) waveBarrier();
    else blockBarrier();
  }
  if (const Seat last(args); last.leads()) finish(args.stamps[last.part]);
}
