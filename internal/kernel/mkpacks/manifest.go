package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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

// writeOverlay makes the file with which `go build -overlay` embeds the packs of dir instead of the committed ones.
func writeOverlay(dir, committed string) error {
	replace := map[string]string{}
	for _, from := range []string{committed, dir} {
		built, err := readManifest(from)
		if err != nil {
			return err
		}
		for target := range built {
			replace[packPath(committed, target)] = ""
			if from == dir {
				replace[packPath(committed, target)] = packPath(dir, target)
			}
		}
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
