package transfer

import "transferbench/pkg/topology"

// Options says how a test is run. Start from DefaultOptions.
//
// Variables gives each field's variable, its range, and whether it may differ between ranks.
type Options struct {
	// Iterations above 0 is a count, below 0 a number of seconds, and 0 runs until cancelled.
	Iterations int
	// SubIterations repeats each transfer within an iteration; 0 runs until cancelled.
	SubIterations int
	Warmups       int
	// RecordCUs keeps the compute units that each iteration of a kernel ran on.
	RecordCUs bool
	// UseEvents times GPU executors with device events instead of the host's clock.
	UseEvents bool
	// SingleStream runs all transfers of a GFX or TDM executor in one launch.
	SingleStream bool
	// DirectDMA drives DMA engines below the runtime's streams.
	DirectDMA bool

	Data     DataOptions
	GFX      GFXOptions
	TDM      TDMOptions
	NIC      NICOptions
	PingPong PingPongOptions
}

// DataOptions says what the buffers hold and how they are checked.
type DataOptions struct {
	// Validate below 0 never checks destinations, 0 checks after the last iteration, above 0 after each.
	Validate   int
	BlockBytes int64
	ByteOffset int64
	// FillPattern is repeated through every source, in memory order.
	FillPattern []byte
	// FillCompress is the percentage of 64-byte lines of each class: random, 1B0, 2B0, 4B0, 32B0.
	FillCompress []int
	// ValidateOnDevice checks GPU memory with a kernel; otherwise the host checks it.
	ValidateOnDevice bool
	// ValidateDirect lets the host check GPU memory in place, where it can address it.
	ValidateDirect bool
	ValidateSource bool
}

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

// TDMOptions shapes the bulk-copy kernel.
type TDMOptions struct {
	BlockOrder BlockOrder
	BlockSize  int
	// SharedBytes is the staging memory of one block; 0 is the device's limit.
	SharedBytes int
}

// NICOptions shapes NIC transfers.
type NICOptions struct {
	// GIDIndex below 0 is chosen automatically, steered by RoCEVersion and AddressFamily.
	GIDIndex      int
	Port          int
	AddressFamily int
	RoCEVersion   int
	ChunkBytes    int64
	PollBatch     int
	RelaxedOrder  bool
	ServiceLevel  int
	TrafficClass  int
}

// PingPongOptions shapes latency measurements.
type PingPongOptions struct {
	// FlagBytes is the size of the buffer that flags are written to.
	FlagBytes int64
	// Stride is how many bytes the flag moves on with each lap.
	Stride int64
	// SpinLimit is the most polls spent waiting for one flag.
	SpinLimit int64
}

// DefaultOptions returns the defaults for a host's GPUs.
//
// AMD keeps TransferBench's kernel shape, which published pass limits assume. NVIDIA gets the fastest measured.
func DefaultOptions(host *topology.Host) Options {
	options := Options{
		Iterations: 10, SubIterations: 1, Warmups: 3, UseEvents: true, SingleStream: true,
		Data: DataOptions{BlockBytes: 256, ValidateOnDevice: true},
		GFX:  GFXOptions{SingleTeam: true, Unroll: 4, WordSize: 4},
		TDM:  TDMOptions{BlockSize: 256},
		NIC: NICOptions{
			GIDIndex: -1, Port: 1, AddressFamily: 4, RoCEVersion: 2, ChunkBytes: 1 << 30, PollBatch: 4, RelaxedOrder: true,
		},
		PingPong: PingPongOptions{FlagBytes: 1, SpinLimit: 1 << 26},
	}
	switch {
	case host.Runtime.Vendor == topology.NVIDIA:
		options.GFX.Unroll, options.GFX.WaveOrder, options.GFX.Kernel = 6, BalancedWaveOrder, AutoKernel
	case len(host.GPUs) > 0:
		if unroll, ok := unrollByArch[host.GPUs[0].Arch]; ok {
			options.GFX.Unroll = unroll
		}
	}
	options.GFX.BlockSize = DefaultBlockSize(host, options.GFX.Unroll)
	return options
}

var unrollByArch = map[string]int{"gfx906": 8, "gfx90a": 8, "gfx1250": 32}

// DefaultBlockSize is the block size that suits an unroll factor: a full block has no registers for a deep one.
func DefaultBlockSize(host *topology.Host, unroll int) int {
	if host.Runtime.Vendor == topology.NVIDIA && unroll <= 8 {
		return 1024
	}
	return 256
}
