package host

import "slices"

const (
	// MaxMoveBytes is the most that one call of Move may cover. Assembly cannot be pre-empted,
	// so a longer one would hold up the garbage collector, and with it every goroutine.
	MaxMoveBytes = 1 << 20

	lineBytes = 64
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

// loops is one set of inner loops. Each covers whole turns from an offset into its buffers.
type loops struct {
	sum   func(destinations, sources []uintptr, offset, bytes uintptr)
	write func(destination uintptr, word uint32, offset, bytes uintptr)
	read  func(source, offset, bytes uintptr)
	// A turn is a power of 2 bytes. What does not fill one is left to rest.
	turn uintptr
	rest *loops
	// oneByOne gives sum a single destination at a time.
	oneByOne bool
	// fence is set for loops that stream, and waits for their stores. They need destinations on a cache line.
	fence func()
}

var (
	portable = loops{sum: sumPortable, write: writePortable, read: readPortable, turn: 4, oneByOne: true}
	// cached and streamed are the fastest loops of this CPU for data that fits its cache and data that does not.
	cached, streamed = cachedLoops()[0], streamedLoops()[0]
)

// Move works on a range of all buffers, of at most MaxMoveBytes.
func (m *Mover) Move(offset, bytes int64) {
	vector := &cached
	if m.Stream && alignedAlike(m.Destinations) {
		vector = &streamed
	}
	m.move(vector, uintptr(offset), uintptr(bytes))
}

func alignedAlike(addresses []uintptr) bool {
	return !slices.ContainsFunc(addresses, func(address uintptr) bool { return (address-addresses[0])%lineBytes != 0 })
}

func (m *Mover) move(vector *loops, offset, bytes uintptr) {
	aligned := m.Destinations
	if len(aligned) == 0 {
		aligned = m.Sources
	}
	head, end := min(-(aligned[0]+offset)%lineBytes, bytes), offset+bytes
	m.cover(&portable, offset, head)
	for l, at := vector, offset+head; at < end; l = l.rest {
		turns := (end - at) &^ (l.turn - 1)
		m.cover(l, at, turns)
		at += turns
	}
	if vector.fence != nil {
		vector.fence()
	}
}

func (m *Mover) cover(l *loops, offset, bytes uintptr) {
	switch {
	case bytes == 0:
	case len(m.Destinations) == 0:
		for _, source := range m.Sources {
			l.read(source, offset, bytes)
		}
	case len(m.Sources) == 0:
		for _, destination := range m.Destinations {
			l.write(destination, m.Word, offset, bytes)
		}
	case len(m.Destinations) == 1 || !l.oneByOne:
		l.sum(m.Destinations, m.Sources, offset, bytes)
	default:
		for end := offset + bytes; offset < end; offset += passBytes {
			for i := range m.Destinations {
				l.sum(m.Destinations[i:i+1], m.Sources, offset, min(passBytes, end-offset))
			}
		}
	}
}
