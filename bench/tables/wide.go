package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
)

// file writes a configuration file that repeats a text.
func (b *bench) file(text string, times int) string {
	file, err := os.CreateTemp(b.scratch, "*.cfg")
	if err != nil {
		panic(err)
	}
	defer file.Close()
	for range times {
		if _, err := file.WriteString(text); err != nil {
			panic(err)
		}
	}
	return file.Name()
}

func many(count int, route string) string {
	return fmt.Sprint(count, " 1 ", strings.Repeat(route, count))
}

// wide is shapes that nothing was tuned for.
func (b *bench) wide() {
	heading("Other shapes", "Test", "TransferBench GB/s", "Ours", "Ratio", "TransferBench s", "Ours", "Ratio")
	for _, command := range []string{
		"1000004 1 3 (G0->G0->G0)", "77777780 1 7 (G0->G0->G0)", "100000004 1 100 (G0->G0->G0)", "BYTE_OFFSET=4 64M 1 100 (G0->G0->G0)",
		"64M 1 100 (G0G0->G0->G0G0)", "16M 1 7 (G0G0G0G0G0G0G0G0->G0->G0)", "16M 1 100 (G0->G0->G0G0G0G0G0G0G0G0)",
		"64M 1 3 (G0->G0->C0)", "64M 1 100 (C0->G0->G0)", "64M 1 8 (M0->G0->M0)", "64M 1 1 (G0->D0->G0)", "64M 1 1 (H0->D0->G0)",
		"1M " + many(500, "(G0->G0->G0)"), "1M " + many(16, "(C0->D0->G0)"),
		"1000004 1 3 (C0->C0->C0)", "100000004 1 7 (C0->C0->C0)", "BYTE_OFFSET=4 64M 1 2 (C0C0C0->C0->C0C0)", "64M 1 100 (C0->C0->C0)",
		"64K " + many(500, "(C0->C0->C0)"),
	} {
		if !b.runnable(command) {
			continue
		}
		theirs, ours := b.peer.run(command), b.ours.typical(command, outcome.gbps)
		name, _, _ := strings.Cut(command, ")(")
		if name != command {
			name += ") ..."
		}
		row(code(name), figure(theirs.gbps()), figure(ours.gbps()), ratio(ours.gbps(), theirs.gbps()),
			figure(theirs.wall), figure(ours.wall), ratio(theirs.wall, ours.wall))
	}
}

// growth looks for costs that grow faster than their input.
func (b *bench) growth() {
	heading("Ten times the input", "Input", "Small, s", "Large, s", "Ratio", "Small, MiB", "Large, MiB", "Large, s to the first result")
	const small = "1 1 (C0->C0->C0)\n"
	for _, t := range []struct{ name, small, large string }{
		{"25,000 and 250,000 tests in a file", b.file(small, 25_000) + " 16", b.file(small, 250_000) + " 16"},
		{"The same with `--json`", b.file(small, 25_000) + " 16 --json " + b.file("", 0), b.file(small, 250_000) + " 16 --json " + b.file("", 0)},
		{"50 and 500 CPU transfers", "64K " + many(50, "(C0->C0->C0)"), "64K " + many(500, "(C0->C0->C0)")},
		{"1,000 and 10,000 GPU tests", b.file("1 4 (G0->G0->G0)\n", 1000) + " 4K", b.file("1 4 (G0->G0->G0)\n", 10_000) + " 4K"},
		{"500 and 5,000 GPU transfers", "1M " + many(500, "(G0->G0->G0)"), "1M " + many(5000, "(G0->G0->G0)")},
		{"1.7 and 17 GB on the GPU", "1700000004 1 100 (G0->G0->G0)", "17000000004 1 100 (G0->G0->G0)"},
	} {
		if b.hasGPU || !strings.Contains(t.name, "GPU") {
			small, large := b.ours.run(t.small), b.ours.run(t.large)
			row(t.name, figure(small.wall), figure(large.wall), ratio(large.wall, small.wall),
				figure(small.peakMiB), figure(large.peakMiB), figure(large.firstResult))
		}
	}
}

// presets times every preset and `diagnose` at their defaults, but for a bound on the endless ones.
func (b *bench) presets() {
	heading("Presets", "Command", "Wall time, s")
	commands := []string{"diagnose"}
	for line := range strings.Lines(b.ours.exec("presets").output) {
		if name, _, ok := strings.Cut(line, "|"); ok && !slices.Contains([]string{"Preset", "help", "envvars"}, strings.TrimSpace(name)) {
			commands = append(commands, strings.TrimSpace(name))
		}
	}
	for _, command := range commands {
		o := b.ours.with("SWEEP_TEST_LIMIT=10", "SWEEP_FILE="+b.file("", 0)).run(command)
		if o.failure == "" {
			row(code(command), figure(o.wall))
		} else {
			row(code(command), o.failure)
		}
	}
}

// honesty checks that a figure does not depend on how it was reached.
func (b *bench) honesty() {
	if !b.hasGPU {
		return
	}
	heading("The same figure by other roads, GB/s", "Check", "One way", "The other", "Ratio")
	compare := func(name string, one, other float64) {
		row(name, figure(one), figure(other), fmt.Sprintf("%.3fx", other/one))
	}
	const line = " 1 132 (G0->G0->G0)"
	for _, command := range []string{"256M" + line, "256M 1 8 (G0->G0->G0)"} {
		var repeats []float64
		for range 10 {
			repeats = append(repeats, b.ours.run(command).gbps())
		}
		compare(code(command)+": slowest and fastest of 10 runs", slices.Min(repeats), slices.Max(repeats))
	}
	alone := b.ours.typical("256M"+line, outcome.gbps).gbps()
	last := func(o outcome) float64 {
		figures := append([]float64{math.NaN()}, o.numbers(executorRow, 1)...)
		return figures[len(figures)-1]
	}
	compare("256M alone, and last in a sweep", alone, last(b.ours.run("SWEEP_MAX_POW2=28 0"+line)))
	compare("256M alone, and on reused buffers", alone, last(b.ours.run(b.file(line+"\n", 3))))
	long := b.ours.run("8G" + line)
	compare("8G by events, and by the kernel's clock", long.gbps(), long.first(transferRow, 1))
	compare("8G by events, and by the host's clock", long.gbps(), long.first(totalRow, 1))

	launcher := program{"mpirun", []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"}}
	lent := launcher.exec("-np", "2", b.ours.path, "cmdline", "256M", "1 132 (R0G0->R0G0->R1G0)")
	compare("256M on one rank, and into the memory of a second", alone, lent.gbps())
}
