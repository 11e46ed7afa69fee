package coordinator

import "transferbench/internal/words"

// rankedTexts merges equal warnings of several ranks into one.
type rankedTexts struct {
	order []string
	ranks map[string][]int
}

// add has to be called in the order of ranks.
func (t *rankedTexts) add(rank int, text string) {
	ranks, known := t.ranks[text]
	if !known {
		t.order = append(t.order, text)
	} else if ranks[len(ranks)-1] == rank {
		return
	}
	if t.ranks == nil {
		t.ranks = map[string][]int{}
	}
	t.ranks[text] = append(ranks, rank)
}

func (t *rankedTexts) merged(size int) []string {
	var texts []string
	for _, text := range t.order {
		texts = append(texts, withRanks(text, t.ranks[text], size))
	}
	return texts
}

// withRanks names the ranks of a warning, if it is about some of them only.
func withRanks(text string, ranks []int, size int) string {
	const mostNamed = 8
	if len(ranks) == 0 || len(ranks) == size {
		return text
	}
	return text + " (Rank " + words.List(ranks, mostNamed) + ")"
}
