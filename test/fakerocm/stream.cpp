// Streams, events and queued copies.
#include "fake.h"

#include <algorithm>
#include <atomic>
#include <utility>

Registry<Stream> streams;

namespace {

struct Event {
  int gpu;
  std::atomic<int> pending;
  std::atomic<uint64_t> time;
};

Registry<Event> events;

Status createStream(void **handle, const uint32_t *mask, uint32_t words) {
  const auto stream = std::make_shared<Stream>();
  stream->gpu = currentGPU;
  for (uint32_t cu = 0; cu < CUs; cu++)
    if (!mask || (cu / 32 < words && mask[cu / 32] >> cu % 32 & 1)) stream->cus.push_back(cu);
  if (stream->cus.empty()) return InvalidValue;
  *handle = streams.add("stream", stream);
  return Success;
}

struct Copy {
  uintptr_t to, from;
  size_t bytes;

  bool isValid(int gpu) const { return engineCanReach(gpu, to, bytes) && engineCanReach(gpu, from, bytes); }
};

Status queueCopies(void *handle, const std::vector<Copy> &copies) {
  const auto stream = streams.find(handle);
  if (!stream) return InvalidHandle;
  for (const Copy &copy : copies)
    if (!copy.isValid(stream->gpu)) return InvalidValue;
  stream->queue([copies, &s = *stream] {
    s.now += LaunchNanoseconds;
    for (const Copy &copy : copies) {
      memcpy((void *)copy.to, (void *)copy.from, copy.bytes);
      damage(copy.to, copy.bytes);
      s.now += modelledTime(s.gpu, EngineRate, {copy.to, copy.from}, copy.bytes);
    }
    return Success;
  });
  return Success;
}

} // namespace

void Stream::queue(std::function<Status()> work) {
  std::lock_guard lock(mutex);
  // An idle stream catches up with the host's clock. No modelled time spans this jump.
  if (queued.empty()) now = std::max(now, hostNanoseconds());
  queued.push_back(std::move(work));
}

void Stream::flush() {
  std::lock_guard lock(mutex);
  for (const auto &work : std::exchange(queued, {}))
    if (const Status status = work(); failure == Success) failure = status;
}

Status Stream::synchronize() {
  flush();
  std::lock_guard lock(mutex);
  return std::exchange(failure, Success);
}

Status recordEvent(void *handle, Stream &stream) {
  const auto event = events.find(handle);
  if (!event || event->gpu != stream.gpu) return InvalidHandle;
  event->pending++;
  stream.queue([event, &stream] {
    event->time = stream.now;
    event->pending--;
    return Success;
  });
  return Success;
}

EXPORT int hipStreamCreateWithFlags(void **stream, unsigned flags) {
  ENTER();
  return flags > 1 ? InvalidValue : createStream(stream, nullptr, 0);
}

EXPORT int hipExtStreamCreateWithCUMask(void **stream, uint32_t words, const uint32_t *mask) {
  ENTER();
  return words && mask ? createStream(stream, mask, words) : InvalidValue;
}

// The null stream never has anything queued: blocking copies are done at once.
EXPORT int hipStreamSynchronize(void *handle) {
  ENTER();
  if (!handle) return Success;
  const auto stream = streams.find(handle);
  return stream ? stream->synchronize() : InvalidHandle;
}

// Work that was never waited for is dropped, because its memory may be gone.
EXPORT int hipStreamDestroy(void *handle) {
  ENTER();
  const auto stream = streams.find(handle);
  return streams.remove(handle) ? Success : InvalidHandle;
}

EXPORT int hipEventCreateWithFlags(void **handle, unsigned flags) {
  ENTER();
  if (flags) return NotSupported;
  const auto event = std::make_shared<Event>();
  event->gpu = currentGPU;
  *handle = events.add("event", event);
  return Success;
}

EXPORT int hipEventRecord(void *event, void *handle) {
  ENTER();
  const auto stream = streams.find(handle);
  return stream ? recordEvent(event, *stream) : InvalidHandle;
}

EXPORT int hipEventElapsedTime(float *milliseconds, void *startHandle, void *stopHandle) {
  ENTER();
  const auto start = events.find(startHandle), stop = events.find(stopHandle);
  if (!start || !stop) return InvalidHandle;
  if (start->pending || stop->pending) return NotReady;
  if (!start->time || !stop->time) return InvalidHandle;
  *milliseconds = (int64_t)(stop->time - start->time) / 1e6;
  return Success;
}

EXPORT int hipEventDestroy(void *event) {
  ENTER();
  return events.remove(event) ? Success : InvalidHandle;
}

// Only the kind that forces a DMA engine is taken: any other could become a kernel.
EXPORT int hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream) {
  ENTER();
  if (kind != 1024 || config().version < 60100000) return InvalidDirection;
  return queueCopies(stream, {{(uintptr_t)to, (uintptr_t)from, bytes}});
}

EXPORT int hipMemcpyBatchAsync(void **to, void **from, size_t *bytes, size_t count, void *, size_t *, size_t attributes,
                               size_t *failedEntry, void *stream) {
  ENTER();
  if (!to || !from || !bytes || !count || !failedEntry) return InvalidValue;
  if (attributes) return NotSupported;
  std::vector<Copy> copies;
  for (size_t i = 0; i < count; i++) copies.push_back({(uintptr_t)to[i], (uintptr_t)from[i], bytes[i]});
  return queueCopies(stream, copies);
}
