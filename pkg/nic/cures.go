package nic

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"

	"transferbench/pkg/nic/internal/verbs"
)

// A cure is what most likely puts an RDMA failure right. This one is for a failure without a usual cause.
const driverCure = "see dmesg for the driver's reason"

func openCure(err error) string {
	switch {
	case errors.Is(err, syscall.ENODEV):
		return "libibverbs has no provider for this NIC: install ibverbs-providers, or the vendor's"
	case errors.Is(err, fs.ErrPermission):
		return "check the permissions of /dev/infiniband"
	}
	return lockedMemoryCure(err)
}

func queueCure(err error) string {
	if errors.Is(err, errors.ErrUnsupported) {
		return "the NIC has no reliable connections; TB_NIC_TRANSPORT=tcp may reach it"
	}
	return lockedMemoryCure(err)
}

// lockedMemoryCure blames the limit on pinned memory, if there is one and the error fits.
func lockedMemoryCure(err error) string {
	var limit unix.Rlimit
	fits := errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EPERM)
	if !fits || unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return driverCure
	}
	return fmt.Sprintf("raise the locked-memory limit (ulimit -l is %d KiB)", limit.Cur>>10)
}

func gpuMemoryCure(err error) string {
	return "load a peer-memory module (nvidia-peermem, or AMD's amdgpu-dkms), or use a kernel and GPU driver with DMA-BUF; " +
		"failing that, " + lockedMemoryCure(err)
}

func pathCure(isEthernet bool) string {
	if isEthernet {
		return "check that the two GIDs are of one family and can reach each other (IB_GID_INDEX)"
	}
	return "check that both ports are on one fabric, and NIC_SERVICE_LEVEL"
}

func lostPeerCure(isEthernet bool) string {
	return "the other NIC does not answer: check its link, then " + pathCure(isEthernet)
}

func completionCure(status verbs.Status, isEthernet bool) string {
	switch status {
	case verbs.RetryExceeded:
		return lostPeerCure(isEthernet)
	case verbs.LocalOperationError:
		return "check that this NIC's link is up"
	case verbs.LocalProtection, verbs.RemoteAccessError:
		return "a NIC could not reach its buffer: check the IOMMU and PCIe ACS settings"
	}
	return driverCure
}
