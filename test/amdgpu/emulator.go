package amdgpu

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"math/bits"
	"slices"

	"transferbench/internal/kernel"
)

const (
	lanes = 64
	// junk is in every register that the GPU does not set, so that no kernel gets by on a zero.
	junk = 0xBAD0BAD0
	// longestRun ends a wave that would loop for ever.
	longestRun = 1 << 22

	// Buffers lie 8 GiB apart. Each crosses a 4 GiB boundary early on, so that a lost carry shows.
	bufferShift, bufferStart = 33, 1<<32 - 1024
)

// emulator is a gfx9 GPU that runs one wave after another. Any access outside a buffer panics.
type emulator struct {
	object   *object
	programs map[kernel.ID][]instruction
	buffers  [][]byte
	// loaded counts the bytes read from each buffer.
	loaded []int
	clock  uint64
}

func newEmulator(o *object) *emulator {
	return &emulator{object: o, programs: map[kernel.ID][]instruction{}}
}

func (e *emulator) upload(data []byte) uintptr {
	e.buffers, e.loaded = append(e.buffers, slices.Clip(slices.Clone(data))), append(e.loaded, 0)
	return uintptr(len(e.buffers)-1)<<bufferShift + bufferStart
}

func (e *emulator) download(address uintptr, bytes int) []byte { return e.view(uint64(address), bytes) }

func (e *emulator) view(address uint64, bytes int) []byte {
	return e.buffers[address>>bufferShift][address%(1<<bufferShift)-bufferStart:][:bytes]
}

func (e *emulator) waveSize() int { return lanes }

// launch deals the blocks to 8 XCCs in rotation.
func (e *emulator) launch(id kernel.ID, copies, blocks, threads int, argument []byte) {
	if e.programs[id] == nil {
		for _, l := range e.object.disassemble(id) {
			e.programs[id] = append(e.programs[id], decode(l))
		}
	}
	address := uint64(e.upload(argument))
	for block := range blocks * copies {
		for first := 0; first < threads; first += lanes {
			w := &wave{emulator: e, program: e.programs[id], xcc: uint64(block % 8)}
			w.start(e.object.descriptors[id], address, [3]int{block % copies, block / copies}, first, min(lanes, threads-first))
			w.run()
		}
	}
}

type wave struct {
	*emulator
	program []instruction
	next    int
	xcc     uint64
	scc     bool
	scalars [128]uint32
	vectors [256][lanes]uint32
}

// start sets the registers that the descriptor asks for.
func (w *wave) start(d descriptor, argument uint64, block [3]int, firstThread, threads int) {
	for i := range w.scalars {
		w.scalars[i] = junk
	}
	for lane := range lanes {
		w.vectors[1][lane], w.vectors[0][lane] = junk, uint32(firstThread+lane)
	}
	for i := 2; i < len(w.vectors); i++ {
		w.vectors[i] = w.vectors[1]
	}
	w.setExec(^uint64(0) >> (lanes - threads))

	// A scratch buffer, a dispatch packet and a queue may come before the argument's address.
	before := 4*(d.Properties&1) + 2*(d.Properties>>1&1) + 2*(d.Properties>>2&1)
	w.write(operand{kind: scalar, first: int(before), count: 2}, 0, argument)
	next := d.Resources >> 1 & 31
	for axis, index := range block {
		if d.Resources>>(7+axis)&1 != 0 {
			w.scalars[next] = uint32(index)
			next++
		}
	}
}

func (w *wave) run() {
	var in *instruction
	defer func() {
		if fault := recover(); fault != nil {
			panic(fmt.Sprintf("at %x, %s: %v", in.address, in.text, fault))
		}
	}()
	for range longestRun {
		if in = &w.program[w.next]; in.name == "s_endpgm" {
			return
		}
		w.next++
		w.clock++
		in.execute(w, in)
	}
	panic("the wave does not end")
}

func (w *wave) branch(in *instruction) {
	target := in.address + 4 + 4*uint64(int16(in.operands[0].value))
	w.next, _ = slices.BinarySearchFunc(w.program, target, func(in instruction, at uint64) int { return cmp.Compare(in.address, at) })
}

// word is one register of an operand.
func (w *wave) word(o operand, lane, i int) *uint32 {
	if o.kind == scalar {
		return &w.scalars[o.first+i]
	}
	return &w.vectors[o.first+i][lane]
}

func (w *wave) read(o operand, lane int) uint64 {
	if o.kind == constant {
		return o.value
	}
	value := uint64(*w.word(o, lane, 0))
	if o.count > 1 {
		value |= uint64(*w.word(o, lane, 1)) << 32
	}
	if o.negated {
		value ^= 1 << 31
	}
	return value
}

func (w *wave) write(o operand, lane int, value uint64) {
	for i := range o.count {
		*w.word(o, lane, i) = uint32(value >> (32 * i))
	}
}

func (w *wave) exec() uint64 { return w.read(operand{kind: scalar, first: execMask, count: 2}, 0) }
func (w *wave) setExec(mask uint64) {
	w.write(operand{kind: scalar, first: execMask, count: 2}, 0, mask)
}

func (w *wave) activeLanes() iter.Seq[int] {
	return func(yield func(int) bool) {
		for mask := w.exec(); mask != 0 && yield(bits.TrailingZeros64(mask)); {
			mask &= mask - 1
		}
	}
}

func (w *wave) load(to operand, lane int, address uint64) {
	data := w.view(address, 4*to.count)
	w.loaded[address>>bufferShift] += len(data)
	for i := range to.count {
		*w.word(to, lane, i) = binary.LittleEndian.Uint32(data[4*i:])
	}
}

func (w *wave) store(from operand, lane int, address uint64) {
	data := w.view(address, 4*from.count)
	for i := range from.count {
		binary.LittleEndian.PutUint32(data[4*i:], *w.word(from, lane, i))
	}
}
