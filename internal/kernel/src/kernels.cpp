// Every GPU kernel. This compiles as HIP, as CUDA and, with HOST_SHIM, as host C++, and includes no system header.
//
// What one compilation holds is chosen by macros:
//   VARIANTS  a list of VARIANT(unroll, word size, temporal mode, launch bound): these transfer kernels
//   COMMON    the kernels without variants
//   BULK      the bulk-copy kernel, for gfx1250 and for NVIDIA sm_90 and later
//
// A kernel takes one record by value. records.go declares the same records.

#include "portable.h"
#include "transfer.h"

#ifdef VARIANTS
#define VARIANT(UNROLL, FLOATS, TEMPORAL, BOUND)                                         \
  KERNEL(BOUND) transfer_u##UNROLL##_w##FLOATS##_t##TEMPORAL##_b##BOUND(TransferArgs args) { \
    transfer<UNROLL, FLOATS, TEMPORAL>(args);                                            \
  }
VARIANTS
#endif

#ifdef COMMON
#include "data.h"
#include "pingpong.h"
#include "probes.h"
#endif

#if defined(BULK) && defined(__CUDA__)
#include "bulk.h"
#elif defined(BULK)
#include "tensor.h"
#endif
