package pattern

import "golang.org/x/sys/cpu"

// hashedStepBytes is one turn of the vector loop.
const hashedStepBytes = 128

// generateHashed writes the first words of Hashed data with vectors, and returns how many bytes it covered.
func (p *Pattern) generateHashed(out []byte, index uint64) int {
	// The key changes every 2^32 words, and the loop has only one.
	bytes := int(min(uint64(len(out)), 4*(1<<32-index%(1<<32)))) / hashedStepBytes * hashedStepBytes
	if bytes == 0 || !cpu.X86.HasAVX2 {
		return 0
	}
	hashedAVX2(out[:bytes], uint32(index)+p.key(p.First, index), p.First, p.Count, p.Flip)
	return bytes
}

// hashedAVX2 writes the sum of count sources from first on. Start is what the first of them hashes for its first word.
//
//go:noescape
func hashedAVX2(out []byte, start, first, count, flip uint32)
