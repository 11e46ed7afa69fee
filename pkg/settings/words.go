package settings

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain undoes what word processors and web pages do to spaces, dashes and arrows.
// It maps one character to one, so that columns stay true.
func Plain(r rune) rune {
	const fullWidthOffset = '！' - '!'
	switch {
	case r >= ' ' && r < utf8.RuneSelf:
		return r
	case unicode.IsSpace(r), unicode.Is(unicode.Cf, r), unicode.Is(unicode.Variation_Selector, r):
		return ' '
	case unicode.Is(unicode.Pd, r), r == '−':
		return '-'
	case strings.ContainsRune("→⇒⇨⟶⟹➔➙➜➝➞➡⭢›", r):
		return '>'
	case r >= '！' && r <= '～':
		return r - fullWidthOffset
	}
	return r
}

// Quote makes a user's text fit for a one-line message: short, and quoted unless it is one plain word.
func Quote(text string) string {
	const longest = 60
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "..."
	}
	if quoted := strconv.Quote(text); text == "" || strings.Contains(text, " ") || len(quoted) != len(text)+2 {
		return quoted
	}
	return text
}

// Closest returns the name that a word is most likely a misspelling of, or "" if it resembles none.
func Closest(word string, names []string) string {
	closest, fewest := "", min(3, 1+len(word)/5)+1
	for _, name := range names {
		if max(len(word)-len(name), len(name)-len(word)) >= fewest {
			continue
		}
		if n := edits(strings.ToLower(word), strings.ToLower(name)); n < fewest {
			closest, fewest = name, n
		}
	}
	return closest
}

// edits counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func edits(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			default:
				cost[i][j] = 1 + min(cost[i-1][j], cost[i][j-1], cost[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					cost[i][j] = min(cost[i][j], 1+cost[i-2][j-2])
				}
			}
		}
	}
	return cost[len(a)][len(b)]
}
