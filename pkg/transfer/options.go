package transfer

import "transferbench/pkg/topology"

// Options says how a test is run. Start from DefaultOptions.
//
// The env tag names the variable behind a field, so that errors speak of what users set.
// Fields marked local may differ between ranks; all others must match.
type Options struct {
	// Iterations above 0 is a count, below 0 a number of seconds, and 0 runs until cancelled.
	Iterations int `env:"NUM_ITERATIONS"`
	// SubIterations repeats each transfer within an iteration; 0 runs until cancelled.
	SubIterations int `env:"NUM_SUBITERATIONS"`
	Warmups       int `env:"NUM_WARMUPS"`
	// RecordCUs keeps the compute units that each iteration of a kernel ran on.
	RecordCUs bool `env:"SHOW_ITERATIONS"`
	// UseEvents times GPU executors with device events instead of the host's clock.
	UseEvents bool `env:"USE_HIP_EVENTS"`
	// SingleStream runs all transfers of a GFX or TDM executor in one launch.
	SingleStream bool `env:"USE_SINGLE_STREAM"`
	// DirectDMA drives DMA engines below the runtime's streams.
	DirectDMA bool `env:"USE_HSA_DMA"`

	Data     DataOptions
	GFX      GFXOptions
	TDM      TDMOptions
	NIC      NICOptions
	PingPong PingPongOptions
}

// DataOptions says what the buffers hold and how they are checked.
type DataOptions struct {
	// Validate below 0 never checks destinations, 0 checks after the last iteration, above 0 after each.
	Validate   int   `env:"ALWAYS_VALIDATE"`
	BlockBytes int64 `env:"BLOCK_BYTES"`
	ByteOffset int64 `env:"BYTE_OFFSET"`
	// FillPattern is repeated through every source, in memory order.
	FillPattern []byte `env:"FILL_PATTERN"`
	// FillCompress is the percentage of 64-byte lines of each class: random, 1B0, 2B0, 4B0, 32B0.
	FillCompress []int `env:"FILL_COMPRESS"`
	// ValidateOnDevice checks GPU memory with a kernel; otherwise the host checks it.
	ValidateOnDevice bool `env:"VALIDATE_ON_DEVICE,local"`
	// ValidateDirect lets the host check GPU memory in place, where it can address it.
	ValidateDirect bool `env:"VALIDATE_DIRECT,local"`
	ValidateSource bool `env:"VALIDATE_SOURCE,local"`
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
	BlockOrder BlockOrder   `env:"GFX_BLOCK_ORDER"`
	BlockSize  int          `env:"GFX_BLOCK_SIZE"`
	Kernel     KernelChoice `env:"GFX_KERNEL"`
	// WaveSubExecutors makes a sub-executor one wave instead of one block.
	WaveSubExecutors bool `env:"GFX_SE_TYPE"`
	// SingleTeam stripes all sub-executors over the whole buffer instead of giving each a slice.
	SingleTeam bool `env:"GFX_SINGLE_TEAM"`
	// Temporal has bit 0 set for non-temporal loads and bit 1 for non-temporal stores.
	Temporal int `env:"GFX_TEMPORAL"`
	Unroll   int `env:"GFX_UNROLL"`
	// WaveOrder nests unroll, wave and CU, smallest stride first: UWC, UCW, WUC, WCU, CUW, CWU; or is BalancedWaveOrder.
	WaveOrder int `env:"GFX_WAVE_ORDER"`
	// WordSize is the number of floats in one load or store.
	WordSize int `env:"GFX_WORD_SIZE"`
	// CUMask lists the compute units of each XCC that streams may use; none means all.
	CUMask []int `env:"CU_MASK,local"`
	// XCCTable gives the XCC for each executing GPU (row) and destination GPU (column), row after row.
	XCCTable []int `env:"XCC_PREF_TABLE,local"`
}

// TDMOptions shapes the bulk-copy kernel.
type TDMOptions struct {
	BlockOrder BlockOrder `env:"TDM_BLOCK_ORDER"`
	BlockSize  int        `env:"TDM_BLOCK_SIZE"`
	// SharedBytes is the staging memory of one block; 0 is the device's limit.
	SharedBytes int `env:"TDM_LDS_BYTES"`
}

// NICOptions shapes NIC transfers.
type NICOptions struct {
	// GIDIndex below 0 is chosen automatically, steered by RoCEVersion and AddressFamily.
	GIDIndex      int   `env:"IB_GID_INDEX,local"`
	Port          int   `env:"IB_PORT_NUMBER,local"`
	AddressFamily int   `env:"IP_ADDRESS_FAMILY"`
	RoCEVersion   int   `env:"ROCE_VERSION"`
	ChunkBytes    int64 `env:"NIC_CHUNK_BYTES"`
	PollBatch     int   `env:"NIC_CQ_POLL_BATCH"`
	RelaxedOrder  bool  `env:"NIC_RELAX_ORDER"`
	ServiceLevel  int   `env:"NIC_SERVICE_LEVEL"`
	TrafficClass  int   `env:"NIC_TRAFFIC_CLASS"`
}

// PingPongOptions shapes latency measurements.
type PingPongOptions struct {
	// FlagBytes is the size of the buffer that flags are written to.
	FlagBytes int64 `env:"PNP_FLAG_BUFFER"`
	// Stride is how many bytes the flag moves on with each lap.
	Stride int64 `env:"PNP_STRIDE"`
	// SpinLimit is the most polls spent waiting for one flag.
	SpinLimit int64 `env:"PNP_SPIN_LIMIT"`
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
