package transfer

import (
	"transferbench/pkg/settings"
)

// TDMOptions shapes the bulk-copy kernel.
type TDMOptions struct {
	BlockOrder BlockOrder
	BlockSize  int
	// SharedBytes is the staging memory of one block; 0 is the device's limit.
	SharedBytes int
}

func defaultTDMOptions() TDMOptions { return TDMOptions{BlockSize: 256} }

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
