// Package rocm finds a ROCm installation, its libraries and a compiler for the kernels.
//
// The program and the kernel build share this search, so that they cannot disagree.
package rocm

import (
	"fmt"
	"os"
	"path/filepath"
)

// Settings is what the user said about where ROCm is. The zero value looks in /opt/rocm alone.
type Settings struct {
	// Path is the explicit setting: --rocm-path, or ROCM_PATH on make's command line.
	Path string
	// EnvPath and SearchPath are the variables ROCM_PATH and PATH.
	EnvPath, SearchPath string
}

// NewSettings joins the explicit setting, which may be empty, with the environment.
func NewSettings(explicit string, getenv func(string) string) Settings {
	return Settings{Path: explicit, EnvPath: getenv("ROCM_PATH"), SearchPath: getenv("PATH")}
}

// Source says how something was found, in words that follow "from".
type Source string

// The sources, strongest first.
const (
	FromSetting    Source = "the explicit setting"
	FromROCmPath   Source = "ROCM_PATH"
	FromCXX        Source = "CXX"
	FromSearchPath Source = "PATH"
	FromRoot       Source = "the ROCm root"
	FromDefault    Source = "the default location"
)

const defaultRoot = "/opt/rocm"

// Install is a ROCm installation. The zero value means that there is none.
type Install struct {
	Root   string
	Source Source
}

// Find returns the first of the explicit setting, ROCM_PATH, a ROCm compiler on PATH and /opt/rocm.
// Finding nothing is no error. A named path that is not a directory is one, and never falls through.
func Find(settings Settings) (Install, error) { return find(settings, defaultRoot) }

func find(settings Settings, fallback string) (Install, error) {
	switch {
	case settings.Path != "":
		return named(settings.Path, FromSetting)
	case settings.EnvPath != "":
		return named(settings.EnvPath, FromROCmPath)
	}
	if root := rootOnPath(settings.SearchPath); root != "" {
		return Install{root, FromSearchPath}, nil
	}
	if isDir(fallback) {
		return Install{fallback, FromDefault}, nil
	}
	return Install{}, nil
}

func named(path string, source Source) (Install, error) {
	if !isDir(path) {
		return Install{}, fmt.Errorf("ROCm path %q, from %s, does not exist or is not a directory", path, source)
	}
	root, err := filepath.Abs(path)
	return Install{root, source}, err
}

// rootOnPath passes over compilers that belong to no ROCm.
func rootOnPath(searchPath string) string {
	for _, compiler := range programsOnPath(searchPath, "amdclang++", "clang++") {
		if root := rootAbove(compiler); root != "" {
			return root
		}
		if target, err := filepath.EvalSymlinks(compiler); err == nil {
			if root := rootAbove(target); root != "" {
				return root
			}
		}
	}
	return ""
}

// rootAbove covers the layouts bin, llvm/bin and lib/llvm/bin.
func rootAbove(compiler string) string {
	root := filepath.Dir(compiler)
	for range 3 {
		root = filepath.Dir(root)
		for _, dir := range []string{"lib", "lib64"} {
			if exists(filepath.Join(root, dir, HIP[len(HIP)-1])) {
				return root
			}
		}
	}
	return ""
}

// programsOnPath lists every match, name by name. Like os/exec, it ignores relative directories.
func programsOnPath(searchPath string, names ...string) []string {
	var found []string
	for _, name := range names {
		for _, dir := range filepath.SplitList(searchPath) {
			if path := filepath.Join(dir, name); filepath.IsAbs(path) && exists(path) {
				found = append(found, path)
			}
		}
	}
	return found
}

// Library is the file names of one library, most wanted first.
type Library []string

// The libraries of ROCm 6 and 7.
var (
	HIP = Library{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"}
	HSA = Library{"libhsa-runtime64.so.1", "libhsa-runtime64.so"}
	SMI = Library{"libamd_smi.so.27", "libamd_smi.so.26", "libamd_smi.so"}
)

// Locate returns what to give the dynamic loader: the library's file under the root and nowhere else or,
// without an installation, its bare names, which is how a distribution's packages are found.
func (i Install) Locate(library Library) ([]string, error) {
	if i.Root == "" {
		return library, nil
	}
	for _, dir := range []string{"lib", "lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"} {
		for _, name := range library {
			if path := filepath.Join(i.Root, dir, name); exists(path) {
				return []string{path}, nil
			}
		}
	}
	return nil, fmt.Errorf("no %s in lib or lib64 of %s", library[len(library)-1], i)
}

// String says where the installation is and how it was found.
func (i Install) String() string {
	if i.Root == "" {
		return "none in ROCM_PATH, on PATH or at " + defaultRoot
	}
	return fmt.Sprintf("%s (from %s)", i.Root, i.Source)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
