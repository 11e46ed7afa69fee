.PHONY: build run clean

build:
	go build $(GO_BUILD_FLAGS) -o bin/transferbench ./cmd/transferbench
	@ln -sf transferbench bin/TransferBench

# Copies between every pair of NUMA nodes and GPUs that the machine has.
run: build
	bin/transferbench p2p

clean:
	rm -rf bin build dist
