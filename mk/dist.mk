# Release packages. docs/install.md says what they need.
VERSION ?= $(shell sed -n 's/^var version = "\(.*\)"/\1/p' cmd/transferbench/main.go)
DIST_ARCHS ?= amd64 arm64
NFPM ?= go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
# The oldest glibc that cluster nodes still run.
GLIBC := 2.28

MACHINE_amd64 := x86_64
MACHINE_arm64 := aarch64
cross = GOOS=linux GOARCH=$(1) CGO_ENABLED=1 CC=$(MACHINE_$(1))-linux-gnu-gcc
# An old loader finds the functions of glibc.h only if the libraries that had them then come before libc.
# The checksum is there because Go's build cache does not look into the header.
OLD_GLIBC = CGO_CFLAGS='-O2 -include "$(CURDIR)/packaging/glibc.h" -DGLIBC_H=$(firstword $(shell cksum packaging/glibc.h))' \
	CGO_LDFLAGS='-Wl,--wrap=__libc_start_main,--no-as-needed -l:libdl.so.2 -l:libpthread.so.0 -l:libresolv.so.2'

RELEASE = transferbench-$(VERSION)-linux-$*
STAGE = build/dist/$(RELEASE)
# The tests that are left out start themselves again or load this machine's libraries, which qemu-user cannot follow.
ARM64_PACKAGES = $(filter-out %/collective %/coordinator %/launch,$(shell go list ./pkg/... ./internal/...))

.PHONY: dist test-dist test-arm64

dist: $(DIST_ARCHS:%=dist-%) ## Build a tarball, a deb and an rpm for each of DIST_ARCHS into dist/
	cd dist && sha256sum transferbench* >SHA256SUMS

compiler-%:
	@command -v $(MACHINE_$*)-linux-gnu-gcc >/dev/null || scripts/install-packages gcc-$(subst _,-,$(MACHINE_$*))-linux-gnu libc6-dev-$*-cross

dist-%: build compiler-%
	rm -rf $(STAGE)
	$(call cross,$*) $(OLD_GLIBC) go build $(GO_BUILD_FLAGS) -ldflags='-s -w -X main.version=$(VERSION)' -o $(STAGE)/bin/transferbench ./cmd/transferbench
	packaging/check-glibc $(GLIBC) $(STAGE)/bin/transferbench
	packaging/stage $(STAGE)
	mkdir -p dist
	tar -C build/dist --owner=0 --group=0 --sort=name -czf dist/$(RELEASE).tar.gz $(RELEASE)
	cd $(STAGE) && for format in deb rpm; do \
		VERSION=$(VERSION) ARCH=$* GLIBC=$(GLIBC) $(NFPM) package --config '$(CURDIR)/packaging/nfpm.yaml' --packager $$format --target '$(CURDIR)/dist/' || exit; \
	done

test-dist: dist ## Install each package into a scratch root and run it there as an ordinary user, on the oldest glibc
	scripts/install-packages rpm qemu-user
	packaging/test-install $(VERSION) $(GLIBC) $(DIST_ARCHS)

test-arm64: compiler-arm64 ## Run the unit tests for arm64 under qemu-user
	scripts/install-packages qemu-user
	$(call cross,arm64) go test -short -exec 'qemu-aarch64 -L /usr/aarch64-linux-gnu' $(ARM64_PACKAGES)
