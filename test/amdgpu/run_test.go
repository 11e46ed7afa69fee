package amdgpu

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/kernel"
	"transferbench/internal/memory"
	"transferbench/internal/pattern"
	"transferbench/pkg/transfer"
)

// device runs kernels: the emulator, or the host through the fake ROCm.
type device interface {
	waveSize() int
	upload(data []byte) uintptr
	download(address uintptr, bytes int) []byte
	launch(id kernel.ID, copies, blocks, threads int, argument []byte)
}

// margin is the floats around a destination that no kernel may touch.
const margin = 32

func content(p pattern.Pattern, words int) []byte {
	var data []byte
	for i := range uint64(words) {
		data = binary.LittleEndian.AppendUint32(data, p.Word(i))
	}
	return data
}

// padded puts data between margins, and skew floats off alignment.
func padded(data []byte, skew int) []byte {
	edge := []byte{0xEE, 0xEE, 0xEE, 0xEE}
	return slices.Concat(bytes.Repeat(edge, margin+skew), data, bytes.Repeat(edge, margin))
}

type shape struct {
	floats, skew, sources, destinations int
	members, threads, waveOrder         int
	byWave, copyOnly                    bool
}

var shapes = []shape{
	{floats: 1, sources: 1, destinations: 1, members: 1, threads: 64},
	{floats: 17001, skew: 3, sources: 1, destinations: 1, members: 2, threads: 64, waveOrder: 1, copyOnly: true},
	{floats: 9011, skew: 1, sources: 3, destinations: 2, members: 1, threads: 64, waveOrder: 2},
	{floats: 7003, sources: 0, destinations: 2, members: 3, threads: 128, waveOrder: 3},
	{floats: 5002, skew: 31, sources: 2, destinations: 1, members: 3, threads: 128, waveOrder: 4, byWave: true},
	{floats: 4355, sources: 1, destinations: 1, members: 1, threads: 256, waveOrder: 5},
	{floats: 777, skew: 2, sources: 8, destinations: 8, members: 2, threads: 64},
}

// job is a transfer that is set up on a device.
type job struct {
	device
	shape
	variant               kernel.Variant
	data                  pattern.Pattern
	from, to              []uintptr
	parts                 []kernel.Part
	stampsAt              uintptr
	wavesPerBlock, blocks int
}

func newJob(d device, variant kernel.Variant, s shape) *job {
	j := &job{device: d, shape: s, variant: variant, data: pattern.New(&transfer.DataOptions{}, 1, 0), blocks: s.members}
	place := func(p pattern.Pattern) uintptr {
		return d.upload(padded(content(p, s.floats), s.skew)) + uintptr(4*(margin+s.skew))
	}
	for i := range s.sources {
		j.from = append(j.from, place(j.data.Source(i)))
	}
	for range s.destinations {
		j.to = append(j.to, place(j.data.Sum(s.sources).Poison()))
	}
	team := kernel.Team{Size: s.members, Waves: s.threads / d.waveSize(), Unroll: variant.Unroll, WaveOrder: s.waveOrder}
	if s.byWave {
		j.wavesPerBlock, j.blocks, team.Waves = team.Waves, (s.members+team.Waves-1)/team.Waves, 1
	}
	for member := range s.members {
		j.parts = append(j.parts, team.Part(member, j.from, j.to, 0, 4*int64(s.floats)))
	}
	return j
}

func (j *job) args() kernel.TransferArgs {
	j.stampsAt = j.upload(kernel.SliceBytes(make([]kernel.Stamp, len(j.parts))))
	return kernel.TransferArgs{
		Parts: j.upload(kernel.SliceBytes(j.parts)), Stamps: j.stampsAt, PartCount: uint32(len(j.parts)), SubIterations: 1,
		WavesPerBlock: uint32(j.wavesPerBlock), CopyOnly: uint32(bit(j.copyOnly)),
	}
}

func (j *job) run(copies int) {
	args := j.args()
	j.launch(j.variant.ID(), copies, j.blocks, j.threads, kernel.Bytes(&args))
}

// verify demands the exact sum in every destination, nothing beside it, and a stamp from every part.
func (j *job) verify(t *testing.T) []kernel.Stamp {
	want := padded(content(j.data.Sum(j.sources), j.floats), j.skew)
	for _, to := range j.to {
		got := j.download(to-uintptr(4*(margin+j.skew)), len(want))
		require.True(t, bytes.Equal(want, got), "%s on %+v wrote other bytes", j.variant.ID(), j.shape)
	}
	stamps := make([]kernel.Stamp, len(j.parts))
	copy(kernel.SliceBytes(stamps), j.download(j.stampsAt, len(kernel.SliceBytes(stamps))))
	for _, stamp := range stamps {
		require.Positive(t, stamp.Start)
		require.Greater(t, stamp.Stop, stamp.Start)
	}
	return stamps
}

func testTransfers(t *testing.T, d device, variants []kernel.Variant) {
	for _, variant := range variants {
		for _, s := range shapes {
			j := newJob(d, variant, s)
			j.run(1)
			j.verify(t)
		}
	}
}

func testData(t *testing.T, d device) {
	const words, blocks = 2500, 2
	for name, options := range map[string]transfer.DataOptions{
		"default": {}, "repeated": {FillPattern: []byte("twelve bytes")}, "compressible": {FillCompress: []int{20, 20, 20, 20, 20}},
	} {
		for _, sources := range []int{0, 1, 3} {
			t.Run(fmt.Sprint(name, " sum of ", sources), func(t *testing.T) {
				p := pattern.New(&options, 2, 5).Sum(sources)
				args, nothingWrong := memory.DataArgs(&p), uint64(math.MaxUint64)
				start := d.upload(padded(make([]byte, 4*words), 0))
				args.Data, args.Words, args.Blocks = start+4*margin, words, blocks
				args.Unit = d.upload(kernel.SliceBytes(append(p.Words, 0)))
				firstWrong := func() uint64 {
					args.FirstWrong = d.upload(kernel.Bytes(&nothingWrong))
					d.launch(kernel.Check, 1, blocks, kernel.DataThreads, kernel.Bytes(&args))
					return binary.LittleEndian.Uint64(d.download(args.FirstWrong, 8))
				}

				d.launch(kernel.Fill, 1, blocks, kernel.DataThreads, kernel.Bytes(&args))
				want := padded(content(p, words), 0)
				require.Equal(t, want, d.download(start, len(want)))
				assert.Equal(t, nothingWrong, firstWrong())

				damaged := content(p, words)
				for _, word := range []int{1301, 1302, 2100, words - 1} {
					damaged[4*word] ^= 1
				}
				args.Data = d.upload(damaged)
				assert.EqualValues(t, 1301, firstWrong())
			})
		}
	}
}
