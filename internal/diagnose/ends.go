package diagnose

import (
	"context"
	"fmt"
	"slices"
)

// crowd is how many quiet rounds' worth of suspects in a group are too many to retest one by one.
const crowd = 4

// suspects lists the ends of a group that need another retest, the least tried first.
func (s *search) suspects(g *group) []*end {
	suspects := filter(g.ends(), func(e *end) bool { return s.pending(&e.evidence) })
	slices.SortStableFunc(suspects, func(a, b *end) int { return a.retests - b.retests })
	return suspects
}

// thinOut clears a crowd of suspects that only a busy fabric held back, by pairing them with each other
// under less and less load. These rounds are not quiet, so they count against nobody.
func (s *search) thinOut(ctx context.Context) error {
	load := len(s.largestGroup().stations) / 4
	for rounds := 0; load > mostQuietTrials && rounds < s.patience(); rounds++ {
		var round []*trial
		most := 0
		for _, g := range s.groups {
			slow := filter(g.ends(), func(e *end) bool { return e.best > 0 && !s.good(e) })
			if len(slow) <= crowd*g.quietLoad() {
				continue
			}
			slices.SortStableFunc(slow, func(a, b *end) int { return len(a.trials) - len(b.trials) })
			trials, _ := s.book(slow, load, func(e *end) bool { return e.best > 0 && !s.good(e) }, s.good)
			round, most = append(round, trials...), max(most, len(trials))
		}
		if err := s.measureAndLearn(ctx, round); err != nil {
			return err
		}
		if passed := filter(round, func(t *trial) bool { return t.GBps >= s.threshold() }); len(passed) <= len(round)/2 {
			load = most / 2
		}
	}
	return nil
}

// examineEnds retests the suspects on a quiet cluster, against good partners, and blames those that stay bad.
func (s *search) examineEnds(ctx context.Context) error {
	for range s.patience() {
		var round []*trial
		for _, g := range s.groups {
			trials, booked := s.book(s.suspects(g), g.quietLoad(), s.good)
			for i, t := range trials {
				t.suspect, t.long = &booked[i].evidence, booked[i].unsteady
			}
			round = append(round, trials...)
		}
		if len(round) == 0 {
			break
		}
		if err := s.measureAndLearn(ctx, round); err != nil {
			return err
		}
	}
	ends := s.ends()
	if err := s.recalibrate(ctx, collect(ends, func(e *end) *evidence { return &e.evidence })); err != nil {
		return err
	}
	s.blame(filter(ends, s.guilty))
	return nil
}

// guilty needs two partners to tell an end from the path to one of them.
func (s *search) guilty(e *end) bool {
	failed := slices.ContainsFunc(e.trials, (*trial).failed)
	switch {
	case !s.kind.paired():
		return failed || s.confirmed(&e.evidence)
	case s.confirmed(&e.evidence):
		return len(e.partners(func(t *trial) bool { return s.good(e.partner(t)) })) >= 2
	case failed: // only now and then, but with partners that fail with nobody else
		return len(filter(e.partners((*trial).failed), func(p *end) bool { return len(p.partners((*trial).failed)) == 1 })) >= 2
	}
	return false
}

// blame names each guilty part, or its host if all the host's parts are bad in the same way.
func (s *search) blame(guilty []*end) {
	type role struct {
		rank  int
		sends bool
	}
	for _, ends := range groupBy(guilty, func(e *end) role { return role{e.part.Rank, e.sends()} }) {
		ends = filter(ends, s.answersForItself)
		if len(ends) > 1 && len(ends) == s.stationsOn(ends[0].part.Rank) {
			host := hostOf(ends[0].part.Rank)
			subject := fmt.Sprintf("%s, all %d %ss", s.name(host), len(ends), ends[0].part.Kind)
			s.report(s.accuse(subject, s.activity(ends[0]), hostAdvice, collect(ends, s.worstSign)...), host)
			continue
		}
		for _, e := range ends {
			s.report(s.accuse(s.name(e.part), s.activity(e), partAdvice[s.kind], s.worstSign(e)), e.part)
		}
	}
	for _, e := range guilty {
		s.blamed[e.part] = true
	}
}

// answersForItself is false for a part whose host buffers lie in memory that has been found bad.
func (s *search) answersForItself(e *end) bool {
	if s.behindBadMemory(s.kind, e.part) {
		s.leaveOut("%s, where it passes through the bad memory of %s", s.kind, s.name(s.nearestMemory(e.part)))
		return false
	}
	return true
}

func (s *search) stationsOn(rank int) (count int) {
	for _, g := range s.groups {
		count += len(filter(g.stations, func(station *station) bool { return station.part.Rank == rank }))
	}
	return count
}

func (s *search) activity(e *end) string {
	switch {
	case !s.kind.paired():
		return string(s.kind)
	case e.sends():
		return string(s.kind) + ", sending"
	}
	return string(s.kind) + ", receiving"
}

func (s *search) worstSign(e *end) sign { return s.signOf(&e.evidence) }
