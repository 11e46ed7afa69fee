// Package kernel holds the GPU kernels: their one source (src), the records that they take, and their compiled packs.
package kernel

import "fmt"

// ID is the name of a kernel in the source and in the packs.
type ID string

// The kernels without variants.
const (
	Fill  ID = "fill"
	Check ID = "check"
	// PingPong runs one end of a ping-pong in each block.
	PingPong ID = "pingpong"
	// Empty does nothing, and ClockSkew reads the clock in each block.
	Empty     ID = "empty"
	ClockSkew ID = "clock_skew"
	// Bulk is the TDM executor's kernel.
	Bulk ID = "bulk"
)

// Variant is what shapes the inner loop of the transfer kernel, and so is fixed when it is compiled.
type Variant struct {
	Unroll, WordSize, Temporal int
	// Bound is the largest block that the kernel can be launched with: 256 or 1024.
	Bound int
}

// ID names the variant's kernel.
func (v Variant) ID() ID {
	return ID(fmt.Sprintf("transfer_u%d_w%d_t%d_b%d", v.Unroll, v.WordSize, v.Temporal, v.Bound))
}

// Variants lists every variant.
func Variants() []Variant {
	var all []Variant
	for _, unroll := range []int{1, 2, 3, 4, 5, 6, 7, 8, 16, 32} {
		for _, wordSize := range []int{1, 2, 4} {
			for temporal := range 4 {
				all = append(all, Variant{unroll, wordSize, temporal, 256}, Variant{unroll, wordSize, temporal, 1024})
			}
		}
	}
	return all
}
