// Package pattern defines what buffers hold. Any word can be computed from its position alone,
// so memory is filled and checked where it lives, with no reference copy.
//
// internal/kernel/src/data.h is the same definition for GPUs.
package pattern

import (
	"encoding/binary"
	"fmt"
	"math"

	"transferbench/pkg/transfer"
)

// WriteOnlyWord is what a transfer without sources writes.
const WriteOnlyWord = 0x4B4B4B4B

// Mode is a kind of source data.
type Mode uint32

// The modes.
const (
	// Hashed is (31 to 413) x (source + 1), picked by a hash of position, buffer and test.
	Hashed Mode = iota
	// Repeated is FILL_PATTERN.
	Repeated
	// Compressible is FILL_COMPRESS.
	Compressible
)

// Pattern is the content of one buffer: the float sum of Count sources of a transfer, from First on.
type Pattern struct {
	Mode Mode
	Seed uint32
	// With a Count of 0 every word is WriteOnlyWord.
	First, Count uint32
	// Flip is XORed into every word.
	Flip uint32
	// Limits are the running totals of the first four percentages of Compressible.
	Limits [4]uint32
	// Words is the unit of Repeated.
	Words []uint32
}

// New returns the data of one transfer of one test. Narrow it to a buffer with Source or Sum.
func New(data *transfer.DataOptions, test, transferIndex int) Pattern {
	p := Pattern{Seed: mix(mix(uint32(test)+1) + uint32(transferIndex))}
	switch unit := data.FillPattern; {
	case len(data.FillCompress) > 0:
		p.Mode = Compressible
		var total uint32
		for class := range p.Limits {
			if class < len(data.FillCompress) {
				total += uint32(data.FillCompress[class])
			}
			p.Limits[class] = total
		}
	case len(unit) > 0:
		p.Mode = Repeated
		whole := unit[:len(unit):len(unit)]
		for len(whole)%4 != 0 {
			whole = append(whole, unit...)
		}
		for i := 0; i < len(whole); i += 4 {
			p.Words = append(p.Words, binary.LittleEndian.Uint32(whole[i:]))
		}
	}
	return p
}

// Zero is a buffer of zeros.
func Zero() Pattern { return Pattern{Flip: WriteOnlyWord} }

// Source is the content of the transfer's source at that position.
func (p Pattern) Source(position int) Pattern {
	p.First, p.Count = uint32(position), 1
	return p
}

// Sum is what a transfer with that many sources leaves in each destination.
func (p Pattern) Sum(sources int) Pattern {
	p.First, p.Count = 0, uint32(sources)
	return p
}

// Poison differs from the pattern in every bit.
func (p Pattern) Poison() Pattern {
	p.Flip = ^p.Flip
	return p
}

// Word is the 32-bit word at an index.
func (p *Pattern) Word(index uint64) uint32 {
	if p.Count == 0 {
		return WriteOnlyWord ^ p.Flip
	}
	// One source is never put through arithmetic, which would change -0 and signalling NaNs.
	word := p.sourceWord(p.First, index)
	for source := p.First + 1; source < p.First+p.Count; source++ {
		word = math.Float32bits(math.Float32frombits(word) + math.Float32frombits(p.sourceWord(source, index)))
	}
	return word ^ p.Flip
}

// Matches compares bit for bit, except that adders are free to choose which NaN a sum gives.
func (p *Pattern) Matches(got, want uint32) bool {
	return got == want || p.Count > 1 && isNaN(got) && isNaN(want)
}

func isNaN(word uint32) bool { return word&0x7FFFFFFF > 0x7F800000 }

// key is added to the low half of an index before it is hashed.
func (p *Pattern) key(source uint32, index uint64) uint32 {
	return p.Seed + source*0x9E3779B9 + uint32(index>>32)*0x7F4A7C15
}

func mix(x uint32) uint32 {
	x *= 0x85EBCA6B
	x ^= x >> 15
	return x * 0xC2B2AE35
}

func (p *Pattern) sourceWord(source uint32, index uint64) uint32 {
	hash := mix(uint32(index) + p.key(source, index))
	switch p.Mode {
	case Repeated:
		return p.Words[index%uint64(len(p.Words))]
	case Compressible:
		random := float32(int32(hash)) * (100000.0 / (1 << 31))
		return math.Float32bits(random) & keptBits(p.LineClass(index/16), uint32(index))
	default:
		return math.Float32bits(float32(((hash>>16)*383>>16 + 31) * (source + 1)))
	}
}

// LineClass is the class of a 64-byte line of Compressible data. Every hundred lines hold the exact percentages.
func (p *Pattern) LineClass(line uint64) int {
	hundred := uint32(line) / 100
	place := (uint32(line)%100*37 + mix(hundred)>>8) % 100
	class := 0
	for _, limit := range p.Limits {
		if place >= limit {
			class++
		}
	}
	return class
}

func keptBits(class int, index uint32) uint32 {
	switch {
	case class == 1:
		return 0x00FF00FF
	case class == 2:
		return 0x0000FFFF
	case class == 3 && index&1 != 0, class == 4 && index&8 != 0:
		return 0
	default:
		return 0xFFFFFFFF
	}
}

// Mismatch is the first wrong word of a buffer.
type Mismatch struct {
	// Offset is in bytes from the start of the data.
	Offset    int64
	Got, Want uint32
}

func (m *Mismatch) Error() string {
	text := fmt.Sprintf("data differs at byte offset %d: got 0x%08x (%g), want 0x%08x (%g)",
		m.Offset, m.Got, math.Float32frombits(m.Got), m.Want, math.Float32frombits(m.Want))
	if m.Got == ^m.Want {
		text += "; it was never written"
	}
	return text
}
