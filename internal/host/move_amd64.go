package host

import "golang.org/x/sys/cpu"

// supportedLoops lists what this CPU can run, fastest first.
func supportedLoops() []loops {
	var supported []loops
	// VBMI2 marks Ice Lake, Zen 4 and later. Earlier CPUs lower their clock for 512-bit work.
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512VBMI2 {
		supported = append(supported, loops{sumAVX512, writeAVX512, readAVX512, fenceStores})
	}
	if cpu.X86.HasAVX2 {
		supported = append(supported, loops{sumAVX2, writeAVX2, readAVX2, fenceStores})
	}
	return append(supported, portable)
}

//go:noescape
func sumAVX2(destination uintptr, sources []uintptr, offset, bytes uintptr, stream bool)
func writeAVX2(destination uintptr, word uint32, offset, bytes uintptr, stream bool)
func readAVX2(source, offset, bytes uintptr)

//go:noescape
func sumAVX512(destination uintptr, sources []uintptr, offset, bytes uintptr, stream bool)
func writeAVX512(destination uintptr, word uint32, offset, bytes uintptr, stream bool)
func readAVX512(source, offset, bytes uintptr)

func fenceStores()
