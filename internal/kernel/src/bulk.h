// The TDM executor's kernel on NVIDIA: one thread keeps a ring of shared memory full with cp.async.bulk.
#pragma once

// A bulk part uses stepRows and firstRow as the size of its team and its place in it, and a row is a chunk.
struct BulkArgs {
  TransferArgs transfer;
  // The ring has stages chunks, followed by one 8-byte barrier for each.
  u32 chunkBytes, stages;
};

// Stores that may still be reading shared memory while further loads are issued.
constexpr u32 StoresInFlight = 2;

struct Ring {
  const u32 chunks, barriers, chunkBytes, stages;
  u32 loading, storing, parity;

  DEVICE void load(u64 from, u32 bytes) {
    const u32 barrier = barriers + 8 * loading;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(chunks + loading * chunkBytes), "l"(from), "r"(bytes), "r"(barrier) : "memory");
    if (++loading == stages) loading = 0;
  }

  // store waits for the oldest load and sends its chunk on.
  DEVICE void store(u64 to, u32 bytes) {
    for (u32 arrived = 0; !arrived;)
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(arrived) : "r"(barriers + 8 * storing), "r"(parity) : "memory");
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;"
                 ::"l"(to), "r"(chunks + storing * chunkBytes), "r"(bytes) : "memory");
    if (++storing == stages) storing = 0, parity ^= 1;
  }

  // copy moves the chunks at first, first + step, ... and returns when the stores have landed.
  DEVICE void copy(u64 to, u64 from, u64 first, u64 step, u64 end) {
    const auto size = [&](u64 at) { return (u32)(end - at < chunkBytes ? end - at : chunkBytes); };
    u64 next = first;
    for (u32 i = StoresInFlight; i < stages && next < end; i++, next += step) load(from + next, size(next));
    for (u64 at = first; at < end; at += step) {
      store(to + at, size(at));
      if (next >= end) continue;
      asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(StoresInFlight) : "memory");
      load(from + next, size(next));
      next += step;
    }
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  }
};

KERNEL(1024) bulk(BulkArgs args) {
  extern __attribute__((shared, aligned(128))) char shared[];
  const u64 start = wallClock();
  const GLOBAL Part &part = args.transfer.parts[blockIndex()];
  const u64 from = part.sources[0], to = part.destinations[0];
  const u64 head = 4 * part.head, bytes = 4 * part.floats, end = bytes - (bytes - head) % 16;

  const u32 base = (u32)(u64)(__attribute__((address_space(3))) char *)shared;
  Ring ring{base, base + args.stages * args.chunkBytes, args.chunkBytes, args.stages, 0, 0, 0};
  if (threadIndex() == 0) {
    for (u32 i = 0; i < args.stages; i++)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(ring.barriers + 8 * i) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  for (u32 i = 0; i < args.transfer.subIterations; i++) {
    // The floats before and after the aligned range go the ordinary way.
    if (part.firstRow == 0 && threadIndex() < WAVE)
      for (u64 loose = 4 * threadIndex(); loose < head + bytes - end; loose += 4 * WAVE) {
        const u64 at = loose < head ? loose : end + loose - head;
        *(GLOBAL u32 *)(to + at) = *(const GLOBAL u32 *)(from + at);
      }
    if (threadIndex() == 0)
      ring.copy(to, from, head + (u64)part.firstRow * args.chunkBytes, (u64)part.stepRows * args.chunkBytes, end);
    blockBarrier();
  }
  if (threadIndex() == 0) finish(args.transfer.stamps[blockIndex()], start);
}
