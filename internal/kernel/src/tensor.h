// The TDM executor's kernel on gfx1250: one wave has the Tensor Data Mover fill one half of shared memory while it empties the other.
#pragma once

typedef int TilePlace __attribute__((vector_size(16)));
typedef int TileShape __attribute__((vector_size(32)));

#ifdef HOST_SHIM
// Whoever includes this plays the mover.
void loadTile(TilePlace place, TileShape shape);
void storeTile(TilePlace place, TileShape shape);
void awaitTiles();
DEVICE u32 sharedStart() { return 0; }
DEVICE bool drivesMover() { return threadIndex() == 0; }
#else
#if __has_builtin(__builtin_amdgcn_tensor_load_to_lds_d2)
#define MOVE_TILE(BUILTIN) BUILTIN##_d2(place, shape, 0)
#else // After clang 22 the descriptors of further dimensions are always given.
#define MOVE_TILE(BUILTIN) BUILTIN(place, shape, TilePlace{}, TilePlace{}, TileShape{}, 0)
#endif
DEVICE void loadTile(TilePlace place, TileShape shape) { MOVE_TILE(__builtin_amdgcn_tensor_load_to_lds); }
DEVICE void storeTile(TilePlace place, TileShape shape) { MOVE_TILE(__builtin_amdgcn_tensor_store_from_lds); }
DEVICE void awaitTiles() { __builtin_amdgcn_s_wait_tensorcnt(0); }
DEVICE u32 sharedStart() {
  extern __attribute__((shared, aligned(128))) char shared[];
  return (u32)(u64)(__attribute__((address_space(3))) char *)shared;
}
// The mover takes its orders from a wave, whichever lanes are active.
DEVICE bool drivesMover() { return uniform(threadIndex() / WAVE) == 0; }
#endif

// The two descriptors have the fields of ROCm's amd_gfx1250_TDM.h.

DEVICE TilePlace tilePlace(u32 shared, u64 global) {
  constexpr u32 Count = 1, Type = 2u << 30, AddressHighBits = (1 << 25) - 1;
  return TilePlace{Count, (int)shared, (int)global, (int)((global >> 32 & AddressHighBits) | Type)};
}

// tileShape is a tensor of one row of fewer than 65536 floats, all of it one tile.
DEVICE TileShape tileShape(u32 bytes) {
  constexpr int FourByteElements = 2 << 16;
  const u32 floats = bytes / 4;
  return TileShape{FourByteElements, (int)(floats << 16), 0, (int)(floats << 16), 0, (int)floats, 0, 0};
}

// copyTiles moves the chunks at first, first + step, ... and returns when the stores have landed.
DEVICE void copyTiles(const BulkArgs &args, u64 to, u64 from, u64 first, u64 step, u64 end) {
  const u32 halfBytes = args.stages / 2 * args.chunkBytes;
  const auto shape = [&](u64 at) { return tileShape(end - at < args.chunkBytes ? end - at : args.chunkBytes); };
  u32 filling = 0;
  for (u64 loading = first, storing = first; storing < end; filling ^= halfBytes) {
    for (u32 slot = 0; storing < loading; slot += args.chunkBytes, storing += step)
      storeTile(tilePlace(sharedStart() + (filling ^ halfBytes) + slot, to + storing), shape(storing));
    for (u32 slot = 0; slot < halfBytes && loading < end; slot += args.chunkBytes, loading += step)
      loadTile(tilePlace(sharedStart() + filling + slot, from + loading), shape(loading));
    awaitTiles();
  }
}

KERNEL(1024) bulk(BulkArgs args) {
  const u64 start = wallClock();
  if (!drivesMover()) return;
  const TABLE Part &part = args.transfer.parts[blockIndex()];
  const u64 from = part.sources[0], to = part.destinations[0], head = 4 * part.head, bytes = 4 * part.floats;
  const u64 first = (u64)part.firstRow * args.chunkBytes, step = (u64)part.stepRows * args.chunkBytes;

  for (u32 i = 0; i < args.transfer.subIterations; i++) {
    // The floats before the first aligned chunk are a tile of their own.
    copyTiles(args, to, from, first, step, head);
    copyTiles(args, to, from, head + first, step, bytes);
  }
  if (threadIndex() != 0) return;
  args.transfer.stamps[blockIndex()].start = start;
  finish(args.transfer.stamps[blockIndex()]);
}
