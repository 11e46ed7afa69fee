package transfer_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"transferbench/pkg/transfer"
)

func scan(text io.Reader) (lines []string, err error) {
	scanner := transfer.NewScanner("my.cfg", text)
	for scanner.Scan() {
		lines = append(lines, scanner.Line().Heading+scanner.Line().Text)
	}
	return lines, scanner.Err()
}

func TestScannerReadsFilesAsTheyAreSaved(t *testing.T) {
	const clean = "## Tïtle\n\n1 4 G0 G0 G1\n1 1 C0 C0 C0\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark": "\ufeff" + clean,
		"no last newline": strings.TrimSpace(clean),
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
	} {
		for _, reader := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			lines, err := scan(reader)
			require.NoError(t, err, name)
			assert.Equal(t, []string{"## Tïtle", "", "1 4 G0 G0 G1", "1 1 C0 C0 C0"}, lines, name)
		}
	}
}

type endless byte

func (e endless) Read(data []byte) (int, error) {
	for i := range data {
		data[i] = byte(e)
	}
	return len(data), nil
}

func TestScannerErrors(t *testing.T) {
	for want, text := range map[string]io.Reader{
		"my.cfg:3:9: executor X0":                     strings.NewReader("# caf\xe9\r\n1 1 C0 C0 C0\r\n 1 1 C0 X0 C0\r\n"),
		"my.cfg: this is a binary file":               strings.NewReader("\x7fELF\x02\x01\x01\x00"),
		"binary file":                                 endless(0),
		"my.cfg:1: the line is longer than the limit": endless('x'),
		"my.cfg: " + iotest.ErrTimeout.Error():        io.MultiReader(strings.NewReader("1 1 C0 C0 C0\n"), iotest.ErrReader(iotest.ErrTimeout)),
	} {
		_, err := scan(text)
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkScanner(b *testing.B) {
	text := strings.Repeat("2 4 (G0->G0->G1) (G1G2->G1->G0)\n", 1000)
	for b.Loop() {
		_, err := scan(strings.NewReader(text))
		require.NoError(b, err)
	}
}

// However a file arrives, it has the same lines and the same error.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{"## a\r\n1 1 C0 C0 C0\r\r\n0", "\xff\xfe1\x00\n\x00", "\ufeff1 1 C0→C0→C0\n\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, errWhole := scan(strings.NewReader(text))
		pieces, errPieces := scan(iotest.OneByteReader(strings.NewReader(text)))
		require.Equal(t, whole, pieces)
		require.Equal(t, errWhole, errPieces)
	})
}
