package coordinator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/executor"
	"transferbench/internal/host"
	"transferbench/internal/pattern"
	"transferbench/internal/testenv"
	"transferbench/pkg/transfer"
)

// The tests named TestDevice run on the fake ROCm, and under `make test-gpu` on the real GPU.

// bothChecks runs a test with the kernel checking it, and again with the host, which shares no code with the kernels.
func bothChecks(t *testing.T, ctx context.Context, r *Runner, test Test, what string) {
	t.Helper()
	for _, onDevice := range []bool{true, false} {
		test.Options.Data.ValidateOnDevice = onDevice
		result, err := r.Run(ctx, test)
		if assert.NoError(t, err, what) {
			for _, measured := range result.Transfers {
				assert.Positive(t, measured.MeanNs, what)
			}
		}
	}
}

func TestDeviceRunsEveryExecutorOnOddSizes(t *testing.T) {
	require.NoError(t, onRanks(t, 1, withGPU(t), func(ctx context.Context, r *Runner) error {
		lines := []string{
			"1 3 (G0 G0 G0)", "1 7 (G0C0G0 G0 G0C0)", "2 2 (N G0 G0) (C0 G0 N)", "1 2 (M0 G0 P0)", "1 2 (C0 C0 M0)",
			"1 2 (G0G0G0G0G0G0G0G0 G0 G0G0G0G0G0G0G0G0)", "3 1 (C0 D0 G0) (G0 D0 C0G0) (H0 D0 G0)",
		}
		can := r.local().GPUs[0].Can
		if can.BatchedDMA {
			lines = append(lines, "1 5 (G0 B0 G0C0)")
		}
		if can.BulkCopy {
			lines = append(lines, "2 3 (G0 T0 G0) (C0 T0 G0)")
		}
		for _, line := range lines {
			for _, bytes := range []int64{4, 132, 100_004, 700_012} {
				test := testOf(r, line, bytes)
				test.Options.Data.ByteOffset = bytes % 16
				bothChecks(t, ctx, r, test, fmt.Sprint(line, " ", bytes))
			}
		}
		return nil
	}))
}

func TestDeviceObeysEveryKernelOption(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...int) int { return values[random.IntN(len(values))] }
	require.NoError(t, onRanks(t, 1, withGPU(t), func(ctx context.Context, r *Runner) error {
		for range 40 {
			line := []string{"2 5 (G0 G0 G0) (C0 G0 G0)", "3 3 (G0G0 G0 G0) (N G0 G0G0) (G0 G0 N)"}[pick(0, 1)]
			test := testOf(r, line, 4*int64(1+random.IntN(200_000)))
			o := &test.Options
			o.SubIterations, o.SingleStream, o.UseEvents = pick(1, 3), pick(0, 1) == 1, pick(0, 1) == 1
			o.Data.ByteOffset, o.Data.BlockBytes = int64(pick(0, 4, 8, 260)), int64(pick(4, 100, 256))
			o.GFX = transfer.GFXOptions{
				BlockOrder: transfer.BlockOrder(pick(0, 1, 2)), BlockSize: pick(64, 256, 320, 1024), Kernel: transfer.KernelChoice(pick(-1, 0, 1)),
				WaveSubExecutors: pick(0, 1) == 1, SingleTeam: pick(0, 1) == 1, Temporal: pick(0, 1, 2, 3),
				Unroll: pick(1, 3, 6, 8, 32), WaveOrder: pick(0, 1, 2, 3, 4, 5, 6), WordSize: pick(1, 2, 4),
			}
			bothChecks(t, ctx, r, test, fmt.Sprintf("%s %d %+v", line, test.Transfers[0].Bytes, *o))
		}
		return nil
	}))
}

func TestDeviceFillsTheWholeGPU(t *testing.T) {
	bytes := int64(1<<20 + 20)
	if testenv.RealGPU() {
		bytes += 100 << 20 // enough for blocks to draw tickets
	}
	require.NoError(t, onRanks(t, 1, withGPU(t), func(ctx context.Context, r *Runner) error {
		gpu := &r.local().GPUs[0]
		routes := []string{"G0 G0 G0", "G0G0 G0 G0G0", "N G0 G0"}
		if gpu.Can.BulkCopy {
			routes = append(routes, "G0 T0 G0")
		}
		for _, route := range routes {
			test := testOf(r, fmt.Sprintf("2 %d (%s) (%[2]s)", gpu.CUs/2, route), bytes)
			test.Options.Data.ByteOffset, test.Options.Data.Validate, test.Options.SubIterations = 4, 1, 2
			bothChecks(t, ctx, r, test, route)
		}
		return nil
	}))
}

func TestDeviceAgreesWithTheHostOnEveryPattern(t *testing.T) {
	require.NoError(t, onRanks(t, 1, withGPU(t), func(ctx context.Context, r *Runner) error {
		for name, data := range map[string]transfer.DataOptions{
			"three bytes":    {FillPattern: []byte{0xA1, 0xB2, 0xC3}},
			"negative zero":  {FillPattern: []byte{0, 0, 0, 0x80}},
			"signalling NaN": {FillPattern: []byte{1, 0, 0x80, 0x7F}},
			"compressible":   {FillCompress: []int{10, 20, 30, 15, 25}},
		} {
			test := testOf(r, "4 2 (G0 G0 C0) (C0 G0 G0) (G0C0G0 G0 C0G0) (C0C0 C0 C0)", 50_004)
			test.Options.Data.FillPattern, test.Options.Data.FillCompress = data.FillPattern, data.FillCompress
			test.Options.Data.ValidateSource = true
			bothChecks(t, ctx, r, test, name)
		}
		return nil
	}))
}

func TestDeviceLendsMemoryToAnotherRank(t *testing.T) {
	result, err := runLine(t, 2, withGPU(t), "3 4 (R0G0 R0G0 R1G0) (R0G0 R1G0 R1G0) (R1G0 R1D0 R0G0)", 1<<20+4, func(test *Test) {
		test.Options.Data.ByteOffset = 4
	})
	require.NoError(t, err)
	for _, measured := range result.Transfers {
		assert.Equal(t, transfer.CheckedOnDevice, measured.Validation)
	}
}

func TestDeviceCUSetsReachEveryRankWhole(t *testing.T) {
	result, err := runLine(t, 2, withGPU(t), "-2 (R0G0 R0G0 R0G0 24 1M) (R0C0 R0C0 R0C0 1 4K)", 0, func(test *Test) { test.Options.RecordCUs = true })
	require.NoError(t, err)
	require.Len(t, result.Transfers[0].CUs, 2)
	for _, cus := range result.Transfers[0].CUs {
		assert.Greater(t, len(cus), 8)
	}
	assert.Empty(t, result.Transfers[1].CUs)
}

// sabotaged is an executor whose timed iterations do something else.
type sabotaged struct {
	executor.Executor
	warmups int
	instead func(ctx context.Context, real host.Task) error
}

func (s *sabotaged) Tasks() []host.Task {
	real := s.Executor.Tasks()[0]
	return []host.Task{{Node: real.Node, Run: func(ctx context.Context) error {
		if s.warmups--; s.warmups >= 0 {
			return real.Run(ctx)
		}
		return s.instead(ctx, real)
	}}}
}

func (s *sabotaged) Collect(*executor.Sample) error { return nil }

func TestDevicePlantedFaultsAreCaught(t *testing.T) {
	const bytes, wrongByte = 1 << 20, 700_001
	faults := map[string]struct {
		offset int
		damage func(destination []byte)
	}{
		"dropped":  {0, nil},
		"shifted":  {0, func(data []byte) { copy(data, data[383*4:]) }},
		"one byte": {wrongByte &^ 3, func(data []byte) { data[wrongByte] ^= 0x10 }},
	}
	require.NoError(t, onRanks(t, 1, withGPU(t), func(ctx context.Context, r *Runner) error {
		for _, line := range []string{"1 1 (C0 C0 C0)", "1 4 (G0 G0 G0)", "1 1 (C0 D0 G0)"} {
			for name, fault := range faults {
				for _, onDevice := range []bool{true, false} {
					a := &attempt{Runner: r, Test: testOf(r, line, bytes)}
					a.Options.Data.ValidateOnDevice = onDevice
					for _, phase := range []func(context.Context) error{a.check, a.allocate, a.prepare} {
						require.NoError(t, phase(ctx))
					}
					e := a.executors[0]
					e.Executor = &sabotaged{e.Executor, a.Options.Warmups, func(ctx context.Context, real host.Task) error {
						if fault.damage == nil {
							return nil
						}
						if err := real.Run(ctx); err != nil {
							return err
						}
						return edit(r, a.buffers[1], fault.damage)
					}}
					require.NoError(t, a.iterate(ctx))
					err := a.validateLast(ctx)
					require.NoError(t, a.release(ctx, false))

					var wrong *pattern.Mismatch
					require.ErrorAs(t, err, &wrong, "%s, %s", line, name)
					assert.EqualValues(t, fault.offset, wrong.Offset, "%s, %s", line, name)
					assert.ErrorContains(t, err, "transfer 0 (")
					assert.ErrorContains(t, err, "destination 0 (")
					assert.ErrorContains(t, err, fmt.Sprintf("byte offset %d: got 0x%08x", fault.offset, wrong.Got))
					assert.Equal(t, name == "dropped", strings.Contains(err.Error(), "never written"))
					if name == "one byte" {
						assert.EqualValues(t, 0x1000, wrong.Got^wrong.Want)
					}
				}
			}
		}
		return nil
	}))
}

// edit changes a buffer behind the coordinator's back.
func edit(r *Runner, b *buffer, change func([]byte)) error {
	if !b.place.Kind.OnGPU() {
		change(host.View(b.Address, b.request.Bytes))
		return nil
	}
	device, data := r.runtime.Device(b.place.Index), make([]byte, b.request.Bytes)
	if err := device.Read(data, b.Address); err != nil {
		return err
	}
	change(data)
	return device.Write(b.Address, data)
}
