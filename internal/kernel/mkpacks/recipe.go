package main

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"transferbench/internal/kernel"
	"transferbench/internal/rocm"
)

const mainSource = "kernels.cpp"

// module is one compilation.
type module struct {
	name string
	args []string
}

// recipe lists the modules of a target's pack, in the order in which they are unpacked.
func recipe(target, flags string) []module {
	// Without a compilation-unit ID, a compiler's name and a folder, the bytes are the same wherever they are built.
	base := slices.Concat(rocm.TargetFlags(target), strings.Fields(flags),
		[]string{"-std=c++17", "-fuse-cuid=none", "-fno-ident", "-ffile-compilation-dir=.", mainSource})
	if !kernel.IsPTX(target) {
		// Version 5 is the newest that ROCm 6.0 loads.
		args := append(base, "--no-gpu-bundle-output", "-mcode-object-version=5", "-DCOMMON", define(kernel.Variants()...))
		if target == kernel.TensorTarget {
			args = append(args, "-DBULK")
		}
		return []module{{kernel.CommonModule, args}}
	}

	ptx := func(name, selection string) module {
		// PTX 8.0 is that of CUDA 12.0.
		return module{name, slices.Concat(base, []string{"-S", "--cuda-feature=+ptx80", selection})}
	}
	if target == kernel.BulkPTXTarget {
		return []module{ptx(kernel.Module(target, kernel.Bulk), "-DBULK")}
	}
	modules := []module{ptx(kernel.CommonModule, "-DCOMMON")}
	for _, variant := range kernel.Variants() {
		modules = append(modules, ptx(kernel.Module(target, variant.ID()), define(variant)))
	}
	return modules
}

func define(variants ...kernel.Variant) string {
	var text strings.Builder
	for _, v := range variants {
		fmt.Fprintf(&text, "VARIANT(%d,%d,%d,%d)", v.Unroll, v.WordSize, v.Temporal, v.Bound)
	}
	return "-DVARIANTS=" + text.String()
}

// inputHash covers all that decides a pack's bytes, apart from the compiler.
func inputHash(sourceDir string, modules []module) (string, error) {
	source := os.DirFS(sourceDir)
	files, err := fs.ReadDir(source, ".")
	if err != nil {
		return "", fmt.Errorf("kernel source in %s: %w", sourceDir, err)
	}
	hash := sha256.New()
	for _, file := range files {
		text, err := fs.ReadFile(source, file.Name())
		if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "%q %q\n", file.Name(), text)
	}
	for _, m := range modules {
		fmt.Fprintf(hash, "%q %q\n", m.name, m.args)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
