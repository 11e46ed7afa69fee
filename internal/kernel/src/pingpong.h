// Round trips of a one-byte flag. This is plain C, because CPU threads run it too.
//
// Whoever includes it defines wallClock, loadFlag, storeFlag, giveWay and EagerPolls, as portable.h does.
#pragma once

typedef struct {
  // source is optional, and holds zeros. The other end polls outbox, and writes to inbox.
  const GLOBAL u8 *source, *inbox;
  GLOBAL u8 *outbox;
  // stamps gets the clock at the start of each timed lap and after the last. The end that answers has none.
  GLOBAL u64 *stamps;
  // done counts the laps of all runs so far. It picks each flag's place and value, so nothing is reset between runs.
  u64 done;
  u32 laps;
  // gaveUp is set by the end whose own wait ran out.
  u32 gaveUp;
} PingPongEnd;

typedef struct {
  GLOBAL PingPongEnd *ends;
  // Setting stop makes every end of the rank leave.
  GLOBAL u8 *stop;
  // A flag moves through slots places, stride bytes apart. Its value goes up each time round.
  u64 slots, stride;
  // A wait ends after spinLimit polls or patience ticks.
  u64 spinLimit, patience;
} PingPongArgs;

// awaitFlag does nothing but poll for as long as a healthy lap can take.
DEVICE bool awaitFlag(const PingPongArgs *args, GLOBAL PingPongEnd *end, const GLOBAL u8 *flag, u8 value, u64 limit) {
  u64 since = 0;
  for (u64 polls = 1; loadFlag(flag) != value; polls++) {
    if (polls < EagerPolls && polls < limit) continue;
    if (loadFlag(args->stop)) return false;
    const u64 now = wallClock();
    if (polls <= EagerPolls) since = now;
    if (polls >= limit || now - since > args->patience) {
      end->gaveUp = 1;
      storeFlag(args->stop, 1);
      return false;
    }
    giveWay();
  }
  return true;
}

// play runs one end. It adds two laps that are not timed: the first waits for the other end to start,
// however many polls that takes, and the start of the last is the end of the timed ones.
DEVICE void play(const PingPongArgs *args, GLOBAL PingPongEnd *end) {
  const PingPongEnd own = *end;
  u64 slot = own.done % args->slots;
  u8 value = (u8)(1 + own.done / args->slots);
  u32 lap = 0;
  for (; lap < own.laps + 2; lap++) {
    const u64 at = slot * args->stride, limit = lap ? args->spinLimit : ~0ull;
    if (!own.stamps && !awaitFlag(args, end, own.inbox + at, value, limit)) break;
    storeFlag(own.outbox + at, own.source ? (u8)(value + loadFlag(own.source + at)) : value);
    // The clock is read while the flag is under way, so that reading it costs the lap nothing.
    if (own.stamps && lap) own.stamps[lap - 1] = wallClock();
    if (own.stamps && !awaitFlag(args, end, own.inbox + at, value, limit)) break;
    if (++slot == args->slots) slot = 0, value++;
  }
  end->done = own.done + lap;
}

#ifdef KERNEL
// One launch holds all the ends on a GPU, so that none is queued behind the end that it waits for.
KERNEL(WAVE) pingpong(PingPongArgs args) { play(&args, &args.ends[blockIndex()]); }
#endif
