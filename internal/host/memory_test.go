package host

import (
	"context"
	"errors"
	"os"
	"runtime"
	"testing"
	"testing/fstest"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"transferbench/internal/guard"
)

func residentPages(t *testing.T, data []byte) (resident, total int) {
	states := make([]byte, (len(data)+os.Getpagesize()-1)/os.Getpagesize())
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, AddressOf(data), uintptr(len(data)), uintptr(unsafe.Pointer(&states[0])))
	require.Zero(t, errno)
	for _, state := range states {
		resident += int(state & 1)
	}
	return resident, len(states)
}

func refusing(ctx context.Context, call string, err error) context.Context {
	return guard.With(ctx, guard.New(0, func(name string) error {
		if name == call {
			return err
		}
		return nil
	}))
}

func TestLargeMemoryStartsOnAHugePageAndIsTouchedOnRequest(t *testing.T) {
	const bytes = 3*hugePageBytes + 4
	memory := allocate(t, bytes)
	assert.Len(t, memory.Bytes(), bytes)
	assert.Zero(t, memory.Address()%hugePageBytes)
	resident, _ := residentPages(t, memory.Bytes())
	assert.Zero(t, resident)

	Touch(t.Context(), 0, memory.Address(), bytes)

	resident, total := residentPages(t, memory.Bytes())
	assert.Equal(t, total, resident)
}

func TestImpossibleAllocationNamesItsSize(t *testing.T) {
	_, err := Alloc(t.Context(), 0, 1<<60)
	require.ErrorIs(t, err, unix.ENOMEM)
	assert.ErrorContains(t, err, "allocate 1152921504606846976 bytes on NUMA node 0: mmap")
}

func TestPlacement(t *testing.T) {
	const bytes = 5 << 20
	memory := allocate(t, bytes)
	Touch(t.Context(), 0, memory.Address(), bytes)

	doubt, err := Placement(refusing(t.Context(), "move_pages", unix.EPERM), memory.Address(), bytes, 0)
	require.NoError(t, err)
	assert.Contains(t, doubt, "unverified (move_pages: operation not permitted)")

	doubt, err = Placement(t.Context(), memory.Address(), bytes, 0)
	require.NoError(t, err)
	if doubt != "" {
		t.Skip(doubt)
	}
	_, err = Placement(t.Context(), memory.Address(), bytes, 1)
	require.ErrorContains(t, err, "512 of 512 sampled pages are not on NUMA node 1")

	doubt, err = Placement(t.Context(), allocate(t, 4).Address(), 4, 0)
	require.NoError(t, err)
	assert.Contains(t, doubt, "cannot find a page", "memory that was never written is nowhere")
}

func TestSampleReachesBothEnds(t *testing.T) {
	page := uintptr(os.Getpagesize())
	assert.Equal(t, []uintptr{page, 2 * page}, samplePages(2*page-4, 8))
	pages := samplePages(page, 1<<40)
	assert.Equal(t, []uintptr{page, 1 << 40}, []uintptr{pages[0], pages[len(pages)-1]})
}

func TestWithPolicyRestoresTheThread(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	policy := func() (mode int32) {
		if _, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&mode)), 0, 0, 0, 0, 0); errno != 0 {
			t.Skip("memory policies are refused here: ", errno)
		}
		return mode
	}
	before, failure := policy(), errors.New("no memory")

	err := WithPolicy(0, func() error {
		assert.EqualValues(t, unix.MPOL_PREFERRED, policy())
		return failure
	})

	require.ErrorIs(t, err, failure)
	assert.Equal(t, before, policy())
}

func TestAvailable(t *testing.T) {
	for name, test := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no cgroups": {nil, 1 << 20},
		"no limit": {map[string]string{
			"proc/self/cgroup": "0::/job\n", "sys/fs/cgroup/job/memory.max": "max\n",
		}, 1 << 20},
		"an ancestor's limit, less what is not page cache": {map[string]string{
			"proc/self/cgroup":                  "0::/job/step\n",
			"sys/fs/cgroup/job/step/memory.max": "900000\n",
			"sys/fs/cgroup/job/memory.max":      "5000\n",
			"sys/fs/cgroup/job/memory.current":  "4000\n",
			"sys/fs/cgroup/job/memory.stat":     "anon 3680\ninactive_file 300\nactive_file 20\n",
		}, 1320},
		"version 1 in a container": {map[string]string{
			"proc/self/cgroup":                           "5:cpu,cpuacct:/\n4:memory:/docker/abc\n0::/\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "4000\n",
			"sys/fs/cgroup/memory/memory.stat":           "inactive_file 1\ntotal_inactive_file 300\n",
		}, 1300},
		"over the limit": {map[string]string{
			"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "10\n", "sys/fs/cgroup/memory.current": "20\n",
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 4096 kB\nMemAvailable:   1024 kB\n")}}
			for path, text := range test.files {
				root[path] = &fstest.MapFile{Data: []byte(text)}
			}
			got, err := Available(root)
			require.NoError(t, err)
			assert.Equal(t, test.want, got)
		})
	}
	_, err := Available(fstest.MapFS{})
	assert.ErrorContains(t, err, "MemAvailable")
}
