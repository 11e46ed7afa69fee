package rocm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Stand-ins for compilers. The clangs know gfx942 alone.
const (
	clang      = "#!/bin/sh\ncase \"$*\" in --version) echo 'AMD clang version 19.0.0git (x)';; *=gfx942\\ *) ;; *) exit 1;; esac\n"
	gcc        = "#!/bin/sh\necho 'g++ 12.2.0'\n"
	brokenStub = "#!/bin/sh\nexit 1\n"
)

// tree makes files, or with "-> target" links, and returns a function that gives paths among them.
func tree(t *testing.T, files map[string]string) (at func(names ...string) string) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	at = func(names ...string) string { return top + "/" + strings.Join(names, ":"+top+"/") }
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(at(name)), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			require.NoError(t, os.Symlink(at(target), at(name)))
		} else {
			require.NoError(t, os.WriteFile(at(name), []byte(content), 0o755))
		}
	}
	return at
}

func TestFind(t *testing.T) {
	at := tree(t, map[string]string{
		"a/lib/libamdhip64.so": "", "a/bin/amdclang++": clang,
		"b/lib64/libamdhip64.so": "", "b/lib/llvm/bin/clang++": clang,
		"x/y/links/clang++": "-> b/lib/llvm/bin/clang++", "x/y/usr/clang++": clang, "opt/.keep": "",
	})
	for name, c := range map[string]struct {
		settings Settings
		want     Install
	}{
		"the setting first":       {Settings{at("b"), at("a"), at("a/bin")}, Install{at("b"), FromSetting}},
		"then the variable":       {Settings{"", at("b"), at("a/bin")}, Install{at("b"), FromROCmPath}},
		"amdclang before clang":   {Settings{SearchPath: at("b/lib/llvm/bin", "a/bin")}, Install{at("a"), FromSearchPath}},
		"past a stranger's clang": {Settings{SearchPath: at("x/y/usr", "b/lib/llvm/bin")}, Install{at("b"), FromSearchPath}},
		"through a link":          {Settings{SearchPath: at("x/y/links")}, Install{at("b"), FromSearchPath}},
		"the default last":        {Settings{SearchPath: at("x/y/usr")}, Install{at("opt"), FromDefault}},
	} {
		got, err := find(c.settings, at("opt"))
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}

	none, err := find(Settings{}, at("absent"))
	require.NoError(t, err)
	assert.Zero(t, none)
}

func TestANamedPathNeverFallsThrough(t *testing.T) {
	at := tree(t, map[string]string{"good/lib/libamdhip64.so": "", "file": ""})
	_, err := find(Settings{Path: at("typo"), EnvPath: at("good")}, at("good"))
	require.ErrorContains(t, err, at("typo")+`", from the explicit setting`)
	_, err = find(Settings{EnvPath: at("file")}, at("good"))
	require.ErrorContains(t, err, at("file")+`", from ROCM_PATH`)
}

func TestLibrariesComeFromTheRootAlone(t *testing.T) {
	at := tree(t, map[string]string{"r/lib64/libamdhip64.so.6": "", "r/lib64/libamdhip64.so": ""})
	install := Install{at("r"), FromSetting}
	names, err := install.Locate(HIP)
	require.NoError(t, err)
	assert.Equal(t, []string{at("r/lib64/libamdhip64.so.6")}, names)
	_, err = install.Locate(SMI)
	require.ErrorContains(t, err, "no libamd_smi.so in lib or lib64 of "+at("r"))

	names, err = Install{}.Locate(HSA)
	require.NoError(t, err)
	assert.Equal(t, []string(HSA), names)
}

func TestFindCompiler(t *testing.T) {
	at := tree(t, map[string]string{
		"full/bin/amdclang++": clang, "full/llvm/bin/clang++": clang,
		"wheel/bin/amdclang++": brokenStub, "wheel/llvm/bin/amdclang++": clang,
		"usr/clang++": clang, "usr/mine": clang, "usr/g++": gcc, "bare/.keep": "",
	})
	find := func(root, explicit, cxx string, targets ...string) (Compiler, error) {
		return Install{Root: root}.FindCompiler(t.Context(), CompilerSettings{explicit, cxx, at("usr")}, targets)
	}
	for want, c := range map[string]struct{ root, explicit, cxx string }{
		"usr/mine":                  {at("full"), "mine", "clang++"},
		"full/llvm/bin/clang++":     {at("full"), "", at("full/llvm/bin/clang++")},
		"full/bin/amdclang++":       {root: at("full")},
		"wheel/llvm/bin/amdclang++": {root: at("wheel")},
		"usr/clang++":               {},
	} {
		compiler, err := find(c.root, c.explicit, c.cxx, "gfx950", "gfx942")
		require.NoError(t, err)
		assert.Equal(t, at(want), compiler.Path)
		assert.Equal(t, "AMD clang version 19.0.0git", compiler.Version)
		assert.Equal(t, []string{"gfx942"}, compiler.Targets)
	}
	for want, c := range map[string]struct{ root, explicit, cxx, target string }{
		"from the explicit setting: typo does not exist": {at("full"), "typo", "clang++", "gfx942"},
		"from CXX: " + at("usr/g++") + " is not a clang": {at("full"), "", "g++", "gfx942"},
		at("bare/llvm/bin/clang++") + " does not exist":  {root: at("bare"), target: "gfx942"},
		"amdclang++ does not know gfx950":                {root: at("full"), target: "gfx950"},
	} {
		_, err := find(c.root, c.explicit, c.cxx, c.target)
		assert.ErrorContains(t, err, want)
	}
}
