// The peer of an exchange of status: prints the nanoseconds that one MPI_Allreduce of an int takes.
#include <mpi.h>
#include <stdio.h>

enum { BATCHES = 500, BATCH = 200 };

int main(void) {
  int rank, any;
  double best = 1e9;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int batch = 0; batch < BATCHES; batch++) {
    double start = MPI_Wtime();
    for (int i = 0; i < BATCH; i++) MPI_Allreduce(&rank, &any, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    double elapsed = MPI_Wtime() - start;
    if (elapsed < best) best = elapsed;
  }
  if (rank == 0) printf("%.0f\n", best / BATCH * 1e9);
  return MPI_Finalize();
}
