package kernel

import (
	"archive/tar"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/zstd"
)

//go:embed packs
var packs embed.FS

// TensorTarget is the one AMD target that has the Bulk kernel.
const TensorTarget = "gfx1250"

// The packs for NVIDIA: the driver finishes their PTX for any GPU of that generation or a later one.
const (
	PTXTarget     = "sm_70"
	BulkPTXTarget = "sm_90"
)

// A pack is a zstd-compressed tar file of modules.
const (
	// PackSuffix follows the target in the name of a pack's file.
	PackSuffix = ".tar.zst"
	// CommonModule holds every kernel that has no module named after it.
	CommonModule = "common"
)

// ErrNoPack means that the binary has no kernels for a GPU.
var ErrNoPack = errors.New("no kernels")

// Targets lists the embedded packs.
func Targets() []string {
	files, _ := fs.Glob(packs, "packs/*"+PackSuffix) // fails only on a bad pattern
	for i, file := range files {
		files[i] = strings.TrimSuffix(strings.TrimPrefix(file, "packs/"), PackSuffix)
	}
	return files
}

// Module names the module that holds a kernel on an architecture. Kernels with the same one need one Load.
//
// AMD has one code object for all. NVIDIA has a module per variant, because its driver compiles all that it loads.
func Module(arch string, id ID) string {
	if IsPTX(arch) && (id == Bulk || strings.HasPrefix(string(id), "transfer_")) {
		return string(id)
	}
	return CommonModule
}

// IsPTX reports whether an architecture, such as sm_90 or gfx942, is NVIDIA's.
func IsPTX(arch string) bool { return strings.HasPrefix(arch, "sm_") }

// Load unpacks the module that holds a kernel for a GPU's architecture: an AMD code object, or PTX that ends in NUL.
func Load(arch string, id ID) ([]byte, error) {
	target, err := targetFor(arch, id)
	if err != nil {
		return nil, err
	}
	pack, err := packs.Open("packs/" + target + PackSuffix)
	if err != nil {
		return nil, fmt.Errorf("%w for %s in this binary, which has %s; in the source tree, `make kernels GPU_TARGETS=%s` builds them",
			ErrNoPack, arch, strings.Join(Targets(), " "), target)
	}
	defer pack.Close()
	module, err := unpack(pack, Module(arch, id))
	if err != nil {
		return nil, fmt.Errorf("unpack kernel %s for %s: %w", id, target, err)
	}
	if IsPTX(arch) {
		module = append(module, 0)
	}
	return module, nil
}

func targetFor(arch string, id ID) (string, error) {
	if !IsPTX(arch) {
		return arch, nil
	}
	target := PTXTarget
	if id == Bulk {
		target = BulkPTXTarget
	}
	// A longer name is a later generation: sm_100 follows sm_90.
	if cmp.Or(cmp.Compare(len(arch), len(target)), cmp.Compare(arch, target)) < 0 {
		return "", fmt.Errorf("%w for %s: %s needs %s or later", ErrNoPack, arch, id, target)
	}
	return target, nil
}

// unpack decompresses no further than the module's end.
func unpack(pack io.Reader, name string) ([]byte, error) {
	stream, err := zstd.NewReader(pack, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if err != nil {
			return nil, fmt.Errorf("looking for module %s: %w", name, err)
		}
		if header.Name == name {
			module := make([]byte, header.Size, header.Size+1)
			_, err := io.ReadFull(archive, module)
			return module, err
		}
	}
}
