package main

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"transferbench/internal/rocm"
)

// builder brings the packs of a compiler's targets up to date.
type builder struct {
	compiler           rocm.Compiler
	flags              string
	sourceDir, packDir string

	cores      *semaphore.Weighted
	scratchDir string

	mu       sync.Mutex // guards the rest
	log      io.Writer
	manifest manifest
}

func (b *builder) build(ctx context.Context) (err error) {
	if err := os.MkdirAll(b.packDir, 0o755); err != nil {
		return err
	}
	if b.manifest, err = readManifest(b.packDir); err != nil {
		return err
	}
	if b.scratchDir, err = os.MkdirTemp("", "mkpacks"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratchDir)

	b.cores = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))
	group, ctx := errgroup.WithContext(ctx)
	for _, target := range b.compiler.Targets {
		group.Go(func() error { return b.buildTarget(ctx, target) })
	}
	return group.Wait()
}

func (b *builder) buildTarget(ctx context.Context, target string) error {
	modules := recipe(target, b.flags)
	inputs, err := inputHash(b.sourceDir, modules)
	if err != nil {
		return err
	}
	wanted := entry{Compiler: b.compiler.Version, Flags: b.flags, Inputs: inputs}
	if b.isCurrent(target, wanted) {
		return nil
	}

	compiled := make([][]byte, len(modules))
	group, ctx := errgroup.WithContext(ctx)
	for i, m := range modules {
		group.Go(func() (err error) {
			compiled[i], err = b.compile(ctx, target, m)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	pack, err := archive(modules, compiled)
	if err != nil {
		return err
	}
	return b.save(target, wanted, pack)
}

func (b *builder) isCurrent(target string, wanted entry) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.manifest.isCurrent(b.packDir, target, wanted) {
		return false
	}
	fmt.Fprintf(b.log, "%-8s up to date\n", target)
	return true
}

// save records each pack as it is finished, so that an interrupted build resumes.
func (b *builder) save(target string, built entry, pack []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := os.WriteFile(packPath(b.packDir, target), pack, 0o644); err != nil {
		return err
	}
	b.manifest[target] = built.describing(pack)
	fmt.Fprintf(b.log, "%-8s built, %d KiB\n", target, len(pack)>>10)
	return writeJSON(filepath.Join(b.packDir, manifestName), b.manifest)
}

func (b *builder) compile(ctx context.Context, target string, m module) ([]byte, error) {
	if err := b.cores.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer b.cores.Release(1)
	output := filepath.Join(b.scratchDir, target+"-"+m.name)
	command := exec.CommandContext(ctx, b.compiler.Path, append([]string{"-o", output}, m.args...)...)
	command.Dir = b.sourceDir
	if messages, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compile %s for %s: %w\n%s", m.name, target, err, messages)
	}
	return os.ReadFile(output)
}

func archive(modules []module, compiled [][]byte) ([]byte, error) {
	var plain bytes.Buffer
	files := tar.NewWriter(&plain)
	for i, m := range modules {
		if err := files.WriteHeader(&tar.Header{Name: m.name, Mode: 0o644, Size: int64(len(compiled[i]))}); err != nil {
			return nil, err
		}
		if _, err := files.Write(compiled[i]); err != nil {
			return nil, err
		}
	}
	if err := files.Close(); err != nil {
		return nil, err
	}
	// Like variants are neighbours, so a small window loses little and spares the loader a large buffer.
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithWindowSize(256<<10))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(plain.Bytes(), nil), encoder.Close()
}
