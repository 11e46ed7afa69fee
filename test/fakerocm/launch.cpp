// Modules and launches.
#include "fake.h"
#include "kernel.h"

#include <algorithm>
#include <elf.h>
#include <future>

// Only the records are wanted here.
#define HOST_SHIM
#define WAVE 64
#include "../../internal/kernel/src/kernels.cpp"

namespace {

struct Module {
  int gpu;
};

Registry<Module> modules;

// A Function is never deleted, so that one which outlives its module is refused.
struct Function {
  std::weak_ptr<Module> module;
  Kernel kernel;
};

constexpr uint64_t PlainNanoseconds = 1000;

uint64_t ticks(uint64_t nanoseconds) { return nanoseconds / NanosecondsPerTick; }

std::vector<uintptr_t> buffersOf(const Part &part) {
  std::vector<uintptr_t> buffers(part.sources, part.sources + part.sourceCount);
  buffers.insert(buffers.end(), part.destinations, part.destinations + part.destinationCount);
  return buffers;
}

// Team is the parts of a launch that work on one allocation. They share its link and end together.
struct Team {
  // Parts that stripe over one range have it once here.
  std::map<uintptr_t, const Part *> ranges;
  int members;
  uint64_t nanoseconds;
};

struct Launch {
  Kernel kernel;
  uint32_t copies, blocks, threads, sharedBytes;
  std::vector<char> argument;
  Stream &stream;

  // Blocks are dealt to the XCCs in rotation.
  Place placeOf(uint32_t block, uint32_t copy) const {
    const uint32_t index = block * copies + copy, cu = stream.cus[index % stream.cus.size()];
    return {block, 0, threads, sharedBytes, cu / XCCs, index % XCCs, ticks(stream.now), ticks(PlainNanoseconds)};
  }

  template <class Visit> void eachBlock(Visit visit) const {
    for (uint32_t block = 0; block < blocks; block++)
      for (uint32_t copy = 0; copy < copies; copy++) visit(placeOf(block, copy));
  }

  Status runPlain() const {
    eachBlock([&](const Place &place) { kernel.run(argument.data(), place); });
    stream.now += LaunchNanoseconds + PlainNanoseconds;
    return Success;
  }

  void startPolling() const {
    stream.flush();
    const auto running = std::make_shared<std::vector<std::future<void>>>();
    eachBlock([&](Place place) {
      place.step = 0;
      running->push_back(std::async(std::launch::async, [*this, place] { kernel.run(argument.data(), place); }));
    });
    stream.queue([running, &now = stream.now] {
      running->clear();
      now = std::max(now, hostNanoseconds()) + LaunchNanoseconds;
      return Success;
    });
  }

  bool canReach(const TransferArgs &args) const {
    if (!kernelCanReach(stream.gpu, (uintptr_t)args.parts, args.partCount * sizeof(Part)) ||
        !kernelCanReach(stream.gpu, (uintptr_t)args.stamps, args.partCount * sizeof(Stamp)))
      return false;
    for (const Part *part = args.parts; part < args.parts + args.partCount; part++)
      for (const uintptr_t address : buffersOf(*part))
        if (part->floats && !kernelCanReach(stream.gpu, address, 4 * part->floats)) return false;
    return true;
  }

  // formTeams returns the team of each part, with its time.
  std::vector<Team *> formTeams(const TransferArgs &args, std::map<uintptr_t, Team> &teams) const {
    std::vector<Team *> teamOf;
    for (const Part *part = args.parts; part < args.parts + args.partCount; part++) {
      const uintptr_t address = part->sourceCount ? part->sources[0] : part->destinations[0];
      const auto region = regionAt(address);
      Team &team = teams[part->floats == 0 ? 0 : region ? region->start : address];
      team.ranges[address] = part;
      team.members++;
      teamOf.push_back(&team);
    }
    for (auto &[allocation, team] : teams) {
      double bytes = 0;
      for (const auto &[address, part] : team.ranges) bytes += 4.0 * part->floats * args.subIterations;
      const double rate = SubExecutorRate * std::min<size_t>(team.members, stream.cus.size());
      team.nanoseconds = modelledTime(stream.gpu, rate, buffersOf(*team.ranges.begin()->second), bytes);
    }
    return teamOf;
  }

  Status runTransfer() const {
    const auto &args = *(const TransferArgs *)argument.data();
    if (!canReach(args)) return IllegalAddress;
    std::map<uintptr_t, Team> teams;
    const std::vector<Team *> teamOf = formTeams(args, teams);

    eachBlock([&](Place place) {
      if (args.wavesPerBlock) place.threads = config().arch.waveSize;
      for (uint32_t part = place.block * std::max(1u, args.wavesPerBlock); place.firstThread < threads; part++) {
        if (part < args.partCount) place.step = ticks(teamOf[part]->nanoseconds);
        kernel.run(argument.data(), place);
        place.firstThread += place.threads;
      }
    });

    uint64_t longest = 0;
    for (const auto &[allocation, team] : teams) {
      longest = std::max(longest, team.nanoseconds);
      for (const auto &[address, part] : team.ranges)
        for (u32 i = 0; i < part->destinationCount; i++) damage(part->destinations[i], 4 * part->floats);
    }
    stream.now += LaunchNanoseconds + longest;
    return Success;
  }
};

Status launch(void *handle, uint32_t copies, uint32_t blocks, uint32_t threads, uint32_t sharedBytes, void *streamHandle,
              void **arguments, void *start, void *stop) {
  const auto stream = streams.find(streamHandle);
  const auto function = (const Function *)handle;
  const auto module = function ? function->module.lock() : nullptr;
  if (!stream || !module) return InvalidHandle;
  if (module->gpu != stream->gpu) return InvalidDevice;
  if (!copies || !blocks || !threads) return InvalidConfiguration;
  if (!arguments || sharedBytes > SharedBytes) return InvalidValue;
  if (threads > function->kernel.bound) return LaunchFailure;

  const char *argument = (const char *)arguments[0];
  const Launch launch{function->kernel, copies, blocks, threads, sharedBytes,
                      {argument, argument + function->kernel.argumentBytes}, *stream};
  if (start && recordEvent(start, *stream)) return InvalidHandle;
  switch (launch.kernel.style) {
  case Style::Plain: stream->queue([launch] { return launch.runPlain(); }); break;
  case Style::Transfer: stream->queue([launch] { return launch.runTransfer(); }); break;
  case Style::Polling: launch.startPolling(); break;
  }
  return stop ? recordEvent(stop, *stream) : Success;
}

} // namespace

EXPORT int hipModuleLoadData(void **handle, const Elf64_Ehdr *image) {
  ENTER();
  if (!image || memcmp(image, ELFMAG, SELFMAG) || image->e_machine != EM_AMDGPU) return InvalidImage;
  if ((uint8_t)image->e_flags != config().arch.machine) return NoBinaryForGPU;
  *handle = modules.add("module", std::make_shared<Module>(Module{currentGPU}));
  return Success;
}

EXPORT int hipModuleGetFunction(void **function, void *handle, const char *name) {
  ENTER();
  const auto module = modules.find(handle);
  if (!module) return InvalidHandle;
  const Kernel kernel = config().arch.waveSize == 32 ? findKernel<32>(name) : findKernel<64>(name);
  if (!kernel.run) return NotFound;
  *function = new Function{module, kernel};
  return Success;
}

EXPORT int hipModuleUnload(void *module) {
  ENTER();
  return modules.remove(module) ? Success : InvalidHandle;
}

EXPORT int hipModuleLaunchKernel(void *function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,
                                 unsigned blockZ, unsigned sharedBytes, void *stream, void **arguments, void **extra) {
  ENTER();
  if (gridZ != 1 || blockY != 1 || blockZ != 1 || extra) return NotSupported;
  return launch(function, gridX, gridY, blockX, sharedBytes, stream, arguments, nullptr, nullptr);
}

EXPORT int hipExtModuleLaunchKernel(void *function, uint32_t threadsX, uint32_t threadsY, uint32_t threadsZ, uint32_t blockX,
                                    uint32_t blockY, uint32_t blockZ, size_t sharedBytes, void *stream, void **arguments,
                                    void **extra, void *start, void *stop, uint32_t flags) {
  ENTER();
  if (threadsZ != 1 || blockY != 1 || blockZ != 1 || extra || flags) return NotSupported;
  if (!blockX || threadsX % blockX) return InvalidValue;
  return launch(function, threadsX / blockX, threadsY, blockX, sharedBytes, stream, arguments, start, stop);
}
