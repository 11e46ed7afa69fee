// Virtual memory, and lending it to other processes. Physical memory is a memfd.
#include "fake.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace {

constexpr size_t Granule = 2 << 20;
constexpr int FileHandleType = 1, FabricHandleType = 8;

struct Location {
  int type, gpu;

  bool isValid() const { return type == 1 && config().has(gpu); }
};

struct Properties {
  int type, handleTypes;
  Location location;

  bool isValid() const { return (type == 1 || type == 0x40000000) && location.isValid(); }
};

struct Access {
  Location location;
  int flags;
};

// Imported memory has no GPU.
struct Physical {
  int fd, gpu, handleTypes;
  size_t bytes;

  ~Physical() {
    close(fd);
    if (gpu >= 0) charge(gpu, -bytes);
  }
};

// FabricHandle leads to the exporter's descriptor through /proc.
struct FabricHandle {
  int pod, pid, fd;
  ino_t inode;
  char unused[40];
};
static_assert(sizeof(FabricHandle) == 64);

Registry<Physical> physicals;

std::mutex mutex;
std::map<void *, size_t> reservations;

bool isReserved(void *start, size_t bytes) {
  std::lock_guard lock(mutex);
  const auto found = reservations.find(start);
  return found != reservations.end() && found->second == bytes;
}

void *reserve(void *start, size_t bytes) {
  return mmap(start, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start ? MAP_FIXED : 0), -1, 0);
}

// A mapping starts where its reservation does, so the ledger knows it by its second byte.
const void *mappingName(void *start) { return (char *)start + 1; }

struct stat statusOf(int fd) {
  struct stat status {};
  fstat(fd, &status);
  return status;
}

int openFabric(const FabricHandle &handle) {
  if (config().pod == 0 || handle.pod != config().pod) return -1;
  const std::string path = "/proc/" + std::to_string(handle.pid) + "/fd/" + std::to_string(handle.fd);
  const int fd = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (fd < 0 || statusOf(fd).st_ino == handle.inode) return fd;
  close(fd);
  return -1;
}

} // namespace

EXPORT int hipMemGetAllocationGranularity(size_t *granule, const Properties *properties, int option) {
  ENTER();
  if (!properties->isValid() || option > 1) return InvalidValue;
  *granule = Granule;
  return Success;
}

EXPORT int hipMemCreate(void **handle, size_t bytes, const Properties *properties, unsigned long long flags) {
  ENTER();
  if (!bytes || bytes % Granule || flags || !properties->isValid()) return InvalidValue;
  if (properties->handleTypes == FabricHandleType && config().pod == 0) return NotSupported;
  const int gpu = properties->location.gpu;
  if (!charge(gpu, bytes)) return OutOfMemory;
  const std::shared_ptr<Physical> physical(new Physical{memfd_create("fake-rocm", MFD_CLOEXEC), gpu, properties->handleTypes, bytes});
  if (ftruncate(physical->fd, bytes) != 0) return OutOfMemory;
  *handle = physicals.add(properties->type == 1 ? "hipMemCreate pinned" : "hipMemCreate uncached", physical);
  return Success;
}

EXPORT int hipMemRelease(void *handle) {
  ENTER();
  return physicals.remove(handle) ? Success : InvalidValue;
}

EXPORT int hipMemExportToShareableHandle(void *shareable, void *handle, int type, unsigned long long flags) {
  ENTER();
  const auto physical = physicals.find(handle);
  if (!physical || !shareable || flags || type != physical->handleTypes) return InvalidValue;
  if (type == FileHandleType) {
    *(int *)shareable = fcntl(physical->fd, F_DUPFD_CLOEXEC, 0);
    return *(int *)shareable < 0 ? OutOfMemory : Success;
  }
  const FabricHandle fabric{config().pod, getpid(), physical->fd, statusOf(physical->fd).st_ino};
  memcpy(shareable, &fabric, sizeof fabric);
  return Success;
}

EXPORT int hipMemImportFromShareableHandle(void **handle, void *shareable, int type) {
  ENTER();
  if (!shareable) return InvalidValue;
  int fd = -1;
  if (type == FabricHandleType) {
    FabricHandle fabric;
    memcpy(&fabric, shareable, sizeof fabric);
    fd = openFabric(fabric);
  } else if (type == FileHandleType) {
    fd = fcntl(config().version < 70100000 ? *(int *)shareable : (intptr_t)shareable, F_DUPFD_CLOEXEC, 0);
  }
  if (fd < 0) return InvalidValue;
  *handle = physicals.add("import", std::shared_ptr<Physical>(new Physical{fd, -1, 0, (size_t)statusOf(fd).st_size}));
  return Success;
}

EXPORT int hipMemAddressReserve(void **start, size_t bytes, size_t, void *, unsigned long long flags) {
  ENTER();
  if (!bytes || bytes % Granule || flags) return InvalidValue;
  if ((*start = reserve(nullptr, bytes)) == MAP_FAILED) return OutOfMemory;
  std::lock_guard lock(mutex);
  reservations[*start] = bytes;
  recordCreated(*start, "address range");
  return Success;
}

EXPORT int hipMemAddressFree(void *start, size_t bytes) {
  ENTER();
  if (!isReserved(start, bytes) || regionAt((uintptr_t)start)) return InvalidValue;
  std::lock_guard lock(mutex);
  reservations.erase(start);
  recordDestroyed(start);
  munmap(start, bytes);
  return Success;
}

EXPORT int hipMemMap(void *start, size_t bytes, size_t offset, void *handle, unsigned long long flags) {
  ENTER();
  const auto physical = physicals.find(handle);
  if (!physical || bytes != physical->bytes || offset || flags || !isReserved(start, bytes) || regionAt((uintptr_t)start))
    return InvalidValue;
  if (mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical->fd, 0) == MAP_FAILED) return InvalidValue;
  setRegion({(uintptr_t)start, bytes, physical->gpu < 0 ? Kind::Imported : Kind::Mapped, physical->gpu, 0});
  recordCreated(mappingName(start), "mapping");
  return Success;
}

EXPORT int hipMemUnmap(void *start, size_t bytes) {
  ENTER();
  if (!isReserved(start, bytes) || !dropRegion(start, bytes)) return InvalidValue;
  recordDestroyed(mappingName(start));
  reserve(start, bytes);
  return Success;
}

EXPORT int hipMemSetAccess(void *start, size_t bytes, const Access *access, size_t count) {
  ENTER();
  auto region = regionAt((uintptr_t)start);
  if (!region || !isReserved(start, bytes) || !count) return InvalidValue;
  for (size_t i = 0; i < count; i++) {
    if (!access[i].location.isValid() || access[i].flags != 3) return InvalidValue;
    region->access |= 1ull << access[i].location.gpu;
  }
  setRegion(*region);
  return Success;
}
