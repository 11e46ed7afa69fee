// Command mkpacks compiles the kernel source into one pack per target. `make kernels` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"transferbench/internal/kernel"
	"transferbench/internal/rocm"
)

// pinnedCompiler alone may replace the committed packs, so that anyone can reproduce their bytes.
const pinnedCompiler = "Debian clang version 22.1.8"

// Folders, from the top of the source tree.
const (
	sourceDir    = "internal/kernel/src"
	committedDir = "internal/kernel/packs"
	localDir     = "build/kernels"
)

var defaultTargets = []string{
	"gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1102",
	"gfx1150", "gfx1151", "gfx1200", "gfx1201", "gfx1250", kernel.PTXTarget, kernel.BulkPTXTarget,
}

const release = "Release"

// buildTypes avoids -O0, at which the kernels outgrow a GPU's scratch memory.
var buildTypes = map[string]string{release: "-O3", "Debug": "-O1 -g -ggdb3", "DebugFast": "-O1 -gline-tables-only"}

type options struct {
	tree, rocmPath, compiler, buildType, flags, targets string
}

func main() {
	var o options
	flag.StringVar(&o.tree, "tree", ".", "top of the source tree")
	flag.StringVar(&o.rocmPath, "rocm-path", "", "ROCm installation")
	flag.StringVar(&o.compiler, "compiler", "", "kernel compiler")
	flag.StringVar(&o.buildType, "build-type", release, "Release, Debug or DebugFast")
	flag.StringVar(&o.flags, "flags", "", "compiler flags to use instead of the build type's")
	flag.StringVar(&o.targets, "targets", "", "targets, separated by spaces, commas or semicolons (default all)")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, os.Getenv, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mkpacks:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, getenv func(string) string, log io.Writer) error {
	flags, known := buildTypes[o.buildType]
	if !known {
		return fmt.Errorf("BUILD_TYPE is %q, but must be Release, Debug or DebugFast", o.buildType)
	}
	if o.flags != "" {
		flags = o.flags
	}
	compiler, err := chooseCompiler(ctx, o, getenv, log)
	if err != nil {
		return err
	}
	dir := committedDir
	if flags != buildTypes[release] || compiler.Version != pinnedCompiler {
		dir = filepath.Join(localDir, o.buildType)
	}

	b := builder{compiler: compiler, flags: flags, sourceDir: filepath.Join(o.tree, sourceDir), packDir: filepath.Join(o.tree, dir), log: log}
	if err := b.build(ctx); err != nil {
		return err
	}
	stale, err := b.manifest.stale(b.sourceDir)
	if err != nil {
		return err
	}
	for _, target := range stale {
		fmt.Fprintf(log, "%-8s stale: its pack is from other source, and was not asked for\n", target)
		delete(b.manifest, target)
	}
	if dir == committedDir {
		fmt.Fprintf(log, "The packs are in %s; `make build` embeds them.\n", dir)
		return nil
	}
	fmt.Fprintf(log, "The packs are in %[1]s; `make build KERNEL_PACKS=%[1]s` embeds them.\n", dir)
	return b.manifest.writeOverlay(b.packDir, filepath.Join(o.tree, committedDir))
}

// chooseCompiler drops default targets that the compiler does not know, but none that was asked for.
func chooseCompiler(ctx context.Context, o options, getenv func(string) string, log io.Writer) (rocm.Compiler, error) {
	install, err := rocm.Find(rocm.NewSettings(o.rocmPath, getenv))
	if err != nil {
		return rocm.Compiler{}, err
	}
	fmt.Fprintln(log, "ROCm:", install)

	asked := strings.Fields(strings.NewReplacer(",", " ", ";", " ").Replace(o.targets))
	targets := slices.Compact(slices.Sorted(slices.Values(asked)))
	if len(asked) == 0 {
		targets = defaultTargets
	}
	compiler, err := install.FindCompiler(ctx, rocm.NewCompilerSettings(o.compiler, getenv), targets)
	if err != nil {
		return compiler, err
	}
	fmt.Fprintln(log, "Compiler:", compiler)

	for _, target := range targets {
		switch {
		case strings.Contains(target, ":") || kernel.IsPTX(target) && !slices.Contains(defaultTargets, target):
			return compiler, fmt.Errorf("no GPU would load a pack for %s: name a plain gfx architecture, %s or %s",
				target, kernel.PTXTarget, kernel.BulkPTXTarget)
		case slices.Contains(compiler.Targets, target):
		case len(asked) > 0:
			return compiler, fmt.Errorf("%s does not know %s, which is in GPU_TARGETS", compiler.Path, target)
		default:
			fmt.Fprintf(log, "%-8s left out: the compiler does not know it\n", target)
		}
	}
	return compiler, nil
}
