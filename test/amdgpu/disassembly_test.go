package amdgpu

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/internal/kernel"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// family is how a generation spells what the kernels need. The fields are regular expressions.
type family struct {
	waveSize                      int
	streamingLoad, streamingStore string
	clock, cu, xcc                string
}

const (
	sendForClock = `^s_sendmsg_rtn_b64 .*MSG_RTN_GET_REALTIME`
	wideLoad     = `^global_load_(dwordx4|b128) `
	wideStore    = `^global_store_(dwordx4|b128) `
)

var (
	gfx9  = family{64, ` glc slc$`, ` glc slc$`, `^s_memrealtime`, `\(HW_REG_HW_ID\)`, ``}
	gfx94 = family{64, ` nt$`, ` nt$`, `^s_memrealtime`, `\(HW_REG_HW_ID\)`, `HW_REG_XCC_ID, 0, 4`}
	gfx10 = family{32, ` slc$`, ` glc slc$`, `^s_memrealtime`, `HW_REG_HW_ID1`, ``}
	gfx11 = family{32, ` slc dlc$`, ` glc slc dlc$`, sendForClock, `HW_REG_HW_ID1`, ``}
	gfx12 = family{32, ` th:TH_LOAD_NT$`, ` th:TH_STORE_NT$`, sendForClock, `HW_REG_WAVE_HW_ID1`, `MSG_RTN_GET_SE_AID_ID`}

	families = map[string]family{
		"gfx906": gfx9, "gfx908": gfx9, "gfx90a": gfx9, "gfx942": gfx94, "gfx950": gfx94, "gfx1030": gfx10,
		"gfx1100": gfx11, "gfx1101": gfx11, "gfx1102": gfx11, "gfx1150": gfx11, "gfx1151": gfx11,
		"gfx1200": gfx12, "gfx1201": gfx12, "gfx1250": gfx12,
	}
)

func defaultVariant(target string) kernel.Variant {
	gfx := transfer.DefaultOptions(&topology.Host{GPUs: []topology.GPU{{Arch: target}}}).GFX
	return kernel.Variant{Unroll: gfx.Unroll, WordSize: gfx.WordSize, Temporal: gfx.Temporal, Bound: gfx.BlockSize}
}

func eachTarget(t *testing.T, test func(t *testing.T, o *object, f family, standard kernel.Variant)) {
	for target, f := range families {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			test(t, unpack(t, target), f, defaultVariant(target))
		})
	}
}

func TestEveryKernelIsThereWithItsTargetsWaveSize(t *testing.T) {
	eachTarget(t, func(t *testing.T, o *object, f family, _ kernel.Variant) {
		for _, variant := range kernel.Variants() {
			assert.Contains(t, o.descriptors, variant.ID())
		}
		for id, d := range o.descriptors {
			assert.Equal(t, f.waveSize, d.waveSize(), id)
		}
	})
}

func TestOnlyDeepUnrollsOfLargeBlocksUseScratch(t *testing.T) {
	eachTarget(t, func(t *testing.T, o *object, _ family, _ kernel.Variant) {
		for _, variant := range kernel.Variants() {
			if variant.Unroll > 8 && variant.Bound > 256 {
				delete(o.descriptors, variant.ID())
			}
		}
		for id, d := range o.descriptors {
			assert.Zero(t, d.ScratchBytes, id)
		}
	})
}

func TestDefaultKernel(t *testing.T) {
	eachTarget(t, func(t *testing.T, o *object, f family, standard kernel.Variant) {
		code := o.disassemble(standard.ID())
		// The copy loop and the general loop each have a whole step of accesses.
		assert.GreaterOrEqual(t, len(code.matching(wideLoad)), 2*standard.Unroll)
		assert.GreaterOrEqual(t, len(code.matching(wideStore)), 2*standard.Unroll)
		assert.Empty(t, code.matching(`^(flat|scratch)_`))

		assert.Len(t, code.matching(f.clock), 2)
		assert.NotEmpty(t, code.matching(f.cu))
		if f.xcc != "" {
			assert.NotEmpty(t, code.matching(f.xcc))
		}

		// A read-only transfer folds each float that it loads into one word, on which a store depends.
		const mostFoldedAtOnce = 2
		assert.GreaterOrEqual(t, mostFoldedAtOnce*len(code.matching(`v_(dual_)?(xor|xor3|bitop[23])_b32`)), 4*standard.Unroll)
		assert.NotEmpty(t, code.matching(`0x5ee25ee2`))
	})
}

func TestBulkKernelDrivesTheTensorMover(t *testing.T) {
	code := unpack(t, kernel.TensorTarget).disassemble(kernel.Bulk)
	for _, name := range []string{"tensor_load_to_lds", "tensor_store_from_lds", "s_wait_tensorcnt"} {
		assert.NotEmpty(t, code.matching("^"+name+" "), name)
	}
}

func TestNonTemporalBitsAreSetExactlyWhenAsked(t *testing.T) {
	eachTarget(t, func(t *testing.T, o *object, f family, variant kernel.Variant) {
		for variant.Temporal = range 4 {
			code := o.disassemble(variant.ID())
			for i, marked := range []listing{code.matching(wideLoad).matching(f.streamingLoad), code.matching(wideStore).matching(f.streamingStore)} {
				if variant.Temporal>>i&1 == 0 {
					assert.Empty(t, marked, variant.ID())
				} else {
					assert.GreaterOrEqual(t, len(marked), 2*variant.Unroll, variant.ID())
				}
			}
		}
	})
}
