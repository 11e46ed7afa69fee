package hip_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/gpu"
	"transferbench/internal/guard"
	"transferbench/internal/kernel"
	"transferbench/pkg/transfer"
)

const size = 64 << 10

// copyLaunch prepares a one-block copy by GPU 0, and returns where its stamp goes.
func (m machine) copyLaunch(to, from uintptr, xcc uint32) (launch *gpu.Launch, stamp uintptr) {
	part := kernel.Team{Size: 1, Waves: 4, Unroll: 4}.Part(0, []uintptr{from}, []uintptr{to}, 0, size)
	part.XCC = xcc
	args := &kernel.TransferArgs{
		Parts: m.upload(0, kernel.Bytes(&part)), Stamps: m.upload(0, kernel.Bytes(&kernel.Stamp{})), PartCount: 1, SubIterations: 1,
	}
	function, err := m.Device(0).Kernel(kernel.Variant{Unroll: 4, WordSize: 4, Bound: 256}.ID())
	require.NoError(m.t, err)
	return &gpu.Launch{Kernel: function, Copies: 1, Blocks: 1, Threads: 256, Args: kernel.Bytes(args)}, args.Stamps
}

func TestAKernelReachesAPeerOnlyOnceItIsEnabled(t *testing.T) {
	m := open(t, "FAKE_GPUS=8") // Peer access is for good, and no other test has GPU 7.
	data := noise(size)
	to := m.upload(7, make([]byte, size))
	launch, _ := m.copyLaunch(to, m.upload(0, data), kernel.AnyXCC)
	stream := m.stream(0)

	for range 2 {
		require.NoError(t, m.Device(0).EnablePeer(7))
	}
	require.NoError(t, stream.Launch(launch))
	require.NoError(t, stream.Wait(size))
	assert.Equal(t, data, m.download(7, to, size))

	launch, _ = m.copyLaunch(m.upload(6, data), to, kernel.AnyXCC)
	require.NoError(t, stream.Launch(launch))
	assert.ErrorContains(t, stream.Wait(size), "illegal memory access")
}

func TestATimedLaunchKeepsToItsXCCAndCUMask(t *testing.T) {
	m := open(t, "FAKE_FAIL=hipEventRecord")
	data := noise(size)
	to := m.upload(0, make([]byte, size))
	launch, stampAt := m.copyLaunch(to, m.upload(0, data), 5)
	launch.Copies, launch.MarkStart, launch.MarkStop = 8, true, true
	stream := m.stream(0, 0, 0xFF00)

	require.NoError(t, stream.Launch(launch), "the events are attached, not recorded")
	require.NoError(t, stream.Wait(size))
	assert.Equal(t, data, m.download(0, to, size))
	var stamp kernel.Stamp
	require.NoError(t, m.Device(0).Read(kernel.Bytes(&stamp), stampAt))
	assert.Equal(t, [2]uint32{5, 5}, [2]uint32{stamp.XCC, stamp.CU})
	elapsed, err := stream.Elapsed()
	require.NoError(t, err)
	assert.Greater(t, elapsed, time.Duration(stamp.Stop-stamp.Start)*10)
}

func (m machine) timeCopy(index int, to, from uintptr) time.Duration {
	stream := m.stream(index)
	for _, err := range []error{stream.MarkStart(), stream.Copy(to, from, size), stream.MarkStop(), stream.Wait(size)} {
		require.NoError(m.t, err)
	}
	elapsed, err := stream.Elapsed()
	require.NoError(m.t, err)
	return elapsed
}

func TestCopyIsTimedByItsEvents(t *testing.T) {
	m := open(t, "FAKE_SLOW_GPU=1")
	data := noise(size)
	from, to := m.upload(0, data), m.upload(1, make([]byte, size))
	slow := m.timeCopy(0, to, from)
	assert.Equal(t, data, m.download(1, to, size))
	assert.Greater(t, slow, 2*m.timeCopy(0, m.upload(0, data), from))
}

func TestCopyIsRefusedWhereItMightNotUseAnEngine(t *testing.T) {
	m := open(t, "FAKE_HIP_VERSION=60000000")
	assert.ErrorContains(t, m.stream(0).Copy(m.upload(0, noise(size)), m.upload(0, noise(size)), size), "USE_HSA_DMA=1")
}

func TestCopyBatch(t *testing.T) {
	m := open(t)
	data := noise(size)
	from, to, stream := m.upload(0, data), m.upload(1, make([]byte, size)), m.stream(0)
	require.NoError(t, stream.CopyBatch(&gpu.Batch{
		Destinations: []uintptr{to, to + 256}, Sources: []uintptr{from, from + 256}, Bytes: []int64{256, size - 256},
	}))
	require.NoError(t, stream.Wait(size))
	assert.Equal(t, data, m.download(1, to, size))
}

func (m machine) copier(destinations []uintptr, source uintptr, engine int) gpu.Copier {
	copier, err := m.Device(0).NewCopier(destinations, source, engine)
	require.NoError(m.t, err)
	m.t.Cleanup(func() { assert.NoError(m.t, copier.Close()) })
	return copier
}

func TestCopierWritesEveryDestination(t *testing.T) {
	m := open(t)
	data := noise(size)
	for _, engine := range []int{gpu.AnyEngine, 1} {
		destinations := []uintptr{m.upload(0, make([]byte, size)), m.upload(1, make([]byte, size)), m.keep(m.AllocHost(transfer.HostPinned, 0, size))}
		require.NoError(t, m.copier(destinations, m.upload(0, data), engine).Copy(size))
		for _, to := range destinations {
			assert.Equal(t, data, m.download(0, to, size))
		}
	}
}

func TestCopierRefusals(t *testing.T) {
	m := open(t)
	onGPU, pinned := m.upload(0, noise(size)), m.keep(m.AllocHost(transfer.HostPinned, 0, size))
	_, err := m.Device(0).NewCopier([]uintptr{m.upload(1, noise(size)), pinned}, onGPU, 9)
	require.EqualError(t, err, "destination 1: DMA engine 9 cannot reach it from the source; engines [0 1] can")
	_, err = m.Device(0).NewCopier([]uintptr{onGPU}, 4096, gpu.AnyEngine)
	require.EqualError(t, err, "source: HSA can copy only GPU memory and pinned host memory")
}

func TestCopierFinishesWhatItStartedBeforeItFails(t *testing.T) {
	m := open(t, "FAKE_FAIL=hsa_amd_memory_async_copy:2")
	data := noise(size)
	destinations := []uintptr{m.upload(0, make([]byte, size)), m.upload(0, make([]byte, size))}
	require.ErrorContains(t, m.copier(destinations, m.upload(0, data), gpu.AnyEngine).Copy(size), "failure injected")
	assert.Equal(t, data, m.download(0, destinations[0], size))
}

func TestCopierReportsAFailedCopy(t *testing.T) {
	m := open(t, "FAKE_FAIL=hsa_signal_wait_scacquire")
	copier := m.copier([]uintptr{m.upload(0, noise(size))}, m.upload(0, noise(size)), gpu.AnyEngine)
	assert.ErrorContains(t, copier.Copy(size), "the DMA engine reported a failed copy")
}

func TestAStuckSignalIsAbandoned(t *testing.T) {
	watch := guard.New(time.Second, nil)
	m, err := tryOpen(guard.With(t.Context(), watch), t, "FAKE_HANG=hsa_signal_wait_scacquire")
	require.NoError(t, err)
	copier := m.copier([]uintptr{m.upload(0, noise(4))}, m.upload(0, noise(4)), gpu.AnyEngine)
	err = watch.Run(t.Context(), func() error { return copier.Copy(4) })
	require.ErrorIs(t, err, guard.ErrAbandoned)
	assert.ErrorContains(t, err, "hsa_signal_wait_scacquire")
}

func TestTimedCallsDoNotAllocate(t *testing.T) {
	m := open(t)
	from, to, stream := m.upload(0, noise(size)), m.upload(0, noise(size)), m.stream(0)
	launch, _ := m.copyLaunch(to, from, kernel.AnyXCC)
	launch.MarkStart, launch.MarkStop = true, true
	batch := &gpu.Batch{Destinations: []uintptr{to}, Sources: []uintptr{from}, Bytes: []int64{size}}
	copier := m.copier([]uintptr{to}, from, 0)
	var results [5]error
	assert.Zero(t, testing.AllocsPerRun(5, func() {
		results = [5]error{stream.Launch(launch), stream.Copy(to, from, size), stream.CopyBatch(batch), stream.Wait(size), copier.Copy(size)}
	}))
	assert.Zero(t, results)
}
