package transfer

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"transferbench/pkg/settings"
)

// LineError is a mistake at one place in a line of the transfer language.
type LineError struct {
	// Column counts characters from 1.
	Column int
	Err    error
}

func (e *LineError) Error() string { return fmt.Sprintf("column %d: %v", e.Column, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// word is a run of characters between spaces and ignored punctuation. It is empty at the end of the line.
type word struct {
	text   string
	column int
}

func (w word) errorf(format string, args ...any) error {
	return &LineError{w.column, fmt.Errorf(format, args...)}
}

// words is what is left of a line. It is a value, so a copy can look ahead.
type words struct {
	rest   string
	column int
}

// newWords drops the line's comment.
func newWords(line string) words {
	line, _, _ = strings.Cut(strings.Map(settings.Plain, line), "#")
	line, _, _ = strings.Cut(line, "//")
	return words{strings.TrimRight(line, " "), 1}
}

func isDigit(text string, at int) bool { return at < len(text) && text[at] >= '0' && text[at] <= '9' }

// startsNumber reports whether text begins with an integer.
func startsNumber(text string) bool {
	return isDigit(text, 0) || isDigit(text, 1) && (text[0] == '-' || text[0] == '+')
}

func isSeparator(c byte) bool {
	return c == ' ' || c == '(' || c == ')' || c == '-' || c == '>' || c == ':'
}

// next takes a word. A comma on its own, as between two entries, is not one.
func (w *words) next() word {
	for {
		start := 0
		for start < len(w.rest) && isSeparator(w.rest[start]) && !w.minusAt(start) {
			start++
		}
		end := min(start+1, len(w.rest))
		for end < len(w.rest) && !isSeparator(w.rest[end]) && w.rest[end] != '+' {
			end++
		}
		found := word{w.rest[start:end], w.column + start}
		w.rest, w.column = w.rest[end:], found.column+utf8.RuneCountInString(found.text)
		if found.text != "," {
			return found
		}
	}
}

// minusAt tells a sign, which begins a number, from a hyphen, which joins two words.
func (w *words) minusAt(at int) bool {
	return startsNumber(w.rest[at:]) && (w.column+at == 1 || at > 0 && (w.rest[at-1] == ' ' || w.rest[at-1] == '('))
}

func (w *words) peek() word {
	ahead := *w
	return ahead.next()
}
