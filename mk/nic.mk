.PHONY: bench-nic
bench-nic: build ## TCP beside iperf3, and RDMA beside perftest: on NICS="mlx5_0 mlx5_1", or else emulated
	scripts/bench-nic tcp
	$(if $(NICS),scripts/bench-nic rdma $(NICS),scripts/rdma-vm scripts/bench-nic rdma rxe0 rxe1)
