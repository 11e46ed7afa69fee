package coordinator

import (
	"fmt"
	"strconv"
	"strings"
)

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

// merged names the ranks of each warning that not all of them gave.
func (t *rankedTexts) merged(size int) []string {
	const mostNamed = 8
	var texts []string
	for _, text := range t.order {
		if ranks := t.ranks[text]; len(ranks) < size {
			var names []string
			for _, rank := range ranks[:min(len(ranks), mostNamed)] {
				names = append(names, strconv.Itoa(rank))
			}
			if len(ranks) > mostNamed {
				names = append(names, fmt.Sprintf("and %d more", len(ranks)-mostNamed))
			}
			text += " (Rank " + strings.Join(names, ", ") + ")"
		}
		texts = append(texts, text)
	}
	return texts
}
