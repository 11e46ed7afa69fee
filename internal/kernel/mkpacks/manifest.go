package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"transferbench/internal/kernel"
)

const manifestName = "manifest.json"

// manifest lists, by target, the packs that were really built.
type manifest map[string]entry

type entry struct {
	Compiler string `json:"compiler"`
	Flags    string `json:"flags"`
	// Inputs is the hash of the source and of every argument to the compiler.
	Inputs string `json:"inputs_sha256"`
	Pack   string `json:"pack_sha256"`
	Bytes  int    `json:"bytes"`
}

// describing returns the entry with the hash and size of a pack.
func (e entry) describing(pack []byte) entry {
	e.Pack, e.Bytes = fmt.Sprintf("%x", sha256.Sum256(pack)), len(pack)
	return e
}

func packPath(dir, target string) string { return filepath.Join(dir, target+kernel.PackSuffix) }

func readManifest(dir string) (manifest, error) {
	m, path := manifest{}, filepath.Join(dir, manifestName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// isCurrent reports whether a target's pack is there, unchanged, and was built as wanted.
func (m manifest) isCurrent(dir, target string, wanted entry) bool {
	pack, err := os.ReadFile(packPath(dir, target))
	return err == nil && m[target] == wanted.describing(pack)
}

// stale lists the targets whose packs were built from other source than there is now.
func (m manifest) stale(sourceDir string) ([]string, error) {
	var targets []string
	for _, target := range slices.Sorted(maps.Keys(m)) {
		inputs, err := inputHash(sourceDir, recipe(target, m[target].Flags))
		if err != nil {
			return nil, err
		}
		if inputs != m[target].Inputs {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

// writeOverlay makes the file with which `go build -overlay` embeds these packs, from dir, instead of the committed ones.
func (m manifest) writeOverlay(dir, committedDir string) error {
	committed, err := readManifest(committedDir)
	if err != nil {
		return err
	}
	replace := map[string]string{}
	for target := range committed {
		replace[packPath(committedDir, target)] = ""
	}
	for target := range m {
		replace[packPath(committedDir, target)] = packPath(dir, target)
	}
	return writeJSON(filepath.Join(dir, "overlay.json"), struct{ Replace map[string]string }{replace})
}

func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
