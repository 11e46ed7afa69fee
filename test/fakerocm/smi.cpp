// amdsmi: the fabric's identity, in each size of record that a real library writes.
#include "fake.h"

namespace {

enum { SMIInvalid = 1, SMINotSupported = 2, SMINotFound = 31, SMINotInitialized = 32 };

Users users;

void put(char *record, int offset, uint32_t value) { memcpy(record + offset, &value, sizeof value); }

} // namespace

EXPORT int amdsmi_status_code_to_string(int status, const char **text) {
  *text = describe(status == Injected ? status : -1);
  return Success;
}

EXPORT int amdsmi_init(uint64_t flags) {
  ENTER();
  if (!(flags & 2)) return SMIInvalid;
  users.enter(__func__);
  return Success;
}

EXPORT int amdsmi_shut_down() {
  ENTER();
  return users.leave() ? (int)Success : SMINotInitialized;
}

EXPORT int amdsmi_get_processor_handle_from_bdf(uint64_t address, void **handle) {
  ENTER();
  if (users.none()) return SMINotInitialized;
  for (intptr_t gpu = 0; gpu < config().gpus; gpu++)
    if (address == (Domain << 16 | busOf(gpu) << 8)) return *handle = (void *)(gpu + 1), Success;
  return SMINotFound;
}

EXPORT int amdsmi_get_gpu_fabric_info(void *handle, char *record) {
  ENTER();
  if (!handle || memcmp(record, (const char[12]){}, 12)) return SMIInvalid;
  if (config().pod == 0) return SMINotSupported;
  memset(record, 0, config().smiBytes);
  put(record, 8, 1); // version
  put(record, 16, 1); // fabric_type: UALink
  memcpy(record + 28, "fake pod", 8); // ppod_id
  put(record, 48, config().pod); // vpod_id
  put(record, config().smiBytes == 288 ? 220 : 252, 3); // accel_state: active
  return Success;
}
