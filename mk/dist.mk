# Release packages. docs/install.md says what they need.
VERSION ?= $(shell sed -n 's/^var version = "\(.*\)"/\1/p' cmd/transferbench/main.go)
DIST_ARCHS ?= amd64 arm64
NFPM ?= go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
# The binaries are linked against this glibc, the oldest that cluster nodes still run.
GLIBC := 2.28
SYSROOTS ?= $(CURDIR)/build/sysroots

MACHINE_amd64 := x86_64
MACHINE_arm64 := aarch64
sysroot = $(SYSROOTS)/$(MACHINE_$(1))-conda-linux-gnu/sysroot
cross_go = GOOS=linux GOARCH=$(1) CGO_ENABLED=1 CC=$(MACHINE_$(1))-linux-gnu-gcc \
	CGO_CFLAGS='-O2 --sysroot=$(sysroot) -isystem $(sysroot)/usr/include' \
	CGO_LDFLAGS='--sysroot=$(sysroot) -B$(sysroot)/usr/lib64 -L$(sysroot)/usr/lib64 -L$(sysroot)/lib64' go

RELEASE = transferbench-$(VERSION)-linux-$*
STAGE = build/dist/$(RELEASE)
# These start no other program of the architecture under test, which qemu-user could not follow.
ARM64_PACKAGES := ./pkg/settings ./pkg/topology ./pkg/transfer ./internal/host ./internal/pattern ./internal/session

.PHONY: dist test-dist test-arm64

dist: $(DIST_ARCHS:%=dist-%) ## Build a tarball, a deb and an rpm for each of DIST_ARCHS into dist/
	cd dist && sha256sum transferbench* >SHA256SUMS

dist-%: build | $(SYSROOTS)
	rm -rf $(STAGE)
	$(call cross_go,$*) build $(GO_BUILD_FLAGS) -ldflags='-s -w -X main.version=$(VERSION)' -o $(STAGE)/bin/transferbench ./cmd/transferbench
	packaging/stage $(STAGE)
	mkdir -p dist
	tar -C build/dist --owner=0 --group=0 --sort=name -czf dist/$(RELEASE).tar.gz $(RELEASE)
	cd $(STAGE) && for format in deb rpm; do \
		VERSION=$(VERSION) ARCH=$* GLIBC=$(GLIBC) $(NFPM) package --config $(CURDIR)/packaging/nfpm.yaml --packager $$format --target $(CURDIR)/dist/ || exit; \
	done

$(SYSROOTS):
	@command -v micromamba >/dev/null || { echo "make dist needs micromamba to fetch glibc $(GLIBC); see docs/install.md" >&2; exit 1; }
	micromamba create --quiet --yes --prefix $@ --channel conda-forge sysroot_linux-64=$(GLIBC) sysroot_linux-aarch64=$(GLIBC)

test-dist: dist ## Install each package into a scratch root and run it there as an ordinary user (needs root, rpm, qemu-user)
	packaging/test-install $(VERSION) $(SYSROOTS) $(DIST_ARCHS)

test-arm64: | $(SYSROOTS) ## Run the tests of the portable code for arm64 under qemu-user
	$(call cross_go,arm64) test -short -exec 'qemu-aarch64 -L $(call sysroot,arm64)' $(ARM64_PACKAGES)
