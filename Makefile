# `make run` and `make test` need only Go and a C compiler; the rest is in mk/.
.DEFAULT_GOAL := build
include $(sort $(wildcard mk/*.mk))
