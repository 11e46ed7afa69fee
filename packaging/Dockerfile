# From the top of the source tree:   docker build -f packaging/Dockerfile -t transferbench .
# NVIDIA's container runtime brings its own driver. AMD GPUs need an image with ROCm:
#   --build-arg BASE=rocm/dev-ubuntu-24.04
ARG BASE=debian:bookworm-slim

FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && install -D bin/transferbench /stage/bin/transferbench && packaging/stage /stage

FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends libibverbs1 ibverbs-providers \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /stage/ /usr/
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65534
ENTRYPOINT ["transferbench"]
