// The little that differs between AMD, NVIDIA and the host.
#pragma once

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

// Word is what one thread moves in one instruction.
template <int FLOATS> struct Vector { typedef float type __attribute__((vector_size(4 * FLOATS))); };
template <> struct Vector<1> { typedef float type; };
template <int FLOATS> using Word = typename Vector<FLOATS>::type;

enum { NonTemporalLoads = 1, NonTemporalStores = 2 };

// A full block leaves each thread 64 registers on NVIDIA. AMD has scalar ones besides.
#ifdef __CUDA__
constexpr bool FewRegisters = true;
#else
constexpr bool FewRegisters = false;
#endif

#if defined(HOST_SHIM)

// The host runs the threads of a block one after another, so a kernel may not pass data across a barrier.
// Whoever includes this defines WAVE and these functions, and includes <sched.h> first.
#define DEVICE inline
#define KERNEL(BOUND) static void
#define GLOBAL
#define TABLE
u32 threadIndex();
u32 blockIndex();
u64 wallClock();
u32 cuIndex();
u32 xccIndex();
DEVICE void blockBarrier() {}
DEVICE void waveBarrier() {}
DEVICE void systemFence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
DEVICE u32 uniform(u32 value) { return value; }
DEVICE u64 opaque(u64 value) { return value; }
DEVICE u32 fresh(u32 value) { return value; }
DEVICE void atomicMin(u64 *least, u64 value) { if (value < *least) *least = value; }
DEVICE u8 loadFlag(const u8 *flag) { return __atomic_load_n(flag, __ATOMIC_RELAXED); }
DEVICE void storeFlag(u8 *flag, u8 value) { __atomic_store_n(flag, value, __ATOMIC_RELAXED); }
// Blocks that wait for each other may outnumber the host's cores.
constexpr u64 EagerPolls = 1;
DEVICE void giveWay() { sched_yield(); }
template <int TEMPORAL, class T> DEVICE T load(const T *from) { return *from; }
template <int TEMPORAL, class T> DEVICE void store(T *to, T value) { *to = value; }

#elif defined(__HIP__)

#define DEVICE __attribute__((device, always_inline)) inline
#define KERNEL(BOUND) extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, BOUND))) void
// Without the address space, pointers read from a record give flat instructions instead of global ones.
#define GLOBAL __attribute__((address_space(1)))
// A table that no kernel writes is read by scalar loads, which do not have to wait for the data in flight.
#define TABLE __attribute__((address_space(4)))

#ifdef __GFX9__
#define WAVE 64
#else
#define WAVE 32
#endif

// s_getreg_b32 takes the register's number, the first bit and the width less one.
#define REGISTER_BITS(NUMBER, FIRST, WIDTH) __builtin_amdgcn_s_getreg((NUMBER) | (FIRST) << 6 | ((WIDTH) - 1) << 11)

DEVICE u32 threadIndex() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 blockIndex() { return __builtin_amdgcn_workgroup_id_y(); }

DEVICE u64 wallClock() {
#if defined(__GFX9__) || defined(__GFX10__)
  return __builtin_amdgcn_s_memrealtime();
#else
  return __builtin_amdgcn_s_sendmsg_rtnl(0x83); // MSG_RTN_GET_REALTIME
#endif
}

DEVICE u32 cuIndex() {
#if defined(__gfx908__) || defined(__gfx90a__)
  const u32 id = REGISTER_BITS(4, 0, 32); // HW_ID: 8 shader engines
  return (id >> 8 & 31) * 8 + (id >> 13 & 7);
#elif defined(__GFX9__)
  const u32 id = REGISTER_BITS(4, 0, 32); // HW_ID, numbered as TransferBench does
  return (id >> 12 & 1) * 32 + (id >> 8 & 15) * 4 + (id >> 13 & 3);
#else
  const u32 id = REGISTER_BITS(23, 0, 32); // HW_ID1: shader engine, array, work-group processor, CU
  return ((id >> 18 & 7) * 2 + (id >> 16 & 1)) * 32 + (id >> 10 & 15) * 2 + (id >> 8 & 1);
#endif
}

DEVICE u32 xccIndex() {
#if defined(__gfx942__) || defined(__gfx950__)
  return REGISTER_BITS(20, 0, 4); // XCC_ID
#elif defined(__GFX12__)
  return __builtin_amdgcn_s_sendmsg_rtn(0x87) >> 16 & 15; // MSG_RTN_GET_SE_AID_ID
#else
  return 0;
#endif
}

DEVICE void blockBarrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
DEVICE void waveBarrier() { __builtin_amdgcn_wave_barrier(); }
DEVICE void systemFence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
// uniform moves a value that is equal in all lanes to a scalar register.
DEVICE u32 uniform(u32 value) { return __builtin_amdgcn_readfirstlane(value); }
// opaque hides from the compiler how a value was computed.
DEVICE u64 opaque(u64 value) {
  asm("" : "+v"(value));
  return value;
}
DEVICE u32 fresh(u32 value) { return value; }
DEVICE void atomicMin(GLOBAL u64 *least, u64 value) {
  __hip_atomic_fetch_min(least, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
// A flag is seen by, and may come from, any device of the system.
DEVICE u8 loadFlag(const GLOBAL u8 *flag) { return __hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM); }
DEVICE void storeFlag(GLOBAL u8 *flag, u8 value) { __hip_atomic_store(flag, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM); }
constexpr u64 EagerPolls = 1024;
DEVICE void giveWay() {}

template <int TEMPORAL, class T> DEVICE T load(const GLOBAL T *from) {
  return TEMPORAL & NonTemporalLoads ? __builtin_nontemporal_load(from) : *from;
}
template <int TEMPORAL, class T> DEVICE void store(GLOBAL T *to, T value) {
  if (TEMPORAL & NonTemporalStores) __builtin_nontemporal_store(value, to);
  else *to = value;
}

#else // CUDA

#define DEVICE __attribute__((device, always_inline)) inline
#define KERNEL(BOUND) extern "C" __attribute__((global, launch_bounds(BOUND, 1))) void
#define GLOBAL __attribute__((address_space(1)))
#define TABLE GLOBAL
#define WAVE 32

DEVICE u32 threadIndex() { return __nvvm_read_ptx_sreg_tid_x(); }
DEVICE u32 blockIndex() { return __nvvm_read_ptx_sreg_ctaid_y(); }
DEVICE u64 wallClock() {
  u64 ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)::"memory");
  return ns;
}
DEVICE u32 cuIndex() { return __nvvm_read_ptx_sreg_smid(); }
DEVICE u32 xccIndex() { return 0; }
DEVICE void blockBarrier() { __syncthreads(); }
DEVICE void waveBarrier() { asm volatile("bar.warp.sync -1;" ::: "memory"); }
DEVICE void systemFence() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
DEVICE u32 uniform(u32 value) { return value; }
DEVICE u64 opaque(u64 value) {
  asm("" : "+l"(value));
  return value;
}
// fresh also keeps it from holding on to anything that it computed from an earlier one.
DEVICE u32 fresh(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}
DEVICE void atomicMin(GLOBAL u64 *least, u64 value) {
  asm volatile("red.global.min.u64 [%0], %1;" ::"l"(least), "l"(value) : "memory");
}
DEVICE u8 loadFlag(const GLOBAL u8 *flag) {
  u32 value;
  asm volatile("ld.relaxed.sys.global.u8 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}
DEVICE void storeFlag(GLOBAL u8 *flag, u8 value) {
  asm volatile("st.relaxed.sys.global.u8 [%0], %1;" ::"l"(flag), "r"((u32)value) : "memory");
}
constexpr u64 EagerPolls = 1024;
DEVICE void giveWay() {}

// drawTicket counts from 0 and starts again after that many draws, so a counter never has to be reset.
#define HAS_TICKETS
DEVICE u32 drawTicket(GLOBAL u32 *counter, u32 draws) {
  u32 ticket;
  asm volatile("atom.global.inc.u32 %0, [%1], %2;" : "=r"(ticket) : "l"(counter), "r"(draws - 1));
  return ticket;
}

template <int TEMPORAL, class T> DEVICE T load(const GLOBAL T *from) {
  T v;
  if constexpr (!(TEMPORAL & NonTemporalLoads)) v = *from;
  else if constexpr (sizeof v == 4) asm volatile("ld.global.cs.f32 %0, [%1];" : "=f"(v) : "l"(from));
  else if constexpr (sizeof v == 8) asm volatile("ld.global.cs.v2.f32 {%0,%1}, [%2];" : "=f"(v[0]), "=f"(v[1]) : "l"(from));
  else asm volatile("ld.global.cs.v4.f32 {%0,%1,%2,%3}, [%4];" : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3]) : "l"(from));
  return v;
}
template <int TEMPORAL, class T> DEVICE void store(GLOBAL T *to, T v) {
  if constexpr (!(TEMPORAL & NonTemporalStores)) *to = v;
  else if constexpr (sizeof v == 4) asm volatile("st.global.cs.f32 [%0], %1;" ::"l"(to), "f"(v));
  else if constexpr (sizeof v == 8) asm volatile("st.global.cs.v2.f32 [%0], {%1,%2};" ::"l"(to), "f"(v[0]), "f"(v[1]));
  else asm volatile("st.global.cs.v4.f32 [%0], {%1,%2,%3,%4};" ::"l"(to), "f"(v[0]), "f"(v[1]), "f"(v[2]), "f"(v[3]));
}

#endif

DEVICE u32 bitsOf(float value) { return __builtin_bit_cast(u32, value); }
DEVICE float floatOf(u32 bits) { return __builtin_bit_cast(float, bits); }

// What a transfer without sources writes.
constexpr u32 WriteOnlyWord = 0x4B4B4B4B;
