package kernel_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/kernel"
)

func TestLoadGivesNVIDIAOneModulePerVariant(t *testing.T) {
	first, last := kernel.Variants()[0].ID(), kernel.Variants()[len(kernel.Variants())-1].ID()
	for id, target := range map[kernel.ID]string{first: "sm_70", last: "sm_70", kernel.Fill: "sm_70", kernel.Bulk: "sm_90"} {
		module, err := kernel.Load("sm_100", id)
		require.NoError(t, err)
		assert.Contains(t, string(module), ".target "+target+"\n")
		assert.Contains(t, string(module), ".entry "+string(id)+"(")
		assert.NotContains(t, string(module), kernel.Variants()[1].ID())
		assert.Zero(t, module[len(module)-1], "the driver reads PTX up to a NUL")
	}
}

func TestLoadSaysHowToBuildAMissingPack(t *testing.T) {
	_, err := kernel.Load("gfx1103", kernel.Fill)
	require.ErrorIs(t, err, kernel.ErrNoPack)
	require.ErrorContains(t, err, "gfx942")
	assert.ErrorContains(t, err, "make kernels GPU_TARGETS=gfx1103")
}

func TestLoadRefusesAnOldNVIDIAGeneration(t *testing.T) {
	_, err := kernel.Load("sm_61", kernel.Fill)
	require.ErrorIs(t, err, kernel.ErrNoPack)
	assert.ErrorContains(t, err, "sm_70 or later")
}

func BenchmarkLoad(b *testing.B) {
	id := kernel.Variant{Unroll: 8, WordSize: 4, Temporal: 3, Bound: 1024}.ID()
	for _, arch := range []string{"gfx942", "sm_90"} {
		b.Run(arch, func(b *testing.B) {
			for b.Loop() {
				_, err := kernel.Load(arch, id)
				require.NoError(b, err)
			}
		})
	}
}
