package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

const (
	// More than fewPaths bad paths in a group have a common cause.
	fewPaths = 4
	// A fault of one path in widespread is how the cluster is built.
	widespread = 5
)

// screenAllPairs takes every pair that screening left out, in both directions at once.
func (s *search) screenAllPairs(ctx context.Context) error {
	groups := filter(s.groups, func(g *group) bool { return !g.exhaustive() })
	if len(groups) == 0 {
		return nil
	}
	n := len(s.largestGroup().stations)
	if !s.AllPairs {
		s.leaveOut("%s: most single paths (each %s met about 2 of its %d peers); --all-pairs takes them all", s.kind, groups[0].stations[0].part.Kind, n-1)
		return nil
	}
	for turn := range turns(n) {
		var round []*trial
		for _, g := range groups {
			there, back := s.bothWays(g, tournament(len(g.stations), turn))
			round = append(append(round, there...), back...)
		}
		round, err := s.measure(ctx, round)
		if err != nil {
			return err
		}
		s.screened += len(round)
		// A large cluster has millions of paths, so only those that stand out in their round are kept.
		for _, t := range round {
			if t.failed() || t.stalled() || t.standing < passShare {
				s.learn(t)
			}
		}
	}
	return nil
}

// crossRails tries each rail against the next. Rails need not route to each other, so only corruption is a fault.
func (s *search) crossRails(ctx context.Context) error {
	if s.kind != NICLink || len(s.groups) < 2 {
		return nil
	}
	var round []*trial
	for i, g := range s.groups[1:] {
		if t := s.bookAcross(s.groups[i], g); t != nil {
			round = append(round, t)
		}
	}
	round, err := s.measure(ctx, round)
	if err != nil {
		return err
	}
	failed := filter(round, (*trial).failed)
	for _, t := range filter(failed, (*trial).corrupt) {
		s.learn(t)
	}
	if apart := filter(failed, func(t *trial) bool { return !t.corrupt() }); len(apart) > 0 {
		s.note("fabric: rails do not route to each other (%d of %d tried, such as %s to %s); NICs are compared within their rails",
			len(apart), len(round), apart[0].from.group.name, apart[0].to.group.name)
	}
	return nil
}

func (s *search) bookAcross(fromRail, toRail *group) *trial {
	for _, from := range fromRail.stations {
		if !s.free(from) || !s.good(from.send) {
			continue
		}
		for _, to := range toRail.stations {
			if s.free(to) && s.good(to.receive) && to.part.Rank != from.part.Rank {
				return s.reserve(from, to)
			}
		}
	}
	return nil
}

// examinePaths retests, on a quiet cluster, the paths whose bad figures no blamed part explains.
func (s *search) examinePaths(ctx context.Context) error {
	paths := s.suspectPaths()
	byGroup := groupBy(paths, func(p *path) *group { return p.from.group })
	for range s.patience() {
		var round []*trial
		for _, inGroup := range byGroup {
			round = append(round, s.bookPaths(inGroup)...)
		}
		round, err := s.measure(ctx, round)
		if err != nil {
			return err
		}
		for _, t := range round {
			s.learn(t)
			t.suspect.add(t)
		}
		// The worst go first. Once they are all fine alone, the crowd behind them was held back by load as well.
		allCleared := !slices.ContainsFunc(round, func(t *trial) bool { return !s.cleared(t.suspect) })
		if len(round) == 0 || allCleared && len(filter(paths, s.pathPending)) > crowd*len(round) {
			break
		}
	}
	if err := s.recalibrate(ctx, collect(paths, func(p *path) *evidence { return &p.evidence })); err != nil {
		return err
	}
	s.blamePaths(paths)
	return nil
}

// suspectPaths returns the worst first.
func (s *search) suspectPaths() []*path {
	odd := filter(s.trials, func(t *trial) bool {
		return (t.GBps < s.threshold() || t.failed() || t.stalled()) && !s.tainted(t.from.part) && !s.tainted(t.to.part)
	})
	slices.SortStableFunc(odd, func(a, b *trial) int { return cmp.Compare(a.standing, b.standing) })
	paths := collect(groupBy(odd, func(t *trial) [2]*station { return [2]*station{t.from, t.to} }), func(same []*trial) *path {
		p := &path{from: same[0].from, to: same[0].to}
		for _, t := range p.from.send.trials {
			if t.to == p.to {
				p.add(t)
				p.unsteady = p.unsteady || t.stalled()
			}
		}
		return p
	})
	return filter(paths, func(p *path) bool { return !s.cleared(&p.evidence) || len(p.failures()) > 0 })
}

// pathPending leaves out a path that has failed: that is a finding whatever a retest says.
func (s *search) pathPending(p *path) bool { return s.pending(&p.evidence) && len(p.failures()) == 0 }

func (s *search) pathGuilty(p *path) bool { return s.confirmed(&p.evidence) || len(p.failures()) > 0 }

func (s *search) bookPaths(paths []*path) (trials []*trial) {
	settled := filter(paths, func(p *path) bool { return !s.pathPending(p) && s.pathGuilty(p) })
	if len(settled) > fewPaths {
		return nil
	}
	for _, p := range paths {
		if len(trials) < p.from.group.quietLoad() && s.pathPending(p) && s.free(p.from) && s.free(p.to) {
			t := s.reserve(p.from, p.to)
			t.suspect, t.long = &p.evidence, p.unsteady
			trials = append(trials, t)
		}
	}
	return trials
}

func (s *search) blamePaths(paths []*path) {
	guilty := filter(paths, s.pathGuilty)
	freed := filter(paths, func(p *path) bool { return p.retests > 0 && s.cleared(&p.evidence) })
	untried := filter(paths, func(p *path) bool { return s.pathPending(p) && !s.pathGuilty(p) })
	// Slow paths between ends that are fast with others, in numbers, are the shape of the fabric.
	roundabout := filter(guilty, func(p *path) bool {
		return len(p.failures()) == 0 && !p.unsteady && s.good(p.from.send) && s.good(p.to.receive)
	})
	switch {
	case len(roundabout) > fewPaths && len(roundabout) > len(freed) && (len(roundabout)+len(untried))*widespread >= s.screened:
		s.note("fabric: %s: %d of %d paths run at about %s even alone, and the others at %s; that many are taken to be the wiring",
			s.kind, len(roundabout)+len(untried), s.screened, formatRate(typicalRate(roundabout)), formatRate(s.expected))
		guilty = filter(guilty, func(p *path) bool { return !slices.Contains(roundabout, p) })
	case len(freed) > 0 && (len(freed)+len(untried))*2*widespread >= s.screened:
		s.noteCongestion(slices.Concat(freed, untried))
	}
	for _, inGroup := range groupBy(guilty, func(p *path) *group { return p.from.group }) {
		s.blameWithin(inGroup[0].from.group, inGroup)
	}
	if len(untried) > 0 {
		s.leaveOut("%s: %d paths that were slow under load and were not retested alone", s.kind, len(untried))
	}
}

func (s *search) noteCongestion(paths []*path) {
	slow := filter(paths, func(p *path) bool { return p.trials[0].GBps < s.threshold() })
	if len(slow) > 1 {
		s.note("fabric: %s: %d of %d paths fell to about %s under load, and those retested reach %s alone; something that they share is oversubscribed",
			s.kind, len(slow), s.screened, formatRate(typicalRate(slow)), formatRate(s.expected))
	}
}

func typicalRate(paths []*path) float64 {
	return median(collect(paths, func(p *path) float64 { return p.trials[0].GBps }))
}

// blameWithin names each of a few bad paths, or what many of them have in common.
func (s *search) blameWithin(g *group, guilty []*path) {
	if len(guilty) <= fewPaths {
		for _, p := range guilty {
			s.blamePath(p)
		}
		return
	}
	activity := fmt.Sprintf("%s, at least %d paths", s.kind, len(guilty))
	sign := s.signOf(&guilty[0].evidence)
	if !g.withinHost {
		s.report(s.accuse("fabric, "+g.name, activity, fabricAdvice, sign))
		return
	}
	host := hostOf(g.stations[0].part.Rank)
	s.report(s.accuse(s.name(host), activity, hostAdvice, sign), host)
}

func (s *search) blamePath(p *path) {
	subject := fmt.Sprintf("link from %s to %s", s.name(p.from.part), s.name(p.to.part))
	sign := s.signOf(&p.evidence)
	finding := s.accuse(subject, string(s.kind), pathAdvice, sign)
	if !s.soundElsewhere(p.from.send, p) || !s.soundElsewhere(p.to.receive, p) {
		finding = s.accuse(subject, string(s.kind), undecidedAdvice, sign)
		finding.Message += "; cannot tell which end is at fault"
	}
	s.report(finding, p.from.part, p.to.part)
}

// soundElsewhere reports whether an end of the path has done well with another partner.
func (s *search) soundElsewhere(e *end, p *path) bool {
	return slices.ContainsFunc(e.trials, func(t *trial) bool {
		return (t.from != p.from || t.to != p.to) && !t.failed() && !t.stalled() && t.GBps >= s.threshold()
	})
}
