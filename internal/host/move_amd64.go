package host

import "golang.org/x/sys/cpu"

// The turns of the loops that go straight, and of those that take pages in rotation.
const stepBytes, fourPages = 256, 4 * 4096

// hasAVX512 leaves out the CPUs before Ice Lake and Zen 4, which lack VBMI2 and lower their clock for 512-bit work.
func hasAVX512() bool { return cpu.X86.HasAVX512F && cpu.X86.HasAVX512VBMI2 }

// cachedLoops lists the loops with ordinary stores that this CPU can run, fastest first.
func cachedLoops() []loops {
	var supported []loops
	if hasAVX512() {
		supported = append(supported, loops{sum: sumAVX512, write: writeAVX512, read: readAVX512, turn: stepBytes, rest: &portable, oneByOne: true})
	}
	if cpu.X86.HasAVX2 {
		supported = append(supported, loops{sum: sumAVX2, write: writeAVX2, read: readAVX2, turn: stepBytes, rest: &portable, oneByOne: true})
	}
	return append(supported, portable)
}

// streamedLoops is the same for non-temporal stores.
//
// An Intel core waits for memory unless it has many streams going. Zen is fastest with one stream of AVX2 stores,
// and some generations are ten times slower with several.
func streamedLoops() []loops {
	if !cpu.X86.HasAVX2 {
		return []loops{portable}
	}
	straight := loops{sum: sumStreamedAVX2, write: writeStreamedAVX2, read: readAVX2, turn: stepBytes, rest: &portable, oneByOne: true, fence: fenceStores}
	var rotating []loops
	if hasAVX512() {
		rotating = append(rotating, loops{sum: sumPagesAVX512, write: writeStreamedAVX2, read: readPagesAVX512, turn: fourPages, rest: &straight, fence: fenceStores})
	}
	rotating = append(rotating, loops{sum: sumPagesAVX2, write: writeStreamedAVX2, read: readPagesAVX2, turn: fourPages, rest: &straight, fence: fenceStores})
	if isIntel() {
		return append(rotating, straight)
	}
	return append([]loops{straight}, rotating...)
}

func sumAVX2(destinations, sources []uintptr, offset, bytes uintptr)
func sumAVX512(destinations, sources []uintptr, offset, bytes uintptr)
func sumStreamedAVX2(destinations, sources []uintptr, offset, bytes uintptr)
func sumPagesAVX2(destinations, sources []uintptr, offset, bytes uintptr)
func sumPagesAVX512(destinations, sources []uintptr, offset, bytes uintptr)

func writeAVX2(destination uintptr, word uint32, offset, bytes uintptr)
func writeAVX512(destination uintptr, word uint32, offset, bytes uintptr)
func writeStreamedAVX2(destination uintptr, word uint32, offset, bytes uintptr)

func readAVX2(source, offset, bytes uintptr)
func readAVX512(source, offset, bytes uintptr)
func readPagesAVX2(source, offset, bytes uintptr)
func readPagesAVX512(source, offset, bytes uintptr)

func fenceStores()
func isIntel() bool
