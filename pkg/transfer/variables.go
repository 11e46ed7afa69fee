package transfer

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"transferbench/pkg/settings"
)

// MaxBytes is the largest transfer, far beyond any machine's memory and far from overflowing a sum.
const MaxBytes = 1 << 42

// Validate holds every option to its range. What depends on the hardware is left to Check.
func (o *Options) Validate() error { return settings.Check(o.Variables()...) }

// Variables declares the variable behind each option. Reading them sets the options.
func (o *Options) Variables() []settings.Var {
	return slices.Concat(o.RunVariables(), o.Data.Variables(), o.GFX.Variables(), o.TDM.Variables(),
		o.NIC.Variables(), o.PingPong.Variables())
}

// Changes lists, as NAME=value, the variables in which the options depart from others.
func (o *Options) Changes(from *Options) (changes []string) {
	if reflect.DeepEqual(o, from) { // as in nearly every test
		return nil
	}
	before := from.Variables()
	for i, v := range o.Variables() {
		if v.Value() != before[i].Value() {
			changes = append(changes, v.Name+"="+v.Value())
		}
	}
	return changes
}

// RunVariables declares the variables of iterations and timing.
func (o *Options) RunVariables() []settings.Var {
	return []settings.Var{
		settings.Int("NUM_ITERATIONS", &o.Iterations, settings.Between(-math.MaxInt32, math.MaxInt32),
			"Timed iterations per test. -n iterates for n seconds, and 0 until interrupted.").
			EchoFunc(func() string {
				return bySign(o.Iterations, fmt.Sprintf("Running %d second(s) per test", -o.Iterations),
					"Running until interrupted", "Running %v timed iteration(s)")
			}),
		settings.Int("NUM_SUBITERATIONS", &o.SubIterations, settings.Between(0, math.MaxInt32),
			"Repeats of each transfer within an iteration; times are divided by it. 0 repeats until interrupted.").
			EchoEach("Repeating each transfer until interrupted", "Running %v sub-iteration(s) per iteration"),
		settings.Int("NUM_WARMUPS", &o.Warmups, settings.AtLeast(0), "Untimed iterations before the timed ones.").
			Echo("Running %v warm-up iteration(s) per test"),
		settings.Flag("SHOW_ITERATIONS", &o.RecordCUs,
			"Show each timed iteration, the compute units it ran on, and the standard deviation.").
			EchoEach("Hiding per-iteration timing", "Showing per-iteration timing"),
		settings.Flag("USE_HIP_EVENTS", &o.UseEvents, "Time GPU executors with device events instead of the host's clock.").
			EchoEach("Timing GPU executors with the host's clock", "Timing GPU executors with device events"),
		settings.Flag("USE_HSA_DMA", &o.DirectDMA, "Drive DMA engines through HSA instead of HIP streams. AMD only.").
			EchoEach("Running DMA copies on streams", "Running DMA copies through HSA"),
		settings.Flag("USE_SINGLE_STREAM", &o.SingleStream,
			"Run all transfers of a G or T executor in one launch, instead of a stream and a launch for each.").
			EchoEach("Using one stream per transfer", "Using one stream per GFX device"),
	}
}

// Variables declares the variables of the data and its validation.
func (o *DataOptions) Variables() []settings.Var {
	return []settings.Var{
		settings.Int("ALWAYS_VALIDATE", &o.Validate, settings.Any(),
			"0 checks destinations after the last iteration, 1 after every iteration, -1 never.").
			EchoFunc(func() string {
				return bySign(o.Validate, "Validation disabled", "Validation after all iterations", "Validation after each iteration")
			}),
		settings.Int("BLOCK_BYTES", &o.BlockBytes, settings.Between(4, 1<<30).MultipleOf(4),
			"Each sub-executor but the last gets a multiple of this many bytes.").
			Echo("Each sub-executor gets a multiple of %v bytes"),
		settings.Int("BYTE_OFFSET", &o.ByteOffset, settings.Between(0, 1<<30).MultipleOf(4),
			"Start the data this far into each buffer.").Echo("Using a byte offset of %v"),
		settings.Custom("FILL_COMPRESS", &o.FillCompress, percentagesSyntax(),
			"Fill sources with compressible data: the percentages of 64-byte lines that are random, "+
				"and that have the upper half of every 2, 4, 8 and 64 bytes zeroed. Overrides FILL_PATTERN."),
		settings.Custom("FILL_PATTERN", &o.FillPattern, hexSyntax(),
			"Fill sources by repeating this number, lowest byte first."),
		settings.Flag("VALIDATE_DIRECT", &o.ValidateDirect,
			"When the host checks GPU memory, read it in place instead of copying it first.").PerRank().
			EchoEach("Host checks read a copy of GPU memory", "Host checks read GPU memory in place"),
		settings.Flag("VALIDATE_ON_DEVICE", &o.ValidateOnDevice, "Check GPU memory with a kernel instead of on the host.").PerRank().
			EchoEach("Checking GPU memory on the host", "Checking GPU memory on the GPU"),
		settings.Flag("VALIDATE_SOURCE", &o.ValidateSource, "Also check sources, right after filling them.").PerRank().
			EchoEach("Not checking sources", "Checking sources after filling them"),
	}
}

// Variables declares the variables of the GPU kernel.
func (o *GFXOptions) Variables() []settings.Var {
	return []settings.Var{
		settings.Custom("CU_MASK", &o.CUMask, spansSyntax(),
			"The compute units of each XCC that kernels may use. AMD only.").PerRank().Default("all"),
		blockOrderVariable("GFX_BLOCK_ORDER", &o.BlockOrder),
		settings.Int("GFX_BLOCK_SIZE", &o.BlockSize, settings.Between(64, 1024).MultipleOf(64), "Threads per block.").
			Default("`256`; NVIDIA `1024` up to unroll 8").Echo("Using %v threads per block"),
		settings.Int("GFX_KERNEL", &o.Kernel, settings.Between(AutoKernel, CopyKernel),
			"0 is the general summing kernel, 1 the copy kernel, -1 the copy kernel wherever it applies.").
			Default("`0`; NVIDIA `-1`").
			EchoFunc(func() string {
				return bySign(int(o.Kernel), "Choosing the kernel by the transfers", "Using the general kernel", "Using the copy kernel")
			}),
		settings.Custom("GFX_SE_TYPE", &o.WaveSubExecutors, zeroOrOneSyntax(), "A sub-executor is 0 a thread block, 1 a wave.").
			EchoEach("A sub-executor is a thread block", "A sub-executor is a wave"),
		settings.Flag("GFX_SINGLE_TEAM", &o.SingleTeam,
			"Stripe all sub-executors over the whole buffer, instead of giving each a slice.").
			EchoEach("Each sub-executor has a slice of its own", "Sub-executors share the whole buffer"),
		settings.Int("GFX_TEMPORAL", &o.Temporal, settings.Between(0, 3), "Non-temporal access: 0 none, 1 loads, 2 stores, 3 both.").
			EchoEach("Using ordinary loads and stores", "Using non-temporal loads",
				"Using non-temporal stores", "Using non-temporal loads and stores"),
		settings.Int("GFX_UNROLL", &o.Unroll, settings.OneOf(1, 2, 3, 4, 5, 6, 7, 8, 16, 32), "Words that a thread loads before it stores.").
			Default("`4`; gfx906 and gfx90a `8`; gfx1250 `32`; NVIDIA `6`").Echo("Using an unroll factor of %v"),
		settings.Int("GFX_WAVE_ORDER", &o.WaveOrder, settings.Between(0, BalancedWaveOrder),
			"How unroll, wave and CU nest over the data, smallest stride first: UWC, UCW, WUC, WCU, CUW, CWU. "+
				"6 is WUC in which the blocks of a large transfer that has over a third of an NVIDIA GPU each draw their next tile from a counter.").
			Default("`0`; NVIDIA `6`").EchoEach("Unroll,Wavefront,CU", "Unroll,CU,Wavefront", "Wavefront,Unroll,CU",
			"Wavefront,CU,Unroll", "CU,Unroll,Wavefront", "CU,Wavefront,Unroll", "Wavefront,Unroll,CU (balanced)"),
		settings.Int("GFX_WORD_SIZE", &o.WordSize, settings.OneOf(1, 2, 4), "32-bit words per load or store.").
			Echo("Using %v word(s) per load or store"),
		settings.IntList("XCC_PREF_TABLE", &o.XCCTable, settings.AtLeast(0),
			"The XCC for each executing GPU (row) and destination GPU (column), row after row. AMD only.").PerRank().NoEcho(),
	}
}

// Variables declares the variables of the bulk-copy kernel.
func (o *TDMOptions) Variables() []settings.Var {
	return []settings.Var{
		blockOrderVariable("TDM_BLOCK_ORDER", &o.BlockOrder),
		settings.Int("TDM_BLOCK_SIZE", &o.BlockSize, settings.Between(32, 1024).MultipleOf(32), "Threads per block of a T executor.").
			Echo("Using %v threads per TDM block"),
		settings.Int("TDM_LDS_BYTES", &o.SharedBytes, settings.AtLeast(0),
			"Shared memory that each block of a T executor stages data in. 0 is the device's limit.").
			EchoEach("Using all of a block's shared memory", "Using %v bytes of shared memory per block"),
	}
}

// Variables declares the variables of NIC transfers.
func (o *NICOptions) Variables() []settings.Var {
	return []settings.Var{
		settings.Int("IP_ADDRESS_FAMILY", &o.AddressFamily, settings.OneOf(4, 6), "The IP version that the automatic GID choice prefers.").
			Echo("Preferring IPv%v"),
		settings.Int("IB_GID_INDEX", &o.GIDIndex, settings.Between(-1, 255), "The RoCE GID index. -1 chooses automatically.").PerRank().
			EchoFunc(func() string {
				return bySign(o.GIDIndex, "Choosing the GID index automatically", "Using GID index 0", "Using GID index %v")
			}),
		settings.Int("IB_PORT_NUMBER", &o.Port, settings.Between(1, 255), "The port of each NIC.").PerRank().Echo("Using port %v"),
		settings.Int("NIC_CHUNK_BYTES", &o.ChunkBytes, settings.AtLeast(4).MultipleOf(4), "The most bytes in one request.").
			Echo("Sending up to %v bytes per request"),
		settings.Int("NIC_CQ_POLL_BATCH", &o.PollBatch, settings.Between(1, 1<<16), "Completions fetched by one poll.").
			Echo("Fetching up to %v completions per poll"),
		settings.Flag("NIC_RELAX_ORDER", &o.RelaxedOrder, "Let the NIC reorder its PCIe writes.").
			EchoEach("Using strict ordering", "Using relaxed ordering"),
		settings.Int("NIC_SERVICE_LEVEL", &o.ServiceLevel, settings.Between(0, 15), "The InfiniBand service level.").
			Echo("Using service level %v"),
		settings.Int("NIC_TRAFFIC_CLASS", &o.TrafficClass, settings.Between(0, 255), "The RoCE traffic class byte.").
			Echo("Using traffic class %v"),
		settings.Int("ROCE_VERSION", &o.RoCEVersion, settings.OneOf(1, 2), "The RoCE version that the automatic GID choice prefers.").
			Echo("Preferring RoCE v%v"),
	}
}

// Variables declares the variables of ping-pong.
func (o *PingPongOptions) Variables() []settings.Var {
	return []settings.Var{
		settings.Int("PNP_FLAG_BUFFER", &o.FlagBytes, settings.Between(1, 1<<32), "Bytes in the buffer that ping-pong flags are written to.").
			Echo("Writing ping-pong flags to a buffer of %v byte(s)"),
		settings.Int("PNP_SPIN_LIMIT", &o.SpinLimit, settings.AtLeast(1), "The most polls spent waiting for one flag.").
			Echo("Polling a flag at most %v times"),
		settings.Int("PNP_STRIDE", &o.Stride, settings.Between(0, 1<<32), "Bytes that the flag moves on with each lap, wrapping round its buffer.").
			Echo("Moving the flag %v byte(s) per lap"),
	}
}

func blockOrderVariable(name string, order *BlockOrder) settings.Var {
	return settings.Int(name, order, settings.Between(Sequential, Shuffled),
		"How the blocks of several transfers are ordered in one launch: 0 transfer by transfer, 1 round robin, 2 shuffled.").
		EchoEach("Thread block order: Sequential", "Thread block order: Interleaved", "Thread block order: Random")
}

func bySign(n int, negative, zero, positive string) string {
	return []string{negative, zero, positive}[1+max(-1, min(n, 1))]
}
