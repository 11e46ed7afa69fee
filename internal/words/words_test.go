package words

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"transferbench/pkg/settings"
)

func TestWords(t *testing.T) {
	for want, got := range map[string]string{
		"0 ranks": Plural(0, "rank"), "1 rank": Plural(1, "rank"),
		"256M": Size(256 << 20), "4100B": Size(4100), "0B": Size(0), "1024T": Size(1 << 50),
		"12 bytes": Amount(12), "1.5 GiB": Amount(3 << 29), "8 EiB": Amount(math.MaxInt64),
		"": List([]int{}, 3), "1, 2, 3": List([]int{1, 2, 3}, 3), "1, 2 and 2 more": List([]int{1, 2, 3, 4}, 3),
	} {
		assert.Equal(t, want, got)
	}
}

func TestASizeReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bytes := rapid.Int64Range(0, 1<<20).Draw(t, "count") << rapid.IntRange(0, 42).Draw(t, "shift")
		read, err := settings.ParseInt(Size(bytes))
		require.NoError(t, err)
		assert.Equal(t, bytes, read)
	})
}
