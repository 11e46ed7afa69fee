package settings_test

import (
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/pkg/settings"
)

func environment(values map[string]string) settings.Lookup {
	return func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	}
}

func Example() {
	warmups, sizes := 3, []int64{1024}
	vars := []settings.Var{
		settings.Int("WARMUPS", &warmups, settings.AtLeast(0), "Untimed iterations."),
		settings.IntList("SIZES", &sizes, settings.AtLeast(4).MultipleOf(4), "Bytes to copy."),
	}
	fmt.Println(settings.Read(environment(map[string]string{"SIZES": "4K,1.5MiB"}), vars...), warmups, sizes)
	fmt.Println(settings.Read(environment(map[string]string{"WARMUPS": "-1"}), vars...))
	// Output:
	// <nil> 3 [4096 1572864]
	// WARMUPS=-1: must be 0 or more
}

func TestParseInt(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "010": 10, "+7": 7, "-5": -5, "–5": -5, " 12 ": 12, "0x1000": 4096, "0XdeadBEEF": 0xDEADBEEF, "0x1B": 27,
		"64k": 64 << 10, "64MB": 64 << 20, "64MiB": 64 << 20, "64\u00a0mib": 64 << 20, "4096B": 4096,
		"1.5G": 3 << 29, ".5K": 512, "4G": 4 << 30, "4T": 4 << 40, "-1K": -1024, "9223372036854775807": math.MaxInt64,
	} {
		got, err := settings.ParseInt(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for reason, texts := range map[string][]string{
		"not a number":       {"", "ten", "M", "4X", "4KK", "1e6", "1,024", "1_000", "1/2K", "--1", "0x", "0x-1", "0x1K", "1.2.3K", "4 4"},
		"not a whole number": {"1.5", "1.024", "1.0", "0.1K"},
		"too large":          {"9223372036854775808", "8388608T", "0xFFFFFFFFFFFFFFFF"},
	} {
		for _, text := range texts {
			_, err := settings.ParseInt(text)
			assert.ErrorContains(t, err, reason, text)
		}
	}
}

func FuzzParseInt(f *testing.F) {
	for _, seed := range []string{"1.5GiB", "0x10", "-3k", "1e9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := settings.ParseInt(text)
		if plain, errPlain := strconv.ParseInt(text, 10, 64); errPlain == nil {
			require.NoError(t, err)
			assert.Equal(t, plain, got)
		}
	})
}

func TestFlag(t *testing.T) {
	for text, want := range map[string]bool{"1": true, "-2": true, "TRUE": true, "yes": true, "on": true, "0": false, "false": false, "No": false, "off": false} {
		got := !want
		require.NoError(t, settings.Read(environment(map[string]string{"F": text}), settings.Flag("F", &got, "")))
		assert.Equal(t, want, got, text)
	}
}

func TestReadNamesTheVariableAndWhatItTakes(t *testing.T) {
	var (
		flag bool
		n    int
		list []int
	)
	for _, c := range []struct {
		v          settings.Var
		text, want string
	}{
		{settings.Flag("V", &flag, ""), "maybe", "V=maybe: must be 0 or 1"},
		{settings.Int("V", &n, settings.Any(), ""), "ten", "V=ten: not a number"},
		{settings.Int("V", &n, settings.Between(64, 1024).MultipleOf(64), ""), "100", "V=100: must be 64 to 1024, a multiple of 64"},
		{settings.Int("V", &n, settings.OneOf(1, 2, 4), ""), "3", "V=3: must be one of 1, 2, 4"},
		{settings.IntList("V", &list, settings.Between(1, 99), ""), "50,100", "V=50,100: item 100: must be 1 to 99"},
		{settings.IntList("V", &list, settings.Any(), ""), "1,x\n2", `V="1,x\n2": item "x\n2": not a number`},
	} {
		assert.ErrorContains(t, settings.Read(environment(map[string]string{"V": c.text}), c.v), c.want)
	}
}

func TestEmptyKeepsTheDefaultAndACommaEmptiesAList(t *testing.T) {
	n, list := 7, []int{1}
	require.NoError(t, settings.Read(environment(map[string]string{"N": " ", "L": ","}),
		settings.Int("N", &n, settings.Any(), ""), settings.IntList("L", &list, settings.Any(), "")))
	assert.Equal(t, 7, n)
	assert.Empty(t, list)
}

func TestRow(t *testing.T) {
	n, on, list := 5, true, []int{1, 2, 4}
	number := settings.Int("N", &n, settings.Any(), "The help.")
	for want, v := range map[string]settings.Var{
		"5|The help":   number,
		"5|Using 5":    number.Echo("Using %v"),
		"5|at least 5": number.EchoEach("none", "at least %v"),
		"1|on":         settings.Flag("F", &on, "").EchoEach("off", "on"),
		"3|1,2,4":      settings.IntList("L", &list, settings.Any(), ""),
	} {
		column, description := v.Row()
		assert.Equal(t, want, column+"|"+description)
	}
}

func TestClosest(t *testing.T) {
	names := []string{"p2p", "a2a", "healthcheck", "GFX_UNROLL", "GFX_KERNEL"}
	for word, want := range map[string]string{
		"P2P": "p2p", "pp2": "p2p", "helthchek": "healthcheck", "GFX_UNROL": "GFX_UNROLL", "gfx_unroll": "GFX_UNROLL",
		"my.cfg": "", "xyz": "", "GFX_TRANSFER": "",
	} {
		assert.Equal(t, want, settings.Closest(word, names), word)
	}
}
