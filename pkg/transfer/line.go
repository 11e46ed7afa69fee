package transfer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"transferbench/pkg/settings"
)

// MaxTransfers is the most transfers of one test.
const MaxTransfers = 1 << 20

// Line is one parsed line of the transfer language: a test, a heading, or nothing.
type Line struct {
	// Heading is the text of a ## line, which is shown when its turn comes.
	Heading string
	// Text is a test as it was written, without its comment.
	Text string
	// Surplus is set if text after the last counted entry was ignored.
	Surplus *LineError

	entries []entry
}

// entry is one transfer as written, before wildcards are expanded.
type entry struct {
	column int
	// routes holds one route, or for a ping-pong the reply too.
	routes []routePattern
	laps   int
	// subExecutors of 0 asks for a search, and bytes of 0 for the size given to Expand.
	subExecutors int
	bytes        int64
}

// Parse reads one line. Every error is a *LineError.
//
// A line that does not begin with a number holds no test, and is an error only if it looks like a transfer.
func Parse(text string) (Line, error) {
	trimmed := strings.TrimLeftFunc(text, func(r rune) bool { return settings.Plain(r) == ' ' })
	line := newWords(text)
	switch {
	case strings.HasPrefix(trimmed, "##"):
		return Line{Heading: trimmed}, nil
	case strings.HasPrefix(trimmed, ";"):
		return Line{}, nil
	case startsNumber(strings.TrimLeft(line.rest, " (")):
		return parseTest(&line)
	case looksLikeTransfer(line):
		return Line{}, line.next().errorf("a test begins with its number of transfers and of sub-executors, " +
			"as in 1 4 (G0->G0->G1); a comment begins with #")
	}
	return Line{}, nil
}

// looksLikeTransfer tells a test that lost its numbers from a title that lost its #.
func looksLikeTransfer(line words) bool {
	if strings.Count(line.rest, ">") >= 2 && strings.Count(line.rest, "<") == 0 {
		return true
	}
	afterPlace := false
	for w := line.next(); w.text != ""; w = line.next() {
		_, errMemory := parseMemories(w.text)
		_, errExecutor := parseExecutor(w.text)
		isPlace := errMemory == nil || errExecutor == nil
		if isPlace && afterPlace {
			return true
		}
		afterPlace = isPlace
	}
	return false
}

func parseTest(line *words) (Line, error) {
	parsed := Line{Text: strings.TrimLeft(line.rest, " ")}
	count, err := line.count("the number of transfers", -MaxTransfers, MaxTransfers)
	if err != nil {
		return Line{}, err
	}
	advanced, subExecutors := count < 0, 0
	if count > 0 || count == 0 && line.peek().text != "" {
		if subExecutors, err = line.subExecutors(); err != nil {
			return Line{}, err
		}
	}
	count = max(count, -count)

	for len(parsed.entries) < count {
		if w := line.peek(); w.text == "" {
			return Line{}, w.errorf("the line ends after %d of the %d transfer(s) that it announces", len(parsed.entries), count)
		}
		e, err := parseEntry(line, advanced, subExecutors)
		if err != nil {
			return Line{}, err
		}
		parsed.entries = append(parsed.entries, e)
	}
	if w := line.next(); w.text != "" {
		parsed.Surplus = &LineError{w.column, fmt.Errorf("the line announces %d transfer(s), so the rest of it is ignored", count)}
	}
	return parsed, parsed.checkSearch()
}

func parseEntry(line *words, advanced bool, subExecutors int) (entry, error) {
	e := entry{column: line.peek().column, subExecutors: subExecutors}
	route, err := parseRoute(line)
	if err != nil {
		return e, err
	}
	e.routes = []routePattern{route}
	switch {
	case line.atReply():
		return e, e.parseReply(line)
	case !advanced:
		return e, nil
	}
	if e.subExecutors, err = line.subExecutors(); err != nil {
		return e, err
	}
	e.bytes, err = line.size()
	return e, err
}

// atReply tells the + of a ping-pong from the sign of a sub-executor count, which a size would follow.
func (w *words) atReply() bool {
	ahead := *w
	plus := ahead.next().text
	return plus == "+" || strings.HasPrefix(plus, "+") && !startsNumber(ahead.next().text)
}

func (e *entry) parseReply(line *words) (err error) {
	e.laps, e.subExecutors = 1, 1
	if line.peek().text == "+" {
		line.next()
	}
	if startsNumber(line.peek().text) {
		if e.laps, err = line.count("the number of laps", 1, math.MaxInt32); err != nil {
			return err
		}
	}
	reply, err := parseRoute(line)
	if err != nil {
		return err
	}
	e.routes = append(e.routes, reply)
	if w := line.peek(); startsNumber(w.text) {
		return w.errorf("a ping-pong takes no sub-executor count or size")
	}
	return nil
}

func (w *words) count(what string, low, high int) (int, error) {
	found := w.next()
	n, err := strconv.Atoi(found.text)
	switch {
	case found.text == "":
		return 0, found.errorf("the line ends before %s", what)
	case err != nil && !errors.Is(err, strconv.ErrRange):
		return 0, found.errorf("expected %s, found %s", what, settings.Quote(found.text))
	case n < low || n > high:
		return 0, found.errorf("%s must be %d to %d, not %s", what, max(low, 0), high, settings.Quote(found.text))
	}
	return n, nil
}

func (w *words) subExecutors() (int, error) {
	return w.count("the number of sub-executors", 0, MaxSubExecutors)
}

func (w *words) size() (int64, error) {
	found := w.next()
	if found.text == "" {
		return 0, found.errorf("the line ends before the size; 0 takes the size from the command line")
	}
	if unit := w.peek().text; settings.IsUnit(unit) {
		found.text += " " + w.next().text
	}
	bytes, err := ParseSize(found.text)
	if err != nil {
		return 0, &LineError{found.column, err}
	}
	return bytes, nil
}

// ParseSize reads the size of a transfer, such as 4096, 64M or 1.5GiB. It may be 0.
func ParseSize(text string) (int64, error) {
	bytes, err := settings.ParseInt(text)
	switch {
	case err != nil:
	case bytes < 0 || bytes > MaxBytes:
		err = fmt.Errorf("must be 0 to %dT", MaxBytes>>40)
	case bytes%4 != 0:
		err = errors.New("must be a multiple of 4 bytes")
	default:
		return bytes, nil
	}
	return 0, fmt.Errorf("size %s: %w", settings.Quote(text), err)
}

// checkSearch holds a line that asks for a search over sub-executor counts to its rules.
func (l *Line) checkSearch() error {
	if !l.Searches() {
		return nil
	}
	for _, e := range l.entries {
		switch {
		case e.subExecutors != 0:
			return &LineError{e.column, errors.New("either all transfers of a test have 0 sub-executors, or none has")}
		case e.routes[0].executor.kind() != GFX:
			return &LineError{e.column, errors.New("only a G executor can have 0 sub-executors, which searches for the best count")}
		}
	}
	return nil
}

// IsTest reports whether the line has anything to run.
func (l *Line) IsTest() bool { return len(l.entries) > 0 }

// Searches reports whether the line leaves the number of sub-executors to a search.
func (l *Line) Searches() bool {
	return slices.ContainsFunc(l.entries, func(e entry) bool { return e.subExecutors == 0 })
}

// TakesSize reports whether some transfer has no size of its own.
func (l *Line) TakesSize() bool {
	return slices.ContainsFunc(l.entries, func(e entry) bool { return e.bytes == 0 && e.laps == 0 })
}

// IsLone reports whether the line is sure to be a single transfer, when there is a single rank.
func (l *Line) IsLone() bool {
	return len(l.entries) == 1 && l.entries[0].laps == 0 && !strings.ContainsAny(l.Text, "*[")
}

// UsesGPUs reports whether the line needs a GPU runtime to run.
func (l *Line) UsesGPUs() bool { return l.any((*routePattern).usesGPUs) }

// NeedsDevices reports whether Expand needs to know more of the cluster than its number of ranks.
func (l *Line) NeedsDevices() bool { return l.any((*routePattern).needsDevices) }

func (l *Line) any(holds func(*routePattern) bool) bool {
	return slices.ContainsFunc(l.entries, func(e entry) bool { return e.any(holds) })
}

func (e *entry) any(holds func(*routePattern) bool) bool {
	for i := range e.routes {
		if holds(&e.routes[i]) {
			return true
		}
	}
	return false
}

// FormatLine writes transfers as an advanced line, with all ranks, that parses back to them.
func FormatLine(transfers []Transfer) string {
	var line strings.Builder
	fmt.Fprintf(&line, "-%d ", len(transfers))
	for i := range transfers {
		line.WriteString(transfers[i].Entry())
	}
	return line.String()
}

// Entry writes the transfer, with all ranks, as it stands in an advanced line.
func (t *Transfer) Entry() string {
	if t.PingPong != nil {
		return fmt.Sprintf("(%s)+%d(%s)", t.Format(true), t.PingPong.Laps, t.PingPong.Reply.Format(true))
	}
	return fmt.Sprintf("(%s %d %d)", t.Format(true), t.SubExecutors, t.Bytes)
}
