package transfer

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"transferbench/pkg/settings"
)

// nullLetter is the memory that is none.
const nullLetter = 'N'

// placePattern is a memory location or a device as written, before wildcards are expanded.
type placePattern struct {
	letter      byte
	rank, index numbers
}

// executorPattern is an executor as written. A bare N has no index.
type executorPattern struct {
	placePattern
	slot, sub, subSlot numbers
}

func (e *executorPattern) kind() ExecutorKind { return ExecutorKind(e.letter) }

// routePattern is a route as written.
type routePattern struct {
	sources, destinations []placePattern
	executor              executorPattern
}

// cutPlace takes an optional rank, a letter and an optional index from the start of an upper-case text.
func cutPlace(text string) (place placePattern, rest string, err error) {
	if afterR, ok := strings.CutPrefix(text, "R"); ok {
		place.rank, text, err = cutNumbers(afterR, cutIndex)
		switch {
		case err != nil:
			return place, "", err
		case !place.rank.given():
			return place, "", errors.New("a rank must follow R, as in R0G1")
		case text == "":
			return place, "", errors.New("a device must follow the rank, as in R0G1")
		}
	}
	letter, size := utf8.DecodeRuneInString(text)
	if letter < 'A' || letter > 'Z' {
		return place, "", fmt.Errorf("unexpected %q", letter)
	}
	place.letter = byte(letter)
	place.index, rest, err = cutNumbers(text[size:], cutIndex)
	return place, rest, err
}

func errNoIndex(letter byte) error { return fmt.Errorf("%c needs an index, as in %[1]c0", letter) }

// parseMemories reads the sources or the destinations of a route.
func parseMemories(text string) (places []placePattern, err error) {
	for text = strings.ToUpper(text); text != ""; {
		var place placePattern
		place, text, err = cutPlace(text)
		switch {
		case err != nil:
			return nil, err
		case place.letter == nullLetter && (text == "" || text == "ULL" || text == "ONE"):
			return places, nil
		case place.letter == nullLetter:
			return nil, errors.New("nothing can follow N, which means no memory")
		case MemoryKind(place.letter).Name() == "":
			return nil, fmt.Errorf("%c is no kind of memory; use C, P, B, D, K, H, G, F, U, M or N", place.letter)
		case !place.index.given():
			return nil, errNoIndex(place.letter)
		case len(places) == MaxBuffers:
			return nil, fmt.Errorf("a transfer can have at most %d", MaxBuffers)
		}
		places = append(places, place)
	}
	return places, nil
}

func parseExecutor(text string) (e executorPattern, err error) {
	e.placePattern, text, err = cutPlace(strings.ToUpper(text))
	switch {
	case err != nil:
		return e, err
	case e.kind().Name() == "":
		return e, fmt.Errorf("%c is no kind of executor; use C, G, D, B, T, I or N", e.letter)
	case e.index.given():
		return e, e.parseSuffix(text)
	case e.kind() != NearestNIC:
		return e, errNoIndex(e.letter)
	case e.rank.given() || text != "":
		return e, errors.New("a bare N follows the memory, so it takes no rank, slot or sub-index")
	}
	return e, nil
}

// parseSuffix reads what follows an executor's index.
func (e *executorPattern) parseSuffix(text string) (err error) {
	if e.slot, text, err = e.cutSlots(text); err != nil {
		return err
	}
	if afterDot, ok := strings.CutPrefix(text, "."); ok {
		if e.sub, text, err = cutNumbers(afterDot, cutIndex); err != nil {
			return err
		}
		if !e.sub.given() {
			return errors.New("a sub-index must follow the dot")
		}
	}
	switch e.subSlot, text, err = e.cutSlots(text); {
	case err != nil:
		return err
	case text != "":
		return fmt.Errorf("unexpected %s after the executor", settings.Quote(text))
	case e.kind() == NIC && !e.sub.given():
		return errors.New("name the NIC at the far end too, as in I0.1")
	}
	return nil
}

// cutSlots takes slots, which only the nearest-NIC executor has.
func (e *executorPattern) cutSlots(text string) (numbers, string, error) {
	if e.kind() != NearestNIC {
		return numbers{}, text, nil
	}
	return cutNumbers(text, cutSlot)
}

// parseRoute reads a source, an executor and a destination.
func parseRoute(line *words) (route routePattern, err error) {
	source, executor, destination := line.next(), line.next(), line.next()
	var errSource, errExecutor, errDestination error
	route.sources, errSource = parseMemories(source.text)
	route.destinations, errDestination = parseMemories(destination.text)
	route.executor, errExecutor = parseExecutor(executor.text)
	switch {
	case errSource != nil:
		return route, source.errorf("sources %s: %w", settings.Quote(source.text), errSource)
	case executor.text != "" && errExecutor != nil:
		return route, executor.errorf("executor %s: %w", settings.Quote(executor.text), errExecutor)
	case errDestination != nil:
		return route, destination.errorf("destinations %s: %w", settings.Quote(destination.text), errDestination)
	case destination.text == "":
		return route, destination.errorf("the line ends early: a transfer is (sources->executor->destinations)")
	case route.executor.kind().IsNIC() && (len(route.sources) == 0 || len(route.destinations) == 0):
		return route, executor.errorf("a NIC needs a source and a destination")
	}
	return route, nil
}

// any reports whether the test holds for one of the route's memories, or the other test for its executor.
func (r *routePattern) any(memory func(*placePattern) bool, executor func(*executorPattern) bool) bool {
	for _, places := range [][]placePattern{r.sources, r.destinations} {
		for i := range places {
			if memory(&places[i]) {
				return true
			}
		}
	}
	return executor(&r.executor)
}

// usesLocalRank reports whether some part of the route has no rank of its own.
func (r *routePattern) usesLocalRank() bool {
	return r.any(
		func(p *placePattern) bool { return !p.rank.given() },
		func(e *executorPattern) bool { return !e.rank.given() && e.index.given() })
}

func (r *routePattern) usesGPUs() bool {
	return r.any(
		func(p *placePattern) bool {
			return MemoryKind(p.letter) != HostPinned && MemoryKind(p.letter) != HostUnpinned
		},
		func(e *executorPattern) bool { return e.kind().OnGPU() || e.kind() == NearestNIC })
}

func (r *routePattern) needsDevices() bool {
	return r.any(
		func(p *placePattern) bool { return p.index.all },
		func(e *executorPattern) bool {
			return e.index.all || e.slot.all || e.sub.all || e.subSlot.all || e.kind() == NearestNIC && !e.sub.given()
		})
}
