package diagnose

import (
	"cmp"
	"context"
	"slices"

	"transferbench/internal/tournament"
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
	for turn := range tournament.Rounds(n) {
		var round []*trial
		for _, g := range groups {
			there, back := s.bothWays(g, tournament.Pairs(len(g.stations), turn))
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
			} else if t.GBps < s.threshold() {
				s.unkept++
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
	byGroup := groupBy(paths, (*path).group)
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
		return (t.GBps < s.threshold() || t.failed() || t.stalled()) && !s.tainted(s.kind, t.from.part) && !s.tainted(s.kind, t.to.part)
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
		if len(trials) < p.group().quietLoad() && s.pathPending(p) && s.free(p.from) && s.free(p.to) {
			t := s.reserve(p.from, p.to)
			t.suspect, t.long = &p.evidence, p.unsteady
			trials = append(trials, t)
		}
	}
	return trials
}
