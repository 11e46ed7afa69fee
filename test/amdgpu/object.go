// Package amdgpu tests the AMD machine code that is shipped: it disassembles a pack, and runs gfx9 kernels
// one instruction at a time. It knows values, not time: nothing here checks waits, caches or speed.
package amdgpu

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/kernel"
	"transferbench/internal/testenv"
)

// descriptor is the record beside each kernel that tells the GPU how to start it.
type descriptor struct {
	SharedBytes, ScratchBytes, ArgumentBytes uint32
	_                                        [40]byte
	Resources                                uint32
	Properties                               uint16
	_                                        [6]byte
}

func (d descriptor) waveSize() int { return 64 >> (d.Properties >> 10 & 1) }

// object is the code object of one target, as the binary embeds it.
type object struct {
	tb          testing.TB
	path        string
	descriptors map[kernel.ID]descriptor
}

func unpack(tb testing.TB, target string) *object {
	image, err := kernel.Load(target, kernel.Fill)
	require.NoError(tb, err)
	o := &object{tb, filepath.Join(tb.TempDir(), target), map[kernel.ID]descriptor{}}
	require.NoError(tb, os.WriteFile(o.path, image, 0o644))

	file, err := elf.NewFile(bytes.NewReader(image))
	require.NoError(tb, err)
	symbols, err := file.DynamicSymbols()
	require.NoError(tb, err)
	for _, symbol := range symbols {
		if name, ok := strings.CutSuffix(symbol.Name, ".kd"); ok {
			section := file.Sections[symbol.Section]
			var d descriptor
			_, err := binary.Decode(image[section.Offset+symbol.Value-section.Addr:], binary.LittleEndian, &d)
			require.NoError(tb, err)
			o.descriptors[kernel.ID(name)] = d
		}
	}
	return o
}

// line is one instruction as LLVM writes it.
type line struct {
	address uint64
	text    string
}

type listing []line

var instructionLine = regexp.MustCompile(`(?m)^\t(.*?) *// ([0-9A-F]+):`)

func (o *object) disassemble(id kernel.ID) listing {
	objdump := testenv.NeedProgram(o.tb, "llvm-objdump-22")
	text := testenv.Run(o.tb, exec.Command(objdump, fmt.Sprintf("--disassemble-symbols=%s", id), o.path))
	var code listing
	for _, match := range instructionLine.FindAllStringSubmatch(text, -1) {
		address, err := strconv.ParseUint(match[2], 16, 64)
		require.NoError(o.tb, err)
		code = append(code, line{address, match[1]})
	}
	require.NotEmpty(o.tb, code, "no kernel %s", id)
	return code
}

// matching returns the instructions that match a regular expression.
func (code listing) matching(pattern string) listing {
	expression := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(code), func(l line) bool { return !expression.MatchString(l.text) })
}
