package tournament

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryPairMeetsOnce(t *testing.T) {
	for n := range 20 {
		met := map[[2]int]bool{}
		for round := range Rounds(n) + 1 {
			playing := map[int]bool{}
			for _, pair := range Pairs(n, round) {
				a, b := min(pair[0], pair[1]), max(pair[0], pair[1])
				require.False(t, a == b || b >= n || playing[a] || playing[b] || met[[2]int{a, b}], "%d players, round %d: %v", n, round, pair)
				playing[a], playing[b], met[[2]int{a, b}] = true, true, true
			}
		}
		require.Len(t, met, n*(n-1)/2)
	}
}
