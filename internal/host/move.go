package host

import (
	"encoding/binary"
	"math"
)

const (
	// MaxMoveBytes is the most that one call of Move may cover. Assembly cannot be pre-empted,
	// so a longer one would hold up the garbage collector, and with it every goroutine.
	MaxMoveBytes = 1 << 20

	lineBytes = 64
	// stepBytes is one turn of a vector loop.
	stepBytes = 256
	// passBytes of each source stay in the cache from one destination to the next.
	passBytes = 16 << 10
)

// Mover does the work of a transfer on the CPU: it adds its sources as floats, in order, and writes the sum to each
// destination. A single source is copied bit for bit. Addresses are multiples of 4, outside the Go heap.
type Mover struct {
	Sources, Destinations []uintptr
	// Word is written when there is no source.
	Word uint32
	// Stream writes past the cache, which is faster for data that does not fit in it.
	Stream bool
}

// loops is the inner loops for one instruction set. Each covers whole steps from an offset into its buffers.
// With stream, the destination must be on a cache line.
type loops struct {
	sum   func(destination uintptr, sources []uintptr, offset, bytes uintptr, stream bool)
	write func(destination uintptr, word uint32, offset, bytes uintptr, stream bool)
	read  func(source, offset, bytes uintptr)
	// fence waits for streamed stores.
	fence func()
}

var portable = loops{sumPortable, writePortable, readPortable, func() {}}

// fastest is the loops that suit this CPU.
var fastest = supportedLoops()[0]

// Move works on a range of all buffers, of at most MaxMoveBytes. The stores have left the core when it returns.
func (m *Mover) Move(offset, bytes int64) { m.move(&fastest, uintptr(offset), uintptr(bytes)) }

func (m *Mover) move(vector *loops, offset, bytes uintptr) {
	aligned := m.Destinations
	if len(aligned) == 0 {
		aligned = m.Sources
	}
	head := min(-(aligned[0]+offset)%lineBytes, bytes)
	body := (bytes - head) / stepBytes * stepBytes
	m.pass(&portable, offset, head)
	m.pass(&portable, offset+head+body, bytes-head-body)

	// Destinations take turns: some CPUs are ten times slower with several streams of stores at once.
	stride := body
	if len(m.Destinations) > 1 && len(m.Sources) > 0 {
		stride = passBytes
	}
	for done := uintptr(0); done < body; done += stride {
		m.pass(vector, offset+head+done, min(stride, body-done))
	}
	if m.Stream {
		vector.fence()
	}
}

func (m *Mover) pass(l *loops, offset, bytes uintptr) {
	if bytes == 0 {
		return
	}
	if len(m.Destinations) == 0 {
		for _, source := range m.Sources {
			l.read(source, offset, bytes)
		}
	}
	for _, destination := range m.Destinations {
		stream := m.Stream && (destination+offset)%lineBytes == 0
		if len(m.Sources) == 0 {
			l.write(destination, m.Word, offset, bytes, stream)
		} else {
			l.sum(destination, m.Sources, offset, bytes, stream)
		}
	}
}

// The portable loops take any number of words.

func sumPortable(destination uintptr, sources []uintptr, offset, bytes uintptr, _ bool) {
	if len(sources) == 1 {
		copy(View(destination+offset, int64(bytes)), View(sources[0]+offset, int64(bytes)))
		return
	}
	end := offset + bytes
	// Four sums at once keep the adders busy.
	for ; offset+16 <= end; offset += 16 {
		first := (*[4]float32)(pointer(sources[0] + offset))
		a, b, c, d := first[0], first[1], first[2], first[3]
		for _, source := range sources[1:] {
			next := (*[4]float32)(pointer(source + offset))
			a, b, c, d = a+next[0], b+next[1], c+next[2], d+next[3]
		}
		out := (*[4]float32)(pointer(destination + offset))
		out[0], out[1], out[2], out[3] = a, b, c, d
	}
	for ; offset < end; offset += 4 {
		sum := *(*float32)(pointer(sources[0] + offset))
		for _, source := range sources[1:] {
			sum += *(*float32)(pointer(source + offset))
		}
		*(*uint32)(pointer(destination + offset)) = math.Float32bits(sum)
	}
}

func writePortable(destination uintptr, word uint32, offset, bytes uintptr, _ bool) {
	data := View(destination+offset, int64(bytes))
	binary.NativeEndian.PutUint32(data, word)
	Repeat(data, 4)
}

// Repeat fills data with copies of its first unit of bytes.
func Repeat(data []byte, unit int) {
	for filled := unit; filled < len(data); {
		filled += copy(data[filled:], data[:unit])
		if unit < passBytes {
			unit = filled
		}
	}
}

func readPortable(source, offset, bytes uintptr) { fold(View(source+offset, int64(bytes))) }

// fold is kept apart, with a result, so that the compiler cannot drop its loads.
//
//go:noinline
func fold(data []byte) (bits uint64) {
	order := binary.NativeEndian
	for ; len(data) >= 32; data = data[32:] {
		bits ^= order.Uint64(data) ^ order.Uint64(data[8:]) ^ order.Uint64(data[16:]) ^ order.Uint64(data[24:])
	}
	for _, b := range data {
		bits ^= uint64(b)
	}
	return bits
}
