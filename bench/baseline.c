// The yardstick for the CPU executor: one thread with memcpy, memset and scalar sums, on ordinary pages.
// That is how TransferBench works, and as there, the figure is the mean of 10 iterations after 3 warm-ups.
//
//   cc -O2 -o baseline baseline.c && ./baseline copy 268435456

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { Warmups = 3, Iterations = 10, MaxBuffers = 2 };

static const struct work {
  const char *name;
  int sources, destinations;
} works[] = {{"copy", 1, 1}, {"write", 0, 1}, {"read", 1, 0}, {"sum", 2, 1}, {"broadcast", 1, 2}};

static volatile float sink;

// noipa hides the buffer counts from the optimiser: in TransferBench they come from the user.
__attribute__((noipa)) static void move(const struct work *w, float **from, float **to, size_t floats) {
  if (w->sources == 0) {
    for (int d = 0; d < w->destinations; d++) memset(to[d], 0x4B, floats * sizeof(float));
  } else if (w->destinations == 0) {
    float sum = 0;
    for (size_t i = 0; i < floats; i++) sum += from[0][i];
    sink = sum;
  } else if (w->sources == 1) {
    for (int d = 0; d < w->destinations; d++) memcpy(to[d], from[0], floats * sizeof(float));
  } else {
    for (size_t i = 0; i < floats; i++) {
      float sum = from[0][i];
      for (int s = 1; s < w->sources; s++) sum += from[s][i];
      for (int d = 0; d < w->destinations; d++) to[d][i] = sum;
    }
  }
}

static float *allocate(size_t floats) {
  float *data = mmap(NULL, floats * sizeof(float), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    perror("mmap");
    exit(1);
  }
  for (size_t i = 0; i < floats; i++) data[i] = 31 + i % 383;
  return data;
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static double gigabytesPerSecond(const struct work *w, size_t floats) {
  float *from[MaxBuffers] = {0}, *to[MaxBuffers] = {0};
  for (int s = 0; s < w->sources; s++) from[s] = allocate(floats);
  for (int d = 0; d < w->destinations; d++) to[d] = allocate(floats);

  for (int i = 0; i < Warmups; i++) move(w, from, to, floats);
  const double start = nanoseconds();
  for (int i = 0; i < Iterations; i++) move(w, from, to, floats);
  return Iterations * floats * sizeof(float) / (nanoseconds() - start);
}

int main(int argc, char **argv) {
  char *rest = "";
  const long long bytes = argc == 3 ? strtoll(argv[2], &rest, 10) : 0;
  for (size_t i = 0; bytes >= 4 && !*rest && i < sizeof works / sizeof *works; i++) {
    if (strcmp(argv[1], works[i].name) == 0) {
      printf("%.3f\n", gigabytesPerSecond(&works[i], bytes / sizeof(float)));
      return 0;
    }
  }
  fprintf(stderr, "usage: %s copy|write|read|sum|broadcast BYTES\n", argv[0]);
  return 1;
}
