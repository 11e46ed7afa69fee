// Command tables prints the tables of docs/performance.md: transferbench beside its peers, in one run on one machine.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// bench is the programs to compare. All but ours may be missing.
type bench struct {
	ours, peer, nvbandwidth, baseline program
	hasGPU                            bool
	scratch                           string
}

var tables = map[string]func(*bench){
	"bandwidth": (*bench).bandwidth,
	"tuned":     (*bench).tuned,
	"engines":   (*bench).engines,
	"shortest":  (*bench).shortest,
	"wall":      (*bench).wall,
	"cpu":       (*bench).cpu,
	"wide":      (*bench).wide,
	"growth":    (*bench).growth,
	"presets":   (*bench).presets,
	"honesty":   (*bench).honesty,
}

func main() {
	var b bench
	flag.StringVar(&b.ours.path, "ours", "bin/transferbench", "our binary")
	flag.StringVar(&b.peer.path, "peer", "", "a TransferBench binary")
	flag.StringVar(&b.nvbandwidth.path, "nvbandwidth", "", "an nvbandwidth binary")
	flag.StringVar(&b.baseline.path, "baseline", "", "bench/baseline.c, compiled")
	flag.Parse()
	if err := b.print(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "tables:", err)
		os.Exit(1)
	}
}

func (b *bench) print(names []string) (err error) {
	if len(names) == 0 {
		names = strings.Fields("bandwidth tuned engines shortest wall cpu wide growth presets honesty")
	}
	for _, name := range names {
		if tables[name] == nil {
			return fmt.Errorf("there is no table %q; there are %v", name, slices.Sorted(maps.Keys(tables)))
		}
	}
	if b.scratch, err = os.MkdirTemp("", "transferbench-tables"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)

	first := b.ours.run("4K 1 1 (G0->G0->G0)")
	if b.hasGPU = first.failure == ""; b.hasGPU {
		fmt.Printf("The first command took %.2f s, with any compiling by the driver.\n", first.wall)
	} else {
		fmt.Println("There is no GPU, so the rows that need one are left out.")
	}
	for _, name := range names {
		tables[name](b)
	}
	return nil
}

// runnable tells whether this machine has what a command needs.
func (b *bench) runnable(command string) bool {
	return b.hasGPU || !strings.Contains(command, "G0")
}

func heading(title string, columns ...string) {
	fmt.Printf("\n## %s\n\n| %s |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func row(cells ...any) {
	for _, cell := range cells {
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}
