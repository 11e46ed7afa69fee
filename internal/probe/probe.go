// Package probe measures what is not a transfer: how fast a GPU reads its memory, what a launch costs,
// and whether its clocks agree. A probe concerns one GPU and knows nothing of other ranks.
package probe

import (
	"fmt"
	"time"

	"transferbench/internal/gpu"
	"transferbench/internal/memory"
	"transferbench/pkg/topology"
)

// Target is a GPU of this rank, and the means to use it.
type Target struct {
	Cluster   topology.Cluster
	Rank, GPU int

	Runtime   gpu.Runtime
	Allocator *memory.Allocator
	Contents  *memory.Contents
	// Timeout bounds a wait in which nothing moves.
	Timeout time.Duration
}

func (t *Target) device() gpu.Device { return t.Runtime.Device(t.GPU) }

func (t *Target) describe() *topology.GPU { return &t.Cluster[t.Rank].GPUs[t.GPU] }

func outOfRange(probe any) error { return fmt.Errorf("a count of the probe is too low: %+v", probe) }
