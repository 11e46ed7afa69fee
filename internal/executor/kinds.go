package executor

import (
	"context"

	"transferbench/pkg/transfer"
)

var constructors = map[transfer.ExecutorKind]func(context.Context, *Setup) (Executor, error){
	transfer.CPU:        newCPU,
	transfer.GFX:        newGFX,
	transfer.DMA:        newDMA,
	transfer.BatchedDMA: newDMA,
	transfer.TDM:        newTDM,
	transfer.NIC:        newNIC,
}

// New makes the executor of a device. If that fails, nothing is left to close.
func New(ctx context.Context, setup *Setup) (Executor, error) {
	switch {
	case !setup.PingPong:
		return constructors[setup.Device.Kind](ctx, setup)
	case setup.Device.Kind == transfer.NIC:
		return newNICPingPong(ctx, setup)
	default:
		return newPingPong(ctx, setup)
	}
}
