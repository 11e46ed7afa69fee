// The FAKE_ variables, injected faults and the ledger.
#include "fake.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

namespace {

const Arch arches[] = {
    {"gfx942", 64, 0x4C}, {"gfx90a", 64, 0x3F}, {"gfx1100", 32, 0x41}, {"gfx1103", 32, 0x44}, {"gfx1201", 32, 0x4E}, {"gfx1250", 32, 0x49},
};

std::string text(const char *name) {
  const char *value = getenv(name);
  return value ? value : "";
}

[[noreturn]] void refuse(const char *name) {
  fprintf(stderr, "fake ROCm: %s=%s is not a value that it takes\n", name, text(name).c_str());
  _exit(1);
}

long number(const char *name, long unset, long least, long most) {
  const std::string digits = text(name);
  if (digits.empty()) return unset;
  char *end;
  const long value = strtol(digits.c_str(), &end, 10);
  if (*end || value < least || value > most) refuse(name);
  return value;
}

Arch arch() {
  const std::string name = text("FAKE_ARCH");
  for (const Arch &arch : arches)
    if (name.empty() || name == arch.name) return arch;
  refuse("FAKE_ARCH");
}

// A replaced Config is never deleted, because another thread may be reading it.
std::atomic<const Config *> current{new Config{}};
std::atomic<long> failCalls, hangCalls;

// strikes tells whether a fault, "name" or "name:n", is meant for this call.
bool strikes(const std::string &fault, const char *call, std::atomic<long> &calls) {
  const size_t colon = fault.find(':');
  if (fault.compare(0, colon, call) != 0) return false;
  return colon == std::string::npos || ++calls == atol(fault.c_str() + colon + 1);
}

void record(char sign, const void *object, const std::string &what) {
  if (config().ledger.empty()) return;
  const int fd = open(config().ledger.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  if (fd < 0 || dprintf(fd, "%c %d:%p %s\n", sign, getpid(), object, what.c_str()) < 0) refuse("FAKE_LEDGER");
  close(fd);
}

} // namespace

const Config &config() { return *current; }

void readConfig() {
  Config *next = new Config;
  next->gpus = number("FAKE_GPUS", 1, 0, MaxGPUs);
  next->slowGPU = number("FAKE_SLOW_GPU", -1, 0, MaxGPUs - 1);
  next->version = number("FAKE_HIP_VERSION", 70200000, 60000000, 99999999);
  next->pod = number("FAKE_POD", 1, 0, 1 << 30);
  next->smiBytes = number("FAKE_SMI_BYTES", 320, 256, 320);
  next->memoryBytes = number("FAKE_MEMORY_MIB", 16384, 1, 1 << 20) << 20;
  next->corrupt = number("FAKE_CORRUPT", 0, 0, 1);
  next->largeBAR = number("FAKE_LARGE_BAR", 1, 0, 1);
  next->xnack = text("HSA_XNACK") == "1";
  next->arch = arch();
  next->fail = text("FAKE_FAIL");
  next->hang = text("FAKE_HANG");
  next->ledger = text("FAKE_LEDGER");
  failCalls = hangCalls = 0;
  current = next;
}

bool injectFault(const char *call) {
  if (strikes(config().hang, call, hangCalls))
    for (;;) pause();
  return strikes(config().fail, call, failCalls);
}

void recordCreated(const void *object, const std::string &what) { record('+', object, what); }
void recordDestroyed(const void *object) { record('-', object, ""); }

const char *describe(int status) {
  switch (status) {
  case InvalidValue: return "invalid argument";
  case OutOfMemory: return "out of memory";
  case InvalidConfiguration: return "invalid launch configuration";
  case InvalidDirection: return "invalid copy direction";
  case NoDevice: return "no device";
  case InvalidDevice: return "invalid device";
  case InvalidImage: return "invalid code object";
  case NoBinaryForGPU: return "code object for another GPU";
  case InvalidHandle: return "invalid handle";
  case NotFound: return "not found";
  case NotReady: return "not ready";
  case IllegalAddress: return "illegal memory access";
  case PeerAlreadyEnabled: return "peer access already enabled";
  case LaunchFailure: return "launch failure";
  case NotSupported: return "not supported";
  case Injected: return "failure injected by FAKE_FAIL";
  default: return "refused";
  }
}
