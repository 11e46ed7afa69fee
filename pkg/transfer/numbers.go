package transfer

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// numbers is a rank, index or slot as written: one value, a bracket list, or * for all. The zero value was left out.
type numbers struct {
	all bool
	// ranges are sorted by their first value and may overlap.
	ranges []numberRange
}

type numberRange struct{ first, last int }

func (n numbers) given() bool { return n.all || n.ranges != nil }

// each ascends through the set until visit returns false. A * is the count numbers from 0,
// and a set that was left out is the fallback alone.
func (n numbers) each(fallback, count int, visit func(int) bool) bool {
	ranges := n.ranges
	switch {
	case n.all:
		ranges = []numberRange{{0, count - 1}}
	case ranges == nil:
		return visit(fallback)
	}
	next := 0
	for _, r := range ranges {
		for next = max(next, r.first); next <= r.last; next++ {
			if !visit(next) {
				return false
			}
		}
	}
	return true
}

// cutValue takes one value from the start of a text, if there is one.
type cutValue func(text string) (value int, rest string, ok bool)

func cutIndex(text string) (int, string, bool) {
	end := 0
	for isDigit(text, end) {
		end++
	}
	if end == 0 {
		return 0, text, false
	}
	index, err := strconv.ParseInt(text[:end], 10, 32)
	return int(index), text[end:], err == nil
}

func cutSlot(text string) (int, string, bool) {
	if text == "" || text[0] < 'A' || text[0] > 'Z' {
		return 0, text, false
	}
	return int(text[0] - 'A'), text[1:], true
}

var errList = errors.New("write a list like [0,2..5] or [A..B], ascending and without spaces")

// cutNumbers takes numbers from the start of a text. If none stand there, it takes nothing.
func cutNumbers(text string, cut cutValue) (numbers, string, error) {
	if rest, ok := strings.CutPrefix(text, "*"); ok {
		return numbers{all: true}, rest, nil
	}
	if list, ok := strings.CutPrefix(text, "["); ok {
		list, rest, closed := strings.Cut(list, "]")
		ranges, ok := parseRanges(list, cut)
		if !closed || !ok {
			return numbers{}, "", errList
		}
		return numbers{ranges: ranges}, rest, nil
	}
	switch value, rest, ok := cut(text); {
	case ok:
		return numbers{ranges: []numberRange{{value, value}}}, rest, nil
	case rest != text:
		return numbers{}, "", errors.New("the number is too large")
	}
	return numbers{}, text, nil
}

func parseRanges(list string, cut cutValue) (ranges []numberRange, ok bool) {
	for item := range strings.SplitSeq(list, ",") {
		first, rest, ok := cut(item)
		last := first
		if upper, isRange := strings.CutPrefix(rest, ".."); ok && isRange {
			last, rest, ok = cut(upper)
		}
		if !ok || rest != "" || last < first {
			return nil, false
		}
		ranges = append(ranges, numberRange{first, last})
	}
	slices.SortFunc(ranges, func(a, b numberRange) int { return cmp.Compare(a.first, b.first) })
	return ranges, true
}
