package host

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func allocate(tb testing.TB, bytes int64) *Memory {
	tb.Helper()
	memory, err := Alloc(tb.Context(), 0, bytes)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, memory.Free()) })
	return memory
}

func allLoops() []loops { return append(cachedLoops(), streamedLoops()...) }

// expectedWord is the definition of a move, one word at a time.
func expectedWord(m *Mover, offset uintptr) uint32 {
	word := m.Word
	for i, source := range m.Sources {
		next := binary.NativeEndian.Uint32(View(source+offset, 4))
		if i > 0 {
			next = math.Float32bits(math.Float32frombits(word) + math.Float32frombits(next))
		}
		word = next
	}
	return word
}

func TestEveryInstructionSetWritesExactlyTheSum(t *testing.T) {
	const bufferBytes, untouched = 4 * passBytes, 0xEE
	var sources, destinations [8]*Memory
	for i := range sources {
		sources[i], destinations[i] = allocate(t, bufferBytes), allocate(t, bufferBytes)
		for data := sources[i].Bytes(); len(data) > 0; data = data[4:] {
			// Magnitudes differ, so a sum in another order rounds differently.
			binary.NativeEndian.PutUint32(data, math.Float32bits(float32(rand.NormFloat64()*math.Exp(5*rand.Float64()))))
		}
	}
	for set, vector := range allLoops() {
		t.Run(fmt.Sprint(set), rapid.MakeCheck(func(t *rapid.T) {
			words := func(most int, name string) uintptr { return 4 * uintptr(rapid.IntRange(0, most).Draw(t, name)) }
			m := Mover{Word: 0x01020304}
			for _, source := range sources[:rapid.IntRange(0, 8).Draw(t, "sources")] {
				m.Sources = append(m.Sources, source.Address()+words(16, "shift"))
			}
			shift := words(16, "shift")
			for _, destination := range destinations[:rapid.IntRange(max(0, 1-len(m.Sources)), 8).Draw(t, "destinations")] {
				copy(destination.Bytes(), bytes.Repeat([]byte{untouched}, bufferBytes))
				m.Destinations = append(m.Destinations, destination.Address()+shift)
			}
			offset, size := words(100, "offset"), words(200, "size")+passBytes/4*words(3, "passes")

			m.move(&vector, offset, size)

			for i, destination := range m.Destinations {
				want := bytes.Repeat([]byte{untouched}, bufferBytes)
				for at := offset; at < offset+size; at += 4 {
					binary.NativeEndian.PutUint32(want[destination-destinations[i].Address()+at:], expectedWord(&m, at))
				}
				require.True(t, bytes.Equal(want, destinations[i].Bytes()), "destination %d", i)
			}
		}))
	}
}

func TestCopyKeepsEveryBit(t *testing.T) {
	source, destination := allocate(t, 1000), allocate(t, 1000)
	const negativeZero, signallingNaN = 0x80000000, 0x7F800001
	binary.NativeEndian.PutUint64(source.Bytes(), negativeZero<<32|signallingNaN)
	Repeat(source.Bytes(), 8)
	for _, vector := range allLoops() {
		clear(destination.Bytes())
		m := Mover{Sources: []uintptr{source.Address()}, Destinations: []uintptr{destination.Address()}}
		m.move(&vector, 0, 1000)
		require.Equal(t, source.Bytes(), destination.Bytes())
	}
}

func TestStreamingToDestinationsOfUnlikeAlignment(t *testing.T) {
	first, second := allocate(t, 2048), allocate(t, 2048)
	m := Mover{Destinations: []uintptr{first.Address(), second.Address() + 4}, Word: 0x07070707, Stream: true}
	m.Move(0, 2044)
	require.Equal(t, bytes.Repeat([]byte{7}, 2044), second.Bytes()[4:])
}

// BenchmarkMove names a set of loops by its place in allLoops.
func BenchmarkMove(b *testing.B) {
	const largest = 256 << 20
	var buffers [3]uintptr
	for i := range buffers {
		buffers[i] = allocate(b, largest).Address()
		Touch(b.Context(), 0, buffers[i], largest)
	}
	for _, size := range []uintptr{16 << 10, 4 << 20, largest} {
		for _, work := range []struct {
			name                  string
			sources, destinations int
		}{{"copy", 1, 1}, {"write", 0, 1}, {"read", 1, 0}, {"sum", 2, 1}, {"broadcast", 1, 2}} {
			m := Mover{Sources: buffers[:work.sources], Destinations: buffers[3-work.destinations:], Word: 1}
			for set, vector := range allLoops() {
				b.Run(fmt.Sprintf("%d/%s/%d", size, work.name, set), func(b *testing.B) {
					b.SetBytes(int64(size))
					for b.Loop() {
						for done := uintptr(0); done < size; done += MaxMoveBytes {
							m.move(&vector, done, min(size, MaxMoveBytes))
						}
					}
				})
			}
		}
	}
}
