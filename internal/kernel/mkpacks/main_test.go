package main

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/kernel"
	"transferbench/internal/testenv"
)

func TestCommittedPacksAreCurrent(t *testing.T) {
	dir := filepath.Join(testenv.Root(t), committedDir)
	built, err := readManifest(dir)
	require.NoError(t, err)
	require.Subset(t, slices.Collect(maps.Keys(built)), defaultTargets)

	total := 0
	for target, e := range built {
		inputs, err := inputHash(filepath.Join(testenv.Root(t), sourceDir), recipe(target, buildTypes[release]))
		require.NoError(t, err)
		wanted := entry{Compiler: pinnedCompiler, Flags: buildTypes[release], Inputs: inputs}
		assert.True(t, built.isCurrent(dir, target, wanted), "the pack for %s is stale: run `make kernels`", target)
		total += e.Bytes
	}
	assert.Less(t, total, 3<<20)
}

// workshop is a source tree of its own, with a stand-in for clang that writes its last argument as the module.
type workshop struct {
	*testing.T
	options
}

func newWorkshop(t *testing.T, version string) workshop {
	w := workshop{t, options{tree: t.TempDir(), buildType: release}}
	w.compiler = filepath.Join(w.tree, "clang++")
	w.write("clang++", `#!/bin/sh
		case "$*" in
		--version) echo '`+version+`';;
		*gfx1250*) exit 1;;
		-o*) for last; do :; done; echo "$last" >"$2";;
		esac`)
	w.write(sourceDir+"/"+mainSource, "// first")
	return w
}

func (w workshop) write(name, content string) {
	path := filepath.Join(w.tree, name)
	require.NoError(w, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(w, os.WriteFile(path, []byte(content), 0o755))
}

func (w workshop) try(targets string) (string, error) {
	var log strings.Builder
	w.targets, w.rocmPath = targets, w.tree
	err := run(w.Context(), w.options, func(string) string { return "" }, &log)
	return log.String(), err
}

func (w workshop) build(targets string) string {
	log, err := w.try(targets)
	require.NoError(w, err)
	return log
}

func (w workshop) built(dir string) []string {
	m, err := readManifest(filepath.Join(w.tree, dir))
	require.NoError(w, err)
	return slices.Sorted(maps.Keys(m))
}

func TestOnlyWhatChangedIsBuilt(t *testing.T) {
	w := newWorkshop(t, pinnedCompiler)
	assert.Contains(t, w.build("gfx942"), "gfx942   built")
	log := w.build("gfx942;gfx90a,gfx942")
	assert.Contains(t, log, "gfx942   up to date")
	assert.Contains(t, log, "gfx90a   built")
	assert.Equal(t, []string{"gfx90a", "gfx942"}, w.built(committedDir))

	w.write(committedDir+"/gfx90a"+kernel.PackSuffix, "damaged")
	assert.Contains(t, w.build("gfx90a"), "gfx90a   built")
	w.write(sourceDir+"/"+mainSource, "// second")
	assert.Regexp(t, "gfx942   built.*\ngfx90a   stale", w.build("gfx942"))
}

func TestOnlyThePinnedReleaseReplacesCommittedPacks(t *testing.T) {
	for name, change := range map[string]func(*workshop){
		"another compiler": func(w *workshop) { w.compiler = newWorkshop(w.T, "AMD clang version 22.1.8").compiler },
		"other flags":      func(w *workshop) { w.flags = "-O2" },
		"Debug":            func(w *workshop) { w.buildType = "Debug" },
		"DebugFast":        func(w *workshop) { w.buildType = "DebugFast" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkshop(t, pinnedCompiler)
			w.build("gfx906")
			change(&w)
			w.build("gfx908")
			w.write(sourceDir+"/"+mainSource, "// makes gfx908 stale, and so keeps it out of the overlay")
			dir := filepath.Join(localDir, w.buildType)
			assert.Contains(t, w.build("gfx942"), "make build KERNEL_PACKS="+dir)
			assert.Equal(t, []string{"gfx906"}, w.built(committedDir))
			assert.Equal(t, []string{"gfx908", "gfx942"}, w.built(dir))

			text, err := os.ReadFile(filepath.Join(w.tree, dir, "overlay.json"))
			require.NoError(t, err)
			var overlay struct{ Replace map[string]string }
			require.NoError(t, json.Unmarshal(text, &overlay))
			committed := filepath.Join(w.tree, committedDir)
			assert.Equal(t, map[string]string{
				packPath(committed, "gfx906"): "", packPath(committed, "gfx942"): packPath(filepath.Join(w.tree, dir), "gfx942"),
			}, overlay.Replace)
		})
	}
}

func TestADefaultTargetMayBeLeftOut(t *testing.T) {
	w := newWorkshop(t, pinnedCompiler)
	assert.Contains(t, w.build(""), "gfx1250  left out")
	assert.Len(t, w.built(committedDir), len(defaultTargets)-1)
}

func TestRefusals(t *testing.T) {
	w := newWorkshop(t, pinnedCompiler)
	for targets, want := range map[string]string{
		"gfx942 gfx1250": "does not know gfx1250, which is in GPU_TARGETS",
		"gfx942:xnack+":  "name a plain gfx architecture",
		"sm_80":          "no GPU would load a pack for sm_80",
	} {
		_, err := w.try(targets)
		require.ErrorContains(t, err, want)
	}
	w.buildType = "release"
	_, err := w.try("gfx942")
	require.ErrorContains(t, err, `BUILD_TYPE is "release"`)
	assert.Empty(t, w.built(committedDir))
}

// This also shows that a committed pack is what its manifest says it is.
func TestTheCommittedBytesCanBeReproducedElsewhere(t *testing.T) {
	w := workshop{t, options{tree: t.TempDir(), buildType: release, compiler: testenv.NeedProgram(t, "clang++-22")}}
	if !strings.Contains(testenv.Run(t, exec.Command(w.compiler, "--version")), pinnedCompiler) {
		t.Skip("needs " + pinnedCompiler)
	}
	require.NoError(t, os.CopyFS(filepath.Join(w.tree, sourceDir), os.DirFS(filepath.Join(testenv.Root(t), sourceDir))))
	w.build("gfx942 " + kernel.BulkPTXTarget)
	committed, err := readManifest(filepath.Join(testenv.Root(t), committedDir))
	require.NoError(t, err)
	again, err := readManifest(filepath.Join(w.tree, committedDir))
	require.NoError(t, err)
	require.Len(t, again, 2)
	assert.Subset(t, committed, again)
}

func TestBuildTypesHaveDistinctFlags(t *testing.T) {
	goFlags, cFlags, kernelFlags := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for buildType, flags := range buildTypes {
		show := exec.Command("make", "-s", "-C", testenv.Root(t), "BUILD_TYPE="+buildType, "--eval", `show: ; @echo "$(GO_BUILD_FLAGS)|$(CGO_CFLAGS)"`, "show")
		show.Env = []string{"PATH=" + os.Getenv("PATH")}
		forGo, forC, _ := strings.Cut(testenv.Run(t, show), "|")
		goFlags[forGo], cFlags[forC], kernelFlags[flags] = true, true, true
	}
	assert.Equal(t, []int{3, 3, 3}, []int{len(goFlags), len(cFlags), len(kernelFlags)})
}
