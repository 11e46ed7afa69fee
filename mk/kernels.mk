# Build types and kernel packs. docs/kernels.md explains the variables.
BUILD_TYPE ?= Release
GPU_TARGETS ?= $(AMDGPU_TARGETS)

GO_FLAGS_Release := -trimpath
GO_FLAGS_Debug := -gcflags='all=-N -l'
GO_FLAGS_DebugFast := -gcflags='transferbench/...=-N -l'
C_FLAGS_Release := -O2 -g
C_FLAGS_Debug := -O1 -g -ggdb3
C_FLAGS_DebugFast := -O1 -g1

ifndef GO_FLAGS_$(BUILD_TYPE)
$(error BUILD_TYPE is "$(BUILD_TYPE)", but must be Release, Debug or DebugFast)
endif

# For the recipe that builds the binary. KERNEL_PACKS embeds a folder under build/kernels instead of the committed packs.
GO_BUILD_FLAGS = $(GO_FLAGS_$(BUILD_TYPE)) $(if $(KERNEL_PACKS),-overlay='$(KERNEL_PACKS)/overlay.json')
export CGO_CFLAGS ?= $(or $(CFLAGS),$(C_FLAGS_$(BUILD_TYPE)))

.PHONY: kernels
kernels: ## Compile the GPU kernels (GPU_TARGETS, BUILD_TYPE, ROCM_PATH, KERNEL_CXX)
	@go run ./internal/kernel/mkpacks -targets '$(GPU_TARGETS)' -build-type '$(BUILD_TYPE)' -flags '$(CXXFLAGS)' \
		-compiler '$(or $(KERNEL_CXX),$(HIPCC))' -rocm-path '$(if $(filter command line,$(origin ROCM_PATH)),$(ROCM_PATH))'
