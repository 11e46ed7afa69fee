package pattern

import (
	"bytes"
	"context"
	"encoding/binary"

	"transferbench/internal/host"
)

// checkBytes is how much expected data is made at a time. It stays in the first-level cache.
const checkBytes = 8 << 10

// Fill writes the pattern over memory that the host can address, from the CPUs of a node.
func (p *Pattern) Fill(ctx context.Context, pool *host.Pool, node int, data []byte) error {
	return pool.Spread(ctx, node, len(data), func(start, end int) error {
		p.generate(data[start:end], uint64(start)/4)
		return nil
	})
}

// Check compares data with the pattern from firstByte on, on the CPUs of a node. The first wrong word is a *Mismatch.
func (p *Pattern) Check(ctx context.Context, pool *host.Pool, node int, data []byte, firstByte int64) error {
	return pool.Spread(ctx, node, len(data), func(start, end int) error {
		var expected [checkBytes]byte
		for ; start < end; start += checkBytes {
			got := data[start:min(start+checkBytes, end)]
			want, offset := expected[:len(got)], firstByte+int64(start)
			p.generate(want, uint64(offset)/4)
			if bytes.Equal(got, want) {
				continue
			}
			if err := p.compareWords(got, want, offset); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *Pattern) compareWords(got, want []byte, offset int64) error {
	for i := 0; i < len(got); i += 4 {
		gotWord, wantWord := binary.LittleEndian.Uint32(got[i:]), binary.LittleEndian.Uint32(want[i:])
		if !p.Matches(gotWord, wantWord) {
			return &Mismatch{Offset: offset + int64(i), Got: gotWord, Want: wantWord}
		}
	}
	return nil
}

// generate writes the words from an index on.
func (p *Pattern) generate(out []byte, index uint64) {
	switch {
	case p.Count == 0:
		p.generatePeriodic(out, index, 4)
	case p.Mode == Repeated:
		p.generatePeriodic(out, index, 4*len(p.Words))
	case p.Mode == Hashed:
		done := p.generateHashed(out, index)
		p.generateWords(out[done:], index+uint64(done)/4)
	default:
		p.generateWords(out, index)
	}
}

func (p *Pattern) generatePeriodic(out []byte, index uint64, periodBytes int) {
	p.generateWords(out[:min(periodBytes, len(out))], index)
	host.Repeat(out, periodBytes)
}

func (p *Pattern) generateWords(out []byte, index uint64) {
	for ; len(out) >= 4; out, index = out[4:], index+1 {
		binary.LittleEndian.PutUint32(out, p.Word(index))
	}
}
