package pattern

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"transferbench/internal/host"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

var dataOfEachMode = []transfer.DataOptions{
	{},
	{FillPattern: []byte{1, 2, 3}},
	{FillCompress: []int{20, 20, 20, 20, 20}},
}

// hostPool has more cores than any machine needs to have, so that large buffers are always divided.
func hostPool(tb testing.TB) *host.Pool {
	pool := host.NewPool([]topology.Node{{CPUs: []int{0, 1, 2, 3, 4, 5, 6, 7}}}, 1, true)
	tb.Cleanup(pool.Close)
	return pool
}

func TestGeneratedWordsFollowTheDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SampledFrom(dataOfEachMode).Draw(t, "data")
		p := New(&data, rapid.IntRange(0, 1000).Draw(t, "test"), 3)
		if rapid.Bool().Draw(t, "source") {
			p = p.Source(rapid.IntRange(0, transfer.MaxBuffers-1).Draw(t, "position"))
		} else {
			p = p.Sum(rapid.IntRange(0, transfer.MaxBuffers).Draw(t, "sources"))
		}
		if rapid.Bool().Draw(t, "poison") {
			p = p.Poison()
		}
		index := rapid.SampledFrom([]uint64{0, 1<<32 - 200, 3 << 32}).Draw(t, "base") + rapid.Uint64Range(0, 300).Draw(t, "index")
		out := make([]byte, 4*rapid.SampledFrom([]int{1, 31, 32, 33, 500}).Draw(t, "words"))

		p.generate(out, index)

		for i := 0; i < len(out); i += 4 {
			require.Equal(t, p.Word(index+uint64(i/4)), binary.LittleEndian.Uint32(out[i:]), "byte %d", i)
		}
	})
}

func TestCheckFindsTheFirstWrongWord(t *testing.T) {
	pool := hostPool(t)
	for _, bytes := range []int{4, 1000, 5<<20 + 12} {
		for mode, options := range dataOfEachMode {
			t.Run(fmt.Sprintf("%d bytes in mode %d", bytes, mode), func(t *testing.T) {
				p, data := New(&options, 1, 2).Sum(1), make([]byte, bytes)
				require.NoError(t, p.Fill(t.Context(), pool, 0, data))
				require.NoError(t, p.Check(t.Context(), pool, 0, data, 0))

				for _, offset := range []int{bytes - 4, bytes / 8 * 4, 0} {
					data[offset+1]++
					var mismatch *Mismatch
					require.ErrorAs(t, p.Check(t.Context(), pool, 0, data, 0), &mismatch)
					assert.Equal(t, Mismatch{int64(offset), binary.LittleEndian.Uint32(data[offset:]), p.Word(uint64(offset / 4))}, *mismatch)
				}
			})
		}
	}
}

func TestCheckOfAPiece(t *testing.T) {
	pool, p, data := hostPool(t), New(&transfer.DataOptions{}, 1, 0).Sum(3), make([]byte, 64<<10)
	require.NoError(t, p.Fill(t.Context(), pool, 0, data))

	require.NoError(t, p.Check(t.Context(), pool, 0, data[1028:], 1028))
	var mismatch *Mismatch
	require.ErrorAs(t, p.Check(t.Context(), pool, 0, data[1028:], 1024), &mismatch, "shifted data")
	assert.EqualValues(t, 1024, mismatch.Offset)
}

func TestCheckTellsPoison(t *testing.T) {
	pool, p, data := hostPool(t), New(&transfer.DataOptions{}, 1, 0).Sum(1), make([]byte, 4096)
	poison := p.Poison()
	require.NoError(t, poison.Fill(t.Context(), pool, 0, data))
	assert.ErrorContains(t, p.Check(t.Context(), pool, 0, data, 0), "never written")
}

func BenchmarkFillAndCheck(b *testing.B) {
	pool := hostPool(b)
	for _, bytes := range []int64{4 << 10, 256 << 20} {
		memory, err := host.Alloc(b.Context(), 0, bytes)
		require.NoError(b, err)
		p := New(&transfer.DataOptions{}, 1, 0).Sum(1)
		for _, work := range []struct {
			name string
			run  func() error
		}{
			{"fill", func() error { return p.Fill(b.Context(), pool, 0, memory.Bytes()) }},
			{"check", func() error { return p.Check(b.Context(), pool, 0, memory.Bytes(), 0) }},
		} {
			b.Run(fmt.Sprintf("%s/%d", work.name, bytes), func(b *testing.B) {
				b.SetBytes(bytes)
				b.ReportAllocs()
				for b.Loop() {
					require.NoError(b, work.run())
				}
			})
		}
		require.NoError(b, memory.Free())
	}
}
