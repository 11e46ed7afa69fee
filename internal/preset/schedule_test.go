package preset

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func formatRounds(rounds [][]pair) string {
	var texts []string
	for _, round := range rounds {
		var pairs []string
		for _, p := range round {
			pairs = append(pairs, fmt.Sprintf("%d>%d", p.from, p.to))
		}
		texts = append(texts, strings.Join(pairs, " "))
	}
	return strings.Join(texts, "; ")
}

func collect(sets iter.Seq[[]int]) [][]int {
	var all [][]int
	for set := range sets {
		all = append(all, slices.Clone(set))
	}
	return all
}

func TestStrided(t *testing.T) {
	for stride, want := range map[int][]int{
		0:  {0, 1, 2, 3, 4, 5, 6, 7},
		1:  {0, 1, 2, 3, 4, 5, 6, 7},
		2:  {0, 2, 4, 6, 1, 3, 5, 7},
		3:  {0, 3, 6, 1, 4, 7, 2, 5},
		4:  {0, 4, 1, 5, 2, 6, 3, 7},
		8:  {0, 1, 2, 3, 4, 5, 6, 7},
		10: {0, 2, 4, 6, 1, 3, 5, 7},
		-1: {0, 7, 6, 5, 4, 3, 2, 1},
	} {
		assert.Equal(t, want, strided(upTo(8), stride), "stride %d", stride)
	}
}

func TestRankRounds(t *testing.T) {
	for ranks, want := range map[int]string{
		1: "0>0",
		2: "0>1; 1>0; 0>0 1>1",
		3: "1>2; 2>1; 0>1; 1>0; 0>2; 2>0; 0>0 1>1 2>2",
		4: "0>3 1>2; 3>0 2>1; 0>1 2>3; 1>0 3>2; 0>2 3>1; 2>0 1>3; 0>0 1>1 2>2 3>3",
	} {
		assert.Equal(t, want, formatRounds(rankRounds(ranks)))
	}
	assert.Equal(t, "0>1; 1>0; 0>0; 1>1", formatRounds(serially(rankRounds(2))))
}

func TestRankRoundsCoverEachPairOnceAndUseNoRankTwice(t *testing.T) {
	for ranks := 1; ranks <= 17; ranks++ {
		rounds := rankRounds(ranks)
		require.ElementsMatch(t, allPairs(ranks, true), slices.Concat(rounds...))
		for _, round := range rounds {
			busy := map[int]bool{}
			for _, p := range round {
				require.False(t, busy[p.from] || busy[p.to], "%d ranks: %v", ranks, round)
				busy[p.from], busy[p.to] = true, true
			}
		}
	}
}

func TestNICRounds(t *testing.T) {
	assert.Equal(t, "0>0 1>1 2>2; 0>1 1>2 2>0; 0>2 1>0 2>1", formatRounds(nicRounds(3, 3)))
	assert.Equal(t, "0>0; 1>1; 0>1; 1>0", formatRounds(nicRounds(2, 1)))
}

func TestSubsets(t *testing.T) {
	assert.Equal(t, [][]int{{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}}, collect(subsets(4, 2)))
	assert.Equal(t, [][]int{{0, 1}, {0, 2}, {1, 2}, {0, 3}, {1, 3}, {2, 3}}, collect(subsetsByMask(4, 2)))
	for _, enumerate := range []func(n, k int) iter.Seq[[]int]{subsets, subsetsByMask} {
		assert.Equal(t, [][]int{{0, 1, 2}}, collect(enumerate(3, 3)))
		assert.Empty(t, collect(enumerate(2, 3)))
		assert.Len(t, collect(enumerate(72, 2)), 72*71/2, "more GPUs than a mask has bits")
	}
}

func TestProduct(t *testing.T) {
	assert.Equal(t, [][]int{{1, 7}, {1, 8}, {2, 7}, {2, 8}}, collect(product([]int{1, 2}, []int{7, 8})))
	assert.Empty(t, collect(product([]int{1, 2}, nil)))
}
