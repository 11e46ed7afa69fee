GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
SMOKE := bin/transferbench cmdline 16M "1 1 (C0->C0->C0)" --json
LOOPBACK_MPIRUN := OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 mpirun.openmpi --oversubscribe --mca pml ob1 --mca btl self,vader

# Property tests try the same cases in every run. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

# The packages in which ranks, threads and signals meet.
RACE_PACKAGES := ./pkg/collective ./pkg/coordinator ./pkg/nic ./pkg/pod ./internal/guard ./internal/host ./internal/launch ./test/faults

.PHONY: test test-packages test-race smoke update lint test-gpu gpu-tests

test: test-packages build fake-rocm ## Install what the tests lack, run them, then run the binary on one rank and on three
	go test -count=1 -timeout 30m ./...
	$(MAKE) test-race smoke

test-packages:
	scripts/install-packages

test-race:
	go test -count=1 -race -short -timeout 30m $(RACE_PACKAGES)

smoke: build
	@mkdir -p build
	HIDE_ENV=1 $(SMOKE) build/smoke-one-rank.jsonl
	HIDE_ENV=1 $(LOOPBACK_MPIRUN) -np 3 $(SMOKE) build/smoke-three-ranks.jsonl

update: ## Rewrite the manual's tables of variables, and the expected output of presets, from the code
	UPDATE_GOLDEN=1 go test -count=1 -run 'VariablesPage|Docs|Scripts' ./cmd/transferbench ./internal/preset

lint: ## Run golangci-lint on all code, tests too, and go vet
	go run $(GOLANGCI_LINT) run ./...
	go vet ./...

test-gpu: gpu-tests ## Run the GPU tests on a real GPU, where a skip is a failure
	build/gpu-tests/run

gpu-tests: build ## Build them into build/gpu-tests, which can be copied to a machine without Go
	@mkdir -p build/gpu-tests
	go test -c -ldflags='-s -w' -o build/gpu-tests/ ./pkg/coordinator ./test/gpu
	cp bin/transferbench build/gpu-tests/
	cp scripts/run-gpu-tests build/gpu-tests/run
