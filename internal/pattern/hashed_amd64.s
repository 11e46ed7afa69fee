#include "textflag.h"

// The first product of mix is linear in the index and in the source, so additions step it along both.
// Sums of Hashed values are small whole numbers: they are exact as integers, and converted once.

#define MIX1 0x85EBCA6B
#define MIX2 0xC2B2AE35
#define SOURCE_KEY 0x9E3779B9

DATA lanes<>+0(SB)/8, $0x0000000100000000
DATA lanes<>+8(SB)/8, $0x0000000300000002
DATA lanes<>+16(SB)/8, $0x0000000500000004
DATA lanes<>+24(SB)/8, $0x0000000700000006
GLOBL lanes<>(SB), RODATA|NOPTR, $32

#define SPLAT(value, Y) MOVL value, AX; VMOVD AX, X0; VPBROADCASTD X0, Y

// VALUE adds the values of eight words, whose products are in Y4, to sum, and moves Y4 on by eight words.
#define VALUE(sum) \
	VPSRLD   $15, Y4, Y5; \
	VPXOR    Y4, Y5, Y5; \
	VPMULLD  Y9, Y5, Y5; \
	VPSRLD   $16, Y5, Y5; \
	VPMULHUW Y10, Y5, Y5; \
	VPADDD   Y11, Y5, Y5; \
	VPMULLW  Y6, Y5, Y5; \
	VPADDD   Y5, sum, sum; \
	VPADDD   Y12, Y4, Y4

#define STORE(sum, offset) VCVTDQ2PS sum, sum; VPXOR Y13, sum, sum; VMOVDQU sum, offset(DI)

// func hashedAVX2(out []byte, start, first, count, flip uint32)
TEXT ·hashedAVX2(SB), NOSPLIT, $0-40
	MOVQ out_base+0(FP), DI
	MOVQ out_len+8(FP), CX
	MOVL first+28(FP), R8
	MOVL count+32(FP), R9
	MOVL start+24(FP), R10
	MOVL flip+36(FP), R11
	ADDQ DI, CX
	INCL R8

	// Y7 holds the products of the first source for the first eight words of a step.
	SPLAT(R10, Y7)
	SPLAT($MIX1, Y9)
	VPADDD  lanes<>(SB), Y7, Y7
	VPMULLD Y9, Y7, Y7

	SPLAT(R8, Y8)                                      // The first source's factor
	SPLAT($MIX2, Y9)
	SPLAT($383, Y10)
	SPLAT($31, Y11)
	SPLAT($((8*MIX1)&0xFFFFFFFF), Y12)                 // To the next eight words
	SPLAT(R11, Y13)
	SPLAT($(((SOURCE_KEY-32)*MIX1)&0xFFFFFFFF), Y14)   // From the end of a step to its start in the next source

step:
	VPXOR   Y0, Y0, Y0
	VPXOR   Y1, Y1, Y1
	VPXOR   Y2, Y2, Y2
	VPXOR   Y3, Y3, Y3
	VMOVDQA Y7, Y4
	VMOVDQA Y8, Y6
	MOVL    R9, BX

source:
	VALUE(Y0)
	VALUE(Y1)
	VALUE(Y2)
	VALUE(Y3)
	VPADDD   Y14, Y4, Y4
	VPCMPEQD Y5, Y5, Y5
	VPSUBD   Y5, Y6, Y6
	DECL     BX
	JNZ      source

	STORE(Y0, 0)
	STORE(Y1, 32)
	STORE(Y2, 64)
	STORE(Y3, 96)
	VPSLLD $2, Y12, Y5
	VPADDD Y5, Y7, Y7
	ADDQ   $128, DI
	CMPQ   DI, CX
	JB     step
	VZEROUPPER
	RET
