// The TDM executor's kernel on NVIDIA: one thread keeps a ring of shared memory full with cp.async.bulk.
#pragma once

// Stores that may still be reading shared memory while further loads are issued.
constexpr u32 StoresInFlight = 2;

struct Stage {
  u64 barrier;
  // at is the offset of the chunk that the stage holds.
  u64 at;
};

#define SHARED __attribute__((address_space(3)))

struct Ring {
  const u32 chunks, chunkBytes, stageCount;
  SHARED Stage *const stages;
  u32 loading, storing, parity;

  DEVICE u32 barrier(u32 stage) const { return (u32)(u64)&stages[stage].barrier; }
  DEVICE u32 size(u64 at, u64 end) const { return end - at < chunkBytes ? end - at : chunkBytes; }

  DEVICE void load(u64 from, u64 at, u64 end) {
    stages[loading].at = at;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier(loading)), "r"(size(at, end)) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(chunks + loading * chunkBytes), "l"(from + at), "r"(size(at, end)), "r"(barrier(loading)) : "memory");
    if (++loading == stageCount) loading = 0;
  }

  // store waits for the oldest load and sends its chunk on.
  DEVICE void store(u64 to, u64 end) {
    const u64 at = stages[storing].at;
    for (u32 arrived = 0; !arrived;)
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(arrived) : "r"(barrier(storing)), "r"(parity) : "memory");
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;"
                 ::"l"(to + at), "r"(chunks + storing * chunkBytes), "r"(size(at, end)) : "memory");
    if (++storing == stageCount) storing = 0, parity ^= 1;
  }

  // copy moves this block's chunks between two offsets, and returns when the stores have landed.
  DEVICE void copy(const TABLE Part &part, GLOBAL u32 *tickets, u64 start, u64 end) {
    const u64 from = part.sources[0], to = part.destinations[0];
    const u32 team = part.stepRows, count = (end - start + chunkBytes - 1) / chunkBytes;
    u32 next = part.firstRow, held = 0;
    do {
      if (held == stageCount - StoresInFlight || (held > 0 && next >= count)) store(to, end), held--;
      if (next >= count) continue;
      asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(StoresInFlight) : "memory");
      load(from, start + (u64)next * chunkBytes, end), held++;
      next = team + (tickets ? drawTicket(tickets, count) : next);
    } while (held > 0);
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  }
};

KERNEL(1024) bulk(BulkArgs args) {
  extern __attribute__((shared, aligned(128))) char shared[];
  const u64 start = wallClock();
  const TABLE Part &part = args.transfer.parts[blockIndex()];
  const u64 from = part.sources[0], to = part.destinations[0];
  const u64 head = 4 * part.head, bytes = 4 * part.floats, end = bytes - (bytes - head) % 16;

  SHARED char *chunks = (SHARED char *)shared;
  Ring ring{(u32)(u64)chunks, args.chunkBytes, args.stages, (SHARED Stage *)(chunks + args.stages * args.chunkBytes), 0, 0, 0};
  if (threadIndex() == 0) {
    args.transfer.stamps[blockIndex()].start = start;
    for (u32 i = 0; i < args.stages; i++)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(ring.barrier(i)) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  for (u32 i = 0; i < args.transfer.subIterations; i++) {
    // The floats before and after the aligned range go the ordinary way.
    if (part.firstRow == 0 && threadIndex() < WAVE)
      for (u64 loose = 4 * threadIndex(); loose < head + bytes - end; loose += 4 * WAVE) {
        const u64 at = loose < head ? loose : end + loose - head;
        *(GLOBAL u32 *)(to + at) = *(const GLOBAL u32 *)(from + at);
      }
    if (threadIndex() == 0) ring.copy(part, part.tickets ? part.tickets + i : nullptr, head, end);
    blockBarrier();
  }
  if (threadIndex() == 0) finish(args.transfer.stamps[blockIndex()]);
}
