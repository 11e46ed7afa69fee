package rocm

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// queryTimeout bounds a question to a compiler, which may sit on a dead network mount.
const queryTimeout = 30 * time.Second

// CompilerSettings is what the user said about the kernel compiler.
type CompilerSettings struct {
	// Path is the explicit setting: KERNEL_CXX on make's command line.
	Path string
	// EnvPath and SearchPath are the variables CXX and PATH.
	EnvPath, SearchPath string
}

// NewCompilerSettings joins the explicit setting, which may be empty, with the environment.
func NewCompilerSettings(explicit string, getenv func(string) string) CompilerSettings {
	return CompilerSettings{Path: explicit, EnvPath: getenv("CXX"), SearchPath: getenv("PATH")}
}

// Compiler is a clang that can build kernels.
type Compiler struct {
	Path   string
	Source Source
	// Version is as the compiler states it: "Debian clang version 22.1.8".
	Version string
	// Targets are those of the wanted ones that it knows: at least one.
	Targets []string
}

// String says where the compiler is, what it is and how it was found.
func (c Compiler) String() string {
	return fmt.Sprintf("%s (%s, from %s)", c.Path, c.Version, c.Source)
}

// FindCompiler returns the first of the explicit setting, CXX, the installation's compilers and, without
// an installation, the system's clang that knows some of the targets. A named compiler never falls through.
func (i Install) FindCompiler(ctx context.Context, settings CompilerSettings, targets []string) (Compiler, error) {
	candidates, source := i.compilers(settings)
	var reasons []string
	for _, path := range candidates {
		compiler := Compiler{Path: path, Source: source}
		err := compiler.examine(ctx, targets)
		if err == nil {
			return compiler, nil
		}
		reasons = append(reasons, fmt.Sprintf("%s %v", path, err))
	}
	return Compiler{}, fmt.Errorf("no kernel compiler from %s: %s; name a clang with KERNEL_CXX", source, strings.Join(reasons, ", "))
}

func (i Install) compilers(settings CompilerSettings) ([]string, Source) {
	switch {
	case settings.Path != "":
		return resolve(settings.SearchPath, settings.Path), FromSetting
	case settings.EnvPath != "":
		return resolve(settings.SearchPath, settings.EnvPath), FromCXX
	case i.Root == "":
		return resolve(settings.SearchPath, "clang++-22", "clang++"), FromSearchPath
	}
	var paths []string
	for _, name := range []string{"bin/amdclang++", "llvm/bin/amdclang++", "llvm/bin/clang++", "bin/hipcc"} {
		paths = append(paths, filepath.Join(i.Root, name))
	}
	return paths, FromRoot
}

// resolve looks bare names up as a shell does. One that is not found stays, for the error to name.
func resolve(searchPath string, names ...string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = name
		if filepath.Base(name) != name {
			paths[i], _ = filepath.Abs(name) // fails only without a working directory, where the name finds nothing
		} else if found := programsOnPath(searchPath, name); len(found) > 0 {
			paths[i] = found[0]
		}
	}
	return paths
}

// examine runs the compiler, which also exposes an amdclang++ stub that lacks the program behind it.
func (c *Compiler) examine(ctx context.Context, targets []string) error {
	if !filepath.IsAbs(c.Path) || !exists(c.Path) {
		return errors.New("does not exist")
	}
	banner, err := c.query(ctx, "--version")
	if err != nil {
		return fmt.Errorf("does not run (%w)", err)
	}
	if c.Version = string(regexp.MustCompile(`.*clang version \S+`).Find(banner)); c.Version == "" {
		return errors.New("is not a clang")
	}
	for _, target := range targets {
		if _, err := c.query(ctx, append(TargetFlags(target), "-###", "-S", "/dev/null")...); err == nil {
			c.Targets = append(c.Targets, target)
		}
	}
	if len(c.Targets) == 0 {
		return fmt.Errorf("does not know %s", strings.Join(targets, " or "))
	}
	return nil
}

func (c *Compiler) query(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, c.Path, args...)
	command.WaitDelay = time.Second
	return command.Output()
}

// TargetFlags make clang compile device code alone for an AMD (gfx) or NVIDIA (sm_) target, without a vendor's files.
func TargetFlags(target string) []string {
	language := "hip"
	if strings.HasPrefix(target, "sm_") {
		language = "cuda"
	}
	return []string{"-x", language, "--offload-arch=" + target, "--cuda-device-only", "-nogpuinc", "-nogpulib"}
}
