package host

import "encoding/binary"

// The portable loops are plain Go, and take any number of words and one destination.

func sumPortable(destinations, sources []uintptr, offset, bytes uintptr) {
	destination := destinations[0]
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
		*(*float32)(pointer(destination + offset)) = sum
	}
}

func writePortable(destination uintptr, word uint32, offset, bytes uintptr) {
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
