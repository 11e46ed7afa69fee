package diagnose

import (
	"iter"
	"slices"

	"transferbench/internal/tournament"
)

const (
	// Up to this many parts, screening a group takes all its pairs.
	smallGroup = 4
	// A quiet round has one trial for every stationsPerQuietTrial parts of a group, and at most
	// mostQuietTrials: too few to fill the uplinks of any switch.
	stationsPerQuietTrial = 8
	mostQuietTrials       = 4
)

// exhaustive reports whether screening takes every pair of the group.
func (g *group) exhaustive() bool { return g.withinHost || len(g.stations) <= smallGroup }

func (g *group) quietLoad() int {
	if g.withinHost {
		return 1
	}
	return min(max(len(g.stations)/stationsPerQuietTrial, 1), mostQuietTrials)
}

// matching is a set of disjoint pairs of positions.
type matching [][2]int

// neighbours pairs each position with the next, which is usually under the same switch.
func neighbours(n int) (pairs matching) {
	for i := 0; i+1 < n; i += 2 {
		pairs = append(pairs, [2]int{i, i + 1})
	}
	return pairs
}

// opposites pairs each position with the farthest, which is usually beyond the spine.
func opposites(n int) (pairs matching) {
	for i := range n / 2 {
		pairs = append(pairs, [2]int{i, i + (n+1)/2})
	}
	return pairs
}

// screeningRounds lays the rounds of all groups side by side.
func (c *check) screeningRounds() (rounds [][]*trial) {
	for _, g := range c.groups {
		for i, round := range c.screeningOf(g) {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], round...)
		}
	}
	return rounds
}

func (c *check) screeningOf(g *group) (rounds [][]*trial) {
	if !c.kind.paired() {
		trials := collect(g.stations, func(s *station) *trial { return &trial{from: s, to: s} })
		if g.stations[0].part.Kind == GPU { // GPUs share switches, power and a driver, so each has a round to itself
			return slices.Collect(slices.Chunk(trials, 1))
		}
		return [][]*trial{trials}
	}
	n := len(g.stations)
	matchings := []matching{neighbours(n), opposites(n)}
	if g.exhaustive() {
		matchings = make([]matching, tournament.Rounds(n))
		for turn := range matchings {
			matchings[turn] = tournament.Pairs(n, turn)
		}
	}
	// One direction at a time: acknowledgements that queue behind a slow sender's data would slow its receiving too.
	for _, pairs := range matchings {
		there, back := c.bothWays(g, pairs)
		rounds = append(rounds, there, back)
	}
	return rounds
}

func (c *check) bothWays(g *group, pairs matching) (there, back []*trial) {
	for _, pair := range pairs {
		a, b := g.stations[pair[0]], g.stations[pair[1]]
		if c.links(a, b) {
			there = append(there, &trial{from: a, to: b})
		}
		if c.links(b, a) {
			back = append(back, &trial{from: b, to: a})
		}
	}
	return there, back
}

func (c *check) links(from, to *station) bool { return c.linked == nil || c.linked(from.part, to.part) }

// book gives the next round up to load trials, for the first of the ends that are free and find a partner.
// Partners are looked for among those that each test accepts, in turn.
func (s *search) book(ends []*end, load int, accepted ...func(*end) bool) (trials []*trial, booked []*end) {
	for _, e := range ends {
		if len(trials) == load {
			break
		}
		if !s.free(e.station) {
			continue
		}
		partner := e
		if s.kind.paired() {
			partner = s.findPartner(e, accepted)
		}
		if partner == nil {
			continue
		}
		from, to := e.station, partner.station
		if !e.sends() {
			from, to = to, from
		}
		trials, booked = append(trials, s.reserve(from, to)), append(booked, e)
	}
	return trials, booked
}

func (s *search) free(station *station) bool {
	return station.booked != s.round && !s.stuck[station.part.Rank]
}

func (s *search) reserve(from, to *station) *trial {
	from.booked, to.booked = s.round, s.round
	return &trial{from: from, to: to}
}

// findPartner prefers a stranger, and then the nearest in rank order, which keeps the spine out of it.
func (s *search) findPartner(e *end, accepted []func(*end) bool) (chosen *end) {
	for _, accept := range accepted {
		fewest := len(e.trials) + 1
		for other := range e.outwards() {
			partner := e.facing(other)
			linked := e.sends() && s.links(e.station, other) || !e.sends() && s.links(other, e.station)
			if !s.free(other) || !linked || !accept(partner) {
				continue
			}
			meetings := len(filter(e.trials, func(t *trial) bool { return e.partner(t) == partner }))
			if meetings == 0 {
				return partner
			}
			if meetings < fewest {
				chosen, fewest = partner, meetings
			}
		}
		if chosen != nil {
			break
		}
	}
	return chosen
}

// outwards yields the other stations of the group, nearest first.
func (s *station) outwards() iter.Seq[*station] {
	stations := s.group.stations
	return func(yield func(*station) bool) {
		for distance := 1; distance < len(stations); distance++ {
			for _, position := range [2]int{s.position - distance, s.position + distance} {
				if position >= 0 && position < len(stations) && !yield(stations[position]) {
					return
				}
			}
		}
	}
}
