package amdgpu

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/kernel"
)

// emulate runs a test on the shipped code of each gfx9 target.
func emulate(t *testing.T, test func(t *testing.T, e *emulator, target string)) {
	for _, target := range []string{"gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			test(t, newEmulator(unpack(t, target)), target)
		})
	}
}

func TestEmulatedTransfers(t *testing.T) {
	emulate(t, func(t *testing.T, e *emulator, target string) {
		testTransfers(t, e, []kernel.Variant{
			defaultVariant(target),
			{Unroll: 1, WordSize: 1, Temporal: 1, Bound: 256},
			{Unroll: 3, WordSize: 2, Temporal: 2, Bound: 1024},
			{Unroll: 7, WordSize: 4, Temporal: 3, Bound: 1024},
			{Unroll: 32, WordSize: 4, Bound: 256},
		})
	})
}

func TestEmulatedFillAndCheck(t *testing.T) {
	emulate(t, func(t *testing.T, e *emulator, _ string) { testData(t, e) })
}

func TestEmulatedReadOnlyTransferLoadsEveryByte(t *testing.T) {
	emulate(t, func(t *testing.T, e *emulator, target string) {
		const floats, subIterations = 9003, 3
		j := newJob(e, defaultVariant(target), shape{floats: floats, skew: 1, sources: 2, members: 2, threads: 128})
		args := j.args()
		args.SubIterations = subIterations
		e.launch(j.variant.ID(), 1, j.blocks, j.threads, kernel.Bytes(&args))
		for _, from := range j.from {
			assert.Equal(t, 4*floats*subIterations, e.loaded[from>>bufferShift])
		}
	})
}

func TestEmulatedPartRunsOnceOnItsXCC(t *testing.T) {
	emulate(t, func(t *testing.T, e *emulator, target string) {
		j := newJob(e, defaultVariant(target), shape{floats: 999, sources: 1, destinations: 1, members: 1, threads: 64})
		want, copies := kernel.Stamp{CU: (16+5)*8 + 6}, 1
		switch target {
		case "gfx942", "gfx950":
			want, copies = kernel.Stamp{CU: 32 + 5*4 + 2, XCC: 5}, 8
		case "gfx906":
			want.CU = 32 + 5*4 + 2
		}
		j.parts[0].XCC = want.XCC
		j.run(copies)
		stamp := j.verify(t)[0]
		assert.Equal(t, [2]uint32{want.XCC, want.CU}, [2]uint32{stamp.XCC, stamp.CU})
		assert.Equal(t, 4*999, e.loaded[j.from[0]>>bufferShift])
	})
}

func TestEmulatorCatchesAnOverrun(t *testing.T) {
	j := newJob(newEmulator(unpack(t, "gfx942")), defaultVariant("gfx942"), shapes[0])
	j.parts[0].Floats += margin + 1
	assert.Panics(t, func() { j.run(1) })
}

func TestEmulatorShowsADroppedStore(t *testing.T) {
	e := newEmulator(unpack(t, "gfx942"))
	j := newJob(e, defaultVariant("gfx942"), shapes[5])
	for _, l := range e.object.disassemble(j.variant.ID()) {
		if strings.HasPrefix(l.text, "global_store_dwordx4") {
			l.text = "s_nop 0"
		}
		e.programs[j.variant.ID()] = append(e.programs[j.variant.ID()], decode(l))
	}
	j.run(1)
	require.NotEqual(t, content(j.data.Sum(1), j.floats), e.download(j.to[0], 4*j.floats))
}
