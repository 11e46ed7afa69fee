.PHONY: bench bench-tables bench-go bench-tools

bench: bench-tables bench-go bench-ranks bench-nic ## Measure everything in docs/performance.md (PEER, NVBANDWIDTH, TABLES)

bench-tables: bench-tools
	build/bench/tables -ours bin/transferbench -baseline build/bench/baseline -peer '$(PEER)' -nvbandwidth '$(NVBANDWIDTH)' $(TABLES)

# The library, the vector loops, and compare, check and report on large results.
bench-go:
	go test -run '^$$' -bench . -benchtime 1x ./internal/... ./pkg/transfer

# These run on a machine without Go.
bench-tools: build
	go build -ldflags='-s -w' -o build/bench/tables ./bench/tables
	$(CC) -O2 -o build/bench/baseline bench/baseline.c
