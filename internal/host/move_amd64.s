#include "textflag.h"

// Every loop moves 256 bytes per step, through eight YMM or four ZMM registers.
// AX is the offset into the buffers and CX its end. SI is a source and DI the destination.

#define LOAD_Y \
	VMOVUPS 0(SI)(AX*1), Y0; VMOVUPS 32(SI)(AX*1), Y1; VMOVUPS 64(SI)(AX*1), Y2; VMOVUPS 96(SI)(AX*1), Y3; \
	VMOVUPS 128(SI)(AX*1), Y4; VMOVUPS 160(SI)(AX*1), Y5; VMOVUPS 192(SI)(AX*1), Y6; VMOVUPS 224(SI)(AX*1), Y7

#define ADD_Y \
	VADDPS 0(SI)(AX*1), Y0, Y0; VADDPS 32(SI)(AX*1), Y1, Y1; VADDPS 64(SI)(AX*1), Y2, Y2; VADDPS 96(SI)(AX*1), Y3, Y3; \
	VADDPS 128(SI)(AX*1), Y4, Y4; VADDPS 160(SI)(AX*1), Y5, Y5; VADDPS 192(SI)(AX*1), Y6, Y6; VADDPS 224(SI)(AX*1), Y7, Y7

#define STORE_Y(MOVE) \
	MOVE Y0, 0(DI)(AX*1); MOVE Y1, 32(DI)(AX*1); MOVE Y2, 64(DI)(AX*1); MOVE Y3, 96(DI)(AX*1); \
	MOVE Y4, 128(DI)(AX*1); MOVE Y5, 160(DI)(AX*1); MOVE Y6, 192(DI)(AX*1); MOVE Y7, 224(DI)(AX*1)

#define CACHE_Y STORE_Y(VMOVUPS)
#define STREAM_Y STORE_Y(VMOVNTPS)

#define SPREAD_Y \
	VPBROADCASTD X0, Y0; VMOVAPS Y0, Y1; VMOVAPS Y0, Y2; VMOVAPS Y0, Y3; \
	VMOVAPS Y0, Y4; VMOVAPS Y0, Y5; VMOVAPS Y0, Y6; VMOVAPS Y0, Y7

#define LOAD_Z \
	VMOVUPS 0(SI)(AX*1), Z0; VMOVUPS 64(SI)(AX*1), Z1; VMOVUPS 128(SI)(AX*1), Z2; VMOVUPS 192(SI)(AX*1), Z3

#define ADD_Z \
	VADDPS 0(SI)(AX*1), Z0, Z0; VADDPS 64(SI)(AX*1), Z1, Z1; VADDPS 128(SI)(AX*1), Z2, Z2; VADDPS 192(SI)(AX*1), Z3, Z3

#define STORE_Z(MOVE) \
	MOVE Z0, 0(DI)(AX*1); MOVE Z1, 64(DI)(AX*1); MOVE Z2, 128(DI)(AX*1); MOVE Z3, 192(DI)(AX*1)

#define CACHE_Z STORE_Z(VMOVUPS)
#define STREAM_Z STORE_Z(VMOVNTPS)

#define SPREAD_Z VPBROADCASTD X0, Z0; VMOVAPS Z0, Z1; VMOVAPS Z0, Z2; VMOVAPS Z0, Z3

// A loop either goes straight through its buffers, or works on four pages in rotation while it prefetches the next four.
// Each way has a FETCH for a source, and a NEXT that goes on to another step or returns after the last.

#define FETCH_STRAIGHT NOP

#define NEXT_STRAIGHT \
	ADDQ $256, AX; \
	CMPQ AX, CX; \
	JB   step; \
	VZEROUPPER; \
	RET

#define FETCH_PAGES \
	PREFETCHT1 16384(SI)(AX*1); PREFETCHT1 16448(SI)(AX*1); PREFETCHT1 16512(SI)(AX*1); PREFETCHT1 16576(SI)(AX*1)

// DX counts the steps: 4 visit each page once, and 64 finish them.
#define NEXT_PAGES \
	ADDQ  $4096, AX; \
	INCQ  DX; \
	TESTQ $3, DX; \
	JNZ   step; \
	SUBQ  $(4*4096-256), AX; \
	TESTQ $63, DX; \
	JNZ   step; \
	ADDQ  $(3*4096-256), AX; \
	NEXT_STRAIGHT

// func(destinations, sources []uintptr, offset, bytes uintptr)
#define SUM(LOAD, ADD, STORE, FETCH, NEXT) \
	MOVQ destinations_base+0(FP), R10; \
	MOVQ destinations_len+8(FP), R11; \
	MOVQ sources_base+24(FP), R8; \
	MOVQ sources_len+32(FP), R9; \
	MOVQ offset+48(FP), AX; \
	MOVQ bytes+56(FP), CX; \
	ADDQ AX, CX; \
	XORL DX, DX; \
step: \
	MOVQ (R8), SI; \
	FETCH; \
	LOAD; \
	MOVQ $1, BX; \
	CMPQ BX, R9; \
	JAE  summed; \
add: \
	MOVQ (R8)(BX*8), SI; \
	FETCH; \
	ADD; \
	INCQ BX; \
	CMPQ BX, R9; \
	JB   add; \
summed: \
	XORL BX, BX; \
store: \
	MOVQ (R10)(BX*8), DI; \
	STORE; \
	INCQ BX; \
	CMPQ BX, R11; \
	JB   store; \
	NEXT

// func(destination uintptr, word uint32, offset, bytes uintptr)
#define WRITE(SPREAD, STORE) \
	MOVQ  destination+0(FP), DI; \
	VMOVD word+8(FP), X0; \
	MOVQ  offset+16(FP), AX; \
	MOVQ  bytes+24(FP), CX; \
	ADDQ  AX, CX; \
	SPREAD; \
step: \
	STORE; \
	NEXT_STRAIGHT

// func(source, offset, bytes uintptr)
#define READ(LOAD, FETCH, NEXT) \
	MOVQ source+0(FP), SI; \
	MOVQ offset+8(FP), AX; \
	MOVQ bytes+16(FP), CX; \
	ADDQ AX, CX; \
	XORL DX, DX; \
step: \
	FETCH; \
	LOAD; \
	NEXT

TEXT ·sumAVX2(SB), NOSPLIT, $0-64
	SUM(LOAD_Y, ADD_Y, CACHE_Y, FETCH_STRAIGHT, NEXT_STRAIGHT)

TEXT ·sumAVX512(SB), NOSPLIT, $0-64
	SUM(LOAD_Z, ADD_Z, CACHE_Z, FETCH_STRAIGHT, NEXT_STRAIGHT)

TEXT ·sumStreamedAVX2(SB), NOSPLIT, $0-64
	SUM(LOAD_Y, ADD_Y, STREAM_Y, FETCH_STRAIGHT, NEXT_STRAIGHT)

TEXT ·sumPagesAVX2(SB), NOSPLIT, $0-64
	SUM(LOAD_Y, ADD_Y, STREAM_Y, FETCH_PAGES, NEXT_PAGES)

TEXT ·sumPagesAVX512(SB), NOSPLIT, $0-64
	SUM(LOAD_Z, ADD_Z, STREAM_Z, FETCH_PAGES, NEXT_PAGES)

TEXT ·writeAVX2(SB), NOSPLIT, $0-32
	WRITE(SPREAD_Y, CACHE_Y)

TEXT ·writeAVX512(SB), NOSPLIT, $0-32
	WRITE(SPREAD_Z, CACHE_Z)

TEXT ·writeStreamedAVX2(SB), NOSPLIT, $0-32
	WRITE(SPREAD_Y, STREAM_Y)

TEXT ·readAVX2(SB), NOSPLIT, $0-24
	READ(LOAD_Y, FETCH_STRAIGHT, NEXT_STRAIGHT)

TEXT ·readAVX512(SB), NOSPLIT, $0-24
	READ(LOAD_Z, FETCH_STRAIGHT, NEXT_STRAIGHT)

TEXT ·readPagesAVX2(SB), NOSPLIT, $0-24
	READ(LOAD_Y, FETCH_PAGES, NEXT_PAGES)

TEXT ·readPagesAVX512(SB), NOSPLIT, $0-24
	READ(LOAD_Z, FETCH_PAGES, NEXT_PAGES)

TEXT ·fenceStores(SB), NOSPLIT, $0-0
	SFENCE
	RET

TEXT ·isIntel(SB), NOSPLIT, $0-1
	XORL  AX, AX
	CPUID
	CMPL  BX, $0x756E6547 // "Genu"
	SETEQ ret+0(FP)
	RET
