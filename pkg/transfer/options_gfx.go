package transfer

import (
	"cmp"

	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
)

// BlockOrder is how the blocks of several transfers are arranged in one launch.
type BlockOrder int

// The block orders.
const (
	Sequential BlockOrder = iota
	Interleaved
	Shuffled
)

// KernelChoice picks the inner loop of the GFX kernel.
type KernelChoice int

// The choices: AutoKernel is CopyKernel where every transfer of the executor allows it.
const (
	AutoKernel KernelChoice = iota - 1
	GeneralKernel
	CopyKernel
)

// BalancedWaveOrder is order WUC with tiles that go to whichever block is free, where that is faster.
const BalancedWaveOrder = 6

// GFXOptions shapes the GPU kernel.
type GFXOptions struct {
	BlockOrder BlockOrder
	BlockSize  int
	Kernel     KernelChoice
	// WaveSubExecutors makes a sub-executor one wave instead of one block.
	WaveSubExecutors bool
	// SingleTeam stripes all sub-executors over the whole buffer instead of giving each a slice.
	SingleTeam bool
	// Temporal has bit 0 set for non-temporal loads and bit 1 for non-temporal stores.
	Temporal int
	Unroll   int
	// WaveOrder nests unroll, wave and CU, smallest stride first: UWC, UCW, WUC, WCU, CUW, CWU; or is BalancedWaveOrder.
	WaveOrder int
	// WordSize is the number of floats in one load or store.
	WordSize int
	// CUMask lists the compute units of each XCC that streams may use; none means all.
	CUMask []int
	// XCCTable gives the XCC for each executing GPU (row) and destination GPU (column), row after row.
	XCCTable []int
}

// defaultGFXOptions keeps TransferBench's kernel shape on AMD, which published pass limits assume. NVIDIA gets the fastest measured.
func defaultGFXOptions(host *topology.Host) GFXOptions {
	o := GFXOptions{SingleTeam: true, Unroll: 4, WordSize: 4}
	switch {
	case host.Runtime.Vendor == topology.NVIDIA:
		o.Unroll, o.WaveOrder, o.Kernel = 6, BalancedWaveOrder, AutoKernel
	case len(host.GPUs) > 0:
		o.Unroll = cmp.Or(unrollByArch[host.GPUs[0].Arch], o.Unroll)
	}
	o.BlockSize = DefaultBlockSize(host, o.Unroll)
	return o
}

var unrollByArch = map[string]int{"gfx906": 8, "gfx90a": 8, "gfx1250": 32}

// DefaultBlockSize is the block size that suits an unroll factor: a full block has no registers for a deep one.
func DefaultBlockSize(host *topology.Host, unroll int) int {
	if host.Runtime.Vendor == topology.NVIDIA && unroll <= 8 {
		return 1024
	}
	return 256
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

func blockOrderVariable(name string, order *BlockOrder) settings.Var {
	return settings.Int(name, order, settings.Between(Sequential, Shuffled),
		"How the blocks of several transfers are ordered in one launch: 0 transfer by transfer, 1 round robin, 2 shuffled.").
		EchoEach("Thread block order: Sequential", "Thread block order: Interleaved", "Thread block order: Random")
}
