package main

import (
	"math"
	"regexp"
	"strconv"
)

// target is a command and what it should reach.
type target struct{ command, goal string }

var nineRows = []target{
	{"256M 1 1 (G0->G0->G0)", "1.5x"},
	{"256M 1 8 (G0->G0->G0)", "1.75x"},
	{"256M 1 32 (G0->G0->G0)", "2.8x"},
	{"256M 1 132 (G0->G0->G0)", "2.5x"},
	{"1G 1 132 (G0->G0->G0)", "1.4x"},
	{"1G 1 132 (G0->G0->N0)", "2x"},
	{"1G 1 132 (N0->G0->G0)", "1.9x"},
	{"256M 1 8 (G0G0G0G0->G0->G0)", "2x"},
	{"256M 1 1 (C0->G0->G0)", "4x"},
}

func (b *bench) bandwidth() {
	b.nine("Bandwidth, executor row, GB/s", true, func(command string) float64 { return b.peer.run(command).gbps() })
}

// tuned gives TransferBench v1.60 its largest block and unroll, with and without a single team.
func (b *bench) tuned() {
	widest := b.peer.with("GFX_BLOCK_SIZE=512", "GFX_UNROLL=8")
	b.nine("Bandwidth beside TransferBench at its best settings, GB/s", false, func(command string) float64 {
		return max(widest.with("GFX_SINGLE_TEAM=0").run(command).gbps(), widest.with("GFX_SINGLE_TEAM=1").run(command).gbps())
	})
}

func (b *bench) nine(title string, goals bool, peer func(command string) float64) {
	if !b.hasGPU {
		return
	}
	heading(title, "Test", "TransferBench", "Ours", "Ratio", "Target")
	goal := func(text string) string {
		if goals {
			return text
		}
		return ""
	}
	product := 1.0
	for _, t := range nineRows {
		theirs, ours := peer(t.command), b.ours.typical(t.command, outcome.gbps).gbps()
		product *= ours / theirs
		row(code(t.command), figure(theirs), figure(ours), ratio(ours, theirs), goal(t.goal))
	}
	row("Geometric mean", "", "", ratio(math.Pow(product, 1/float64(len(nineRows))), 1), goal("2x"))
}

var nvbandwidthSum = regexp.MustCompile(`SUM \w+ ([\d.]+)`)

func (b *bench) engines() {
	if !b.hasGPU {
		return
	}
	heading("Beside nvbandwidth, GB/s", "Test", "Its test", "nvbandwidth", "Ours", "Ratio", "Target")
	for _, t := range []struct{ command, theirs, goal string }{
		{"1G 1 132 (G0->G0->G0)", "device_local_copy", "0.98x"},
		{"1G 1 132 (G0->T0->G0)", "device_local_copy", ""},
		{"512M 1 1 (C0->D0->G0)", "host_to_device_memcpy_ce", "0.99x"},
		{"512M 1 1 (G0->D0->C0)", "device_to_host_memcpy_ce", "0.99x"},
		{"512M 1 132 (C0->G0->G0)", "host_to_device_memcpy_sm", ""},
		{"512M 1 132 (G0->G0->C0)", "device_to_host_memcpy_sm", ""},
	} {
		theirs, ours := b.nvbandwidth.exec("-t", t.theirs).first(nvbandwidthSum, 1), b.ours.typical(t.command, outcome.gbps).gbps()
		row(code(t.command), t.theirs, figure(theirs), figure(ours), ratio(ours, theirs), t.goal)
	}
}

func (b *bench) shortest() {
	heading("Shortest time, executor row, µs", "Test", "TransferBench", "Ours", "Ratio", "Target")
	for _, t := range []target{{"4K 1 1 (G0->G0->G0)", "10 µs"}, {"4K 1 1 (C0->D0->G0)", "15 µs"}, {"4K 1 4 (C0->C0->C0)", "5 µs"}} {
		if b.runnable(t.command) {
			theirs, ours := b.peer.typical(t.command, outcome.micros).micros(), b.ours.typical(t.command, outcome.micros).micros()
			row(code(t.command), figure(theirs), figure(ours), ratio(theirs, ours), t.goal)
		}
	}
}

// likeNVBandwidth is each host-GPU and local bandwidth that nvbandwidth gives for one GPU, at its size.
const likeNVBandwidth = `1 1 (C0->D0->G0)
1 1 (G0->D0->C0)
2 1 (C0->D0->G0) (G0->D0->C0)
1 132 (C0->G0->G0)
1 132 (G0->G0->C0)
2 66 (C0->G0->G0) (G0->G0->C0)
1 1 (G0->D0->G0)
`

func (b *bench) wall() {
	heading("Wall time of the whole command, s", "Command", "Peer", "Ours", "Ratio", "Target", "Our peak MiB")
	compare := func(name string, theirs outcome, t target) {
		ours, peerTime, faster := b.ours.typical(t.command, outcome.seconds), figure(theirs.wall).String(), ""
		if theirs.failure == "stopped" {
			peerTime, faster = "over "+peerTime, "over "
		}
		row(name, peerTime, figure(ours.wall), faster+ratio(theirs.wall, ours.wall), t.goal, figure(ours.peakMiB))
	}
	if b.hasGPU {
		for _, t := range []target{
			{"256M 1 8 (G0->G0->G0)", "4x"}, {"1G 1 132 (G0->G0->G0)", "12x"}, {"8G 1 132 (G0->G0->G0)", "80x, 500 MiB"},
			{"0 1 132 (G0->G0->G0)", "10x"}, {"p2p", "3x"}, {"scaling", "15x"},
		} {
			compare(code(t.command), b.peer.typical(t.command, outcome.seconds), t)
		}
		compare("What nvbandwidth measures", b.nvbandwidth.exec(), target{b.file(likeNVBandwidth, 1) + " 512M", "5x"})
	}
	for _, command := range []string{"help", "--version", "dryrun 1M 1 1 (C0->C0->C0)"} {
		compare(code(command), program{}.exec(), target{command, "0.03 s"})
	}
}

var baselineFigure = regexp.MustCompile(`([\d.]+)`)

func (b *bench) cpu() {
	heading("CPU executor, one thread, 256 MiB, GB/s", "Transfer", "Baseline", "Ours", "Ratio", "Target")
	for _, t := range []struct{ work, route, goal string }{
		{"copy", "(C0->C0->C0)", "1x"}, {"write", "(N0->C0->C0)", "1x"}, {"read", "(C0->C0->N0)", "4x"},
		{"sum", "(C0C0->C0->C0)", "2.5x"}, {"broadcast", "(C0->C0->C0C0)", "1.5x"},
	} {
		printed := func(o outcome) float64 { return o.first(baselineFigure, 1) }
		theirs := printed(b.baseline.typical(t.work+" "+strconv.Itoa(256<<20), printed))
		ours := b.ours.typical("256M 1 1 "+t.route, outcome.gbps).gbps()
		row(code(t.route), figure(theirs), figure(ours), ratio(ours, theirs), t.goal)
	}
}
