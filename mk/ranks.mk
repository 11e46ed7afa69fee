.PHONY: bench-ranks
# What ranks cost: an exchange beside MPI_Allreduce, 256 processes, and 1,024 ranks in one process.
bench-ranks: build
	go test -p 1 -run '^$$' -bench '^BenchmarkRanks' -benchtime 1x ./pkg/collective ./test/cluster
