package transfer

import (
	"transferbench/pkg/settings"
)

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

func defaultDataOptions() DataOptions { return DataOptions{BlockBytes: 256, ValidateOnDevice: true} }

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
