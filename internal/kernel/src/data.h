// Filling and checking memory where it lives. internal/pattern defines the data.
#pragma once

enum : u32 { Hashed, Repeated, Compressible };

struct DataArgs {
  GLOBAL u32 *data;
  u64 words;
  const GLOBAL u32 *unit;
  // firstWrong is lowered to the index of each word that check finds wrong.
  GLOBAL u64 *firstWrong;
  u32 unitWords, mode, seed, first, count, flip;
  u32 limits[4];
  u32 blocks, unused;
};

constexpr u32 DataThreads = 256, DataUnroll = 4;

DEVICE u32 mix(u32 x) {
  x *= 0x85EBCA6B;
  x ^= x >> 15;
  return x * 0xC2B2AE35;
}

DEVICE u32 keptBits(const DataArgs &args, u64 index) {
  const u32 line = index / 16, place = (line % 100 * 37 + (mix(line / 100) >> 8)) % 100;
  if (place < args.limits[0]) return ~0u;
  if (place < args.limits[1]) return 0x00FF00FF;
  if (place < args.limits[2]) return 0x0000FFFF;
  return index & (place < args.limits[3] ? 1 : 8) ? 0 : ~0u;
}

template <u32 MODE> DEVICE u32 sourceWord(const DataArgs &args, u32 source, u64 index) {
  if (MODE == Repeated) return args.unit[index % args.unitWords];
  const u32 hash = mix((u32)index + args.seed + source * 0x9E3779B9 + (u32)(index >> 32) * 0x7F4A7C15);
  if (MODE == Compressible) return bitsOf((float)(int)hash * (100000.0f / 2147483648.0f)) & keptBits(args, index);
  return bitsOf((float)((((hash >> 16) * 383 >> 16) + 31) * (source + 1)));
}

// expected gives the words at index, index + DataThreads, and so on.
template <u32 MODE> DEVICE void expected(const DataArgs &args, u64 index, u32 (&words)[DataUnroll]) {
#pragma clang fp contract(off)
  for (u32 u = 0; u < DataUnroll; u++)
    words[u] = args.count ? sourceWord<MODE>(args, args.first, index + u * DataThreads) : WriteOnlyWord;
  _Pragma("nounroll") for (u32 source = args.first + 1; source < args.first + args.count; source++)
    for (u32 u = 0; u < DataUnroll; u++)
      words[u] = bitsOf(floatOf(words[u]) + floatOf(sourceWord<MODE>(args, source, index + u * DataThreads)));
  for (u32 u = 0; u < DataUnroll; u++) words[u] ^= args.flip;
}

DEVICE bool isNaN(u32 word) { return (word & 0x7FFFFFFF) > 0x7F800000; }

template <bool CHECK> DEVICE void visit(const DataArgs &args) {
  constexpr u64 Tile = DataThreads * DataUnroll;
  for (u64 index = blockIndex() * Tile + threadIndex(); index < args.words; index += args.blocks * Tile) {
    u32 got[DataUnroll] = {}, want[DataUnroll];
    for (u32 u = 0; u < DataUnroll; u++)
      if (CHECK && index + u * DataThreads < args.words) got[u] = args.data[index + u * DataThreads];

    if (args.mode == Hashed) expected<Hashed>(args, index, want);
    else if (args.mode == Repeated) expected<Repeated>(args, index, want);
    else expected<Compressible>(args, index, want);

    for (u32 u = 0; u < DataUnroll; u++) {
      const u64 at = index + u * DataThreads;
      if (at >= args.words) break;
      if (!CHECK) args.data[at] = want[u];
      else if (got[u] != want[u] && !(args.count > 1 && isNaN(got[u]) && isNaN(want[u])))
        return atomicMin(args.firstWrong, at);
    }
  }
}

KERNEL(DataThreads) fill(DataArgs args) { visit<false>(args); }
KERNEL(DataThreads) check(DataArgs args) { visit<true>(args); }
