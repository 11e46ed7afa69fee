// MPICH, except that the function FAIL_CALL returns an error from its call number FAIL_FROM on.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MPI_ERR_OTHER = 15 };

static int fails(const char *name) {
	static int calls;
	const char *chosen = getenv("FAIL_CALL");
	return chosen && !strcmp(chosen, name) && ++calls >= atoi(getenv("FAIL_FROM"));
}

// Every argument takes one word, and a function ignores spare ones.
typedef uintptr_t word;
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j
#define FALLIBLE(name) \
	int P##name(WORDS); \
	int name(WORDS) { return fails(#name) ? MPI_ERR_OTHER : P##name(a, b, c, d, e, f, g, h, i, j); }

FALLIBLE(MPI_Comm_dup)
FALLIBLE(MPI_Iallreduce)
FALLIBLE(MPI_Ibcast)
FALLIBLE(MPI_Igather)
FALLIBLE(MPI_Igatherv)
FALLIBLE(MPI_Irecv)
FALLIBLE(MPI_Isend)
FALLIBLE(MPI_Test)
