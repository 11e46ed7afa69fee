// A fake ROCm for tests: HIP, HSA and amdsmi in one library, on host memory. docs/amd.md lists its variables.
#pragma once

#include "clock.h"

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))

// ENTER opens every call that returns a status: it obeys FAKE_HANG and FAKE_FAIL.
#define ENTER() \
  if (injectFault(__func__)) return Injected

enum Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InvalidConfiguration = 9,
  InvalidDirection = 21,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  NoBinaryForGPU = 209,
  InvalidHandle = 400,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  PeerAlreadyEnabled = 704,
  LaunchFailure = 719,
  NotSupported = 801,
  Injected = 999,
};

// The shape of every fake GPU.
constexpr int MaxGPUs = 64, CUs = 64, XCCs = 8, HostEngines = 2, PeerEngines = 14;
constexpr int SharedBytes = 65536;
constexpr uint32_t busOf(int gpu) { return 0x10 + gpu; }
// No real device is in this domain, so the machine's sysfs says nothing of a fake GPU.
constexpr uint32_t Domain = 0xFA4E;

struct Arch {
  const char *name;
  int waveSize;
  // machine is the target's number in the flags of a code object.
  uint8_t machine;
};

// Config is the FAKE_ variables, as they stood at the latest hipGetDeviceCount.
struct Config {
  int gpus, slowGPU, version, pod, smiBytes;
  size_t memoryBytes;
  bool corrupt, largeBAR, xnack;
  Arch arch;
  std::string fail, hang, ledger;

  bool has(int gpu) const { return gpu >= 0 && gpu < gpus; }
};

const Config &config();
void readConfig();
bool injectFault(const char *call);
const char *describe(int status);

// The ledger, in the file FAKE_LEDGER, has a line for everything that is handed out or given back.
void recordCreated(const void *object, const std::string &what);
void recordDestroyed(const void *object);

// Registry holds the live objects behind one type of handle.
template <class T> class Registry {
  std::mutex mutex;
  std::map<const void *, std::shared_ptr<T>> live;

public:
  T *add(const std::string &what, std::shared_ptr<T> object) {
    std::lock_guard lock(mutex);
    recordCreated(object.get(), what);
    return (live[object.get()] = object).get();
  }
  std::shared_ptr<T> find(const void *handle) {
    std::lock_guard lock(mutex);
    const auto found = live.find(handle);
    return found == live.end() ? nullptr : found->second;
  }
  bool remove(const void *handle) {
    std::lock_guard lock(mutex);
    if (live.count(handle)) recordDestroyed(handle);
    return live.erase(handle);
  }
};

// Users counts the calls that started a library and have not yet stopped it.
class Users {
  std::mutex mutex;
  std::vector<std::unique_ptr<char>> tokens;

public:
  void enter(const char *call) {
    std::lock_guard lock(mutex);
    recordCreated(tokens.emplace_back(new char).get(), call);
  }
  bool leave() {
    std::lock_guard lock(mutex);
    if (tokens.empty()) return false;
    recordDestroyed(tokens.back().get());
    tokens.pop_back();
    return true;
  }
  bool none() {
    std::lock_guard lock(mutex);
    return tokens.empty();
  }
};

// device.cpp

extern thread_local int currentGPU;
bool peerEnabled(int gpu, int owner);

// memory.cpp

enum class Kind { Device, Managed, Pinned, Mapped, Imported };

// Region is memory that the runtime knows. Pinned memory has no GPU.
struct Region {
  uintptr_t start;
  size_t bytes;
  Kind kind;
  int gpu;
  // access has a bit for each GPU that may use Mapped or Imported memory.
  uint64_t access;

  bool holds(uintptr_t address, size_t count) const { return address >= start && address - start + count <= bytes; }
};

std::optional<Region> regionAt(uintptr_t address);
void setRegion(const Region &region);
bool dropRegion(const void *start, size_t bytes);
// charge counts bytes, which may be negative, against a GPU's memory. It refuses more than there is.
bool charge(int gpu, int64_t bytes);
bool kernelCanReach(int gpu, uintptr_t address, size_t bytes);
bool engineCanReach(int gpu, uintptr_t address, size_t bytes);
// damage changes a byte in the middle of what was just written, under FAKE_CORRUPT.
void damage(uintptr_t address, size_t bytes);

// model.cpp

// The most that a DMA engine or one sub-executor can move, in GB/s.
constexpr double EngineRate = 60, SubExecutorRate = 25;
constexpr uint64_t LaunchNanoseconds = 2000;

// modelledTime is the nanoseconds that a GPU, able to move rate GB/s, takes for bytes of each buffer.
uint64_t modelledTime(int gpu, double rate, const std::vector<uintptr_t> &buffers, double bytes);

// stream.cpp

// Stream defers its work until it is waited for, so a missing wait always shows.
struct Stream {
  int gpu;
  std::vector<int> cus;
  // now is the modelled time, in nanoseconds. Work advances it.
  uint64_t now = 0;

  void queue(std::function<Status()> work);
  // flush does the queued work. synchronize also takes the first failure since it was last called.
  void flush();
  Status synchronize();

private:
  std::mutex mutex;
  std::vector<std::function<Status()>> queued;
  Status failure = Success;
};

extern Registry<Stream> streams;
Status recordEvent(void *event, Stream &stream);
