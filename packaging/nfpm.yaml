# The deb and the rpm. nfpm runs in a prefix that packaging/stage has filled.
name: transferbench
version: ${VERSION}
arch: ${ARCH}
section: utils
maintainer: transferbench maintainers
description: |-
  Benchmark of simultaneous transfers between CPUs, GPUs and NICs
  It runs on one host or across a cluster, and reads TransferBench's files and variables.
  ROCm, CUDA, libibverbs and MPI are loaded when a run needs them; none is required.
contents:
  - {src: ., dst: /usr, type: tree}
overrides:
  deb:
    depends: ["libc6 (>= ${GLIBC})"]
  rpm:
    depends: ["glibc >= ${GLIBC}"]
