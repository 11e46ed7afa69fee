package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"transferbench/internal/guard"
	"transferbench/internal/sysfs"
)

const (
	// maskBits is the size of a unix.CPUSet, which the policy calls borrow as their mask of nodes.
	maskBits = unsafe.Sizeof(unix.CPUSet{}) * 8
	// sampledPages is how many pages of a buffer Placement asks about.
	sampledPages = 512
)

// prefer is a preference and not a binding, because a full node must give an error, not wake the OOM killer.
func prefer(data []byte, nodeID int) {
	var nodes unix.CPUSet
	nodes.Set(nodeID)
	_, _, _ = unix.Syscall6(unix.SYS_MBIND, AddressOf(data), uintptr(len(data)), unix.MPOL_PREFERRED, uintptr(unsafe.Pointer(&nodes)), maskBits, 0)
}

// WithPolicy calls f on a thread that prefers the NUMA node with that ID, for libraries that map memory themselves.
// Where policies are refused f runs without one, and Placement tells where its pages went.
func WithPolicy(nodeID int, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var (
		oldMode            int32
		oldNodes, newNodes unix.CPUSet
	)
	newNodes.Set(nodeID)
	_, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&oldMode)), uintptr(unsafe.Pointer(&oldNodes)), maskBits, 0, 0, 0)
	if errno != 0 || unix.SetMemPolicy(unix.MPOL_PREFERRED, &newNodes) != nil {
		return f()
	}
	return errors.Join(f(), os.NewSyscallError("set_mempolicy", unix.SetMemPolicy(int(oldMode), &oldNodes)))
}

// Touch faults in the pages of fresh memory, in parallel. It overwrites a byte of each.
// It works from the CPUs of the NUMA node with that ID, which places the pages even where policies are refused.
func Touch(ctx context.Context, nodeID int, address uintptr, bytes int64) {
	data := View(address, bytes)
	cpus := sysfs.List(sysfs.At(os.DirFS("/"), "sys/devices/system/node", "node"+strconv.Itoa(nodeID)).Text("cpulist"))
	parts := divide(len(data), max(len(cpus), runtime.NumCPU()))
	var threads sync.WaitGroup
	for _, part := range parts {
		threads.Go(func() {
			runtime.LockOSThread() // Never unlocked: a bound thread ends with its goroutine.
			_ = bind(cpus)         // The cpuset may allow a node's memory without its CPUs.
			for i := part.start; i < part.end && ctx.Err() == nil; i += os.Getpagesize() {
				data[i] = 0
			}
		})
	}
	threads.Wait()
}

// Placement checks that a sample of the pages of written memory is on the NUMA node with that ID.
// A misplaced page is an error. If the kernel will not tell, the doubt says why.
func Placement(ctx context.Context, address uintptr, bytes int64, nodeID int) (doubt string, err error) {
	pages := samplePages(address, bytes)
	nodes := make([]int32, len(pages))
	err = guard.From(ctx).Call("move_pages", func() error {
		_, _, errno := unix.Syscall6(unix.SYS_MOVE_PAGES, 0, uintptr(len(pages)), uintptr(unsafe.Pointer(&pages[0])), 0, uintptr(unsafe.Pointer(&nodes[0])), 0)
		if errno != 0 {
			return errno
		}
		return nil
	})
	switch {
	case errors.Is(err, os.ErrPermission), errors.Is(err, errors.ErrUnsupported):
		return fmt.Sprintf("the NUMA placement of host memory is unverified (%v)", err), nil
	case err != nil:
		return "", err
	}
	return judgePlacement(nodes, nodeID)
}

func samplePages(address uintptr, bytes int64) []uintptr {
	pageBytes := uintptr(os.Getpagesize())
	first, last := address/pageBytes, (address+uintptr(bytes)-1)/pageBytes
	pages := make([]uintptr, min(last-first+1, sampledPages))
	for i := range pages {
		pages[i] = (first + (last-first)*uintptr(i)/uintptr(max(len(pages)-1, 1))) * pageBytes
	}
	return pages
}

// judgePlacement takes the node of each page, or a negative errno for one that the kernel cannot find.
func judgePlacement(nodes []int32, nodeID int) (doubt string, err error) {
	misplaced := 0
	for _, node := range nodes {
		switch {
		case node < 0:
			doubt = fmt.Sprintf("the NUMA placement of host memory is unverified (move_pages cannot find a page: %v)", unix.Errno(-node))
		case int(node) != nodeID:
			misplaced++
		}
	}
	if misplaced > 0 {
		return "", fmt.Errorf("%d of %d sampled pages are not on NUMA node %d; it may be full, or a NUMA balancer may be moving them",
			misplaced, len(nodes), nodeID)
	}
	return doubt, nil
}
