package host

import "golang.org/x/sys/cpu"

// cachedLoops lists the loops with ordinary stores that this CPU can run, fastest first.
func cachedLoops() []loops {
	var supported []loops
	// VBMI2 marks Ice Lake, Zen 4 and later. Earlier CPUs lower their clock for 512-bit work.
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512VBMI2 {
		supported = append(supported, loops{sum: sumAVX512, write: writeAVX512, read: readAVX512})
	}
	if cpu.X86.HasAVX2 {
		supported = append(supported, loops{sum: sumAVX2, write: writeAVX2, read: readAVX2})
	}
	return append(supported, portable)
}

// streamedLoops has no use for AVX-512: memory is the limit, and Zen 5 copies more slowly with it.
func streamedLoops() loops {
	if !cpu.X86.HasAVX2 {
		return portable
	}
	return loops{sum: sumStreamedAVX2, write: writeStreamedAVX2, read: readAVX2, fence: fenceStores}
}

func sumAVX2(destination uintptr, sources []uintptr, offset, bytes uintptr)
func sumStreamedAVX2(destination uintptr, sources []uintptr, offset, bytes uintptr)
func sumAVX512(destination uintptr, sources []uintptr, offset, bytes uintptr)

func writeAVX2(destination uintptr, word uint32, offset, bytes uintptr)
func writeStreamedAVX2(destination uintptr, word uint32, offset, bytes uintptr)
func writeAVX512(destination uintptr, word uint32, offset, bytes uintptr)

func readAVX2(source, offset, bytes uintptr)
func readAVX512(source, offset, bytes uintptr)

func fenceStores()
