package diagnose

import (
	"fmt"
	"slices"
)

const (
	// More than fewPaths bad paths in a group have a common cause.
	fewPaths = 4
	// Where this share of all paths is slow even alone, that is how the cluster is built.
	wiringShare = 0.2
	// Congestion of fewer paths than this share is not worth a note.
	congestionShare = 0.1
)

// blamePaths tells the faults of single paths from what the fabric does to many.
func (s *search) blamePaths(paths []*path) {
	guilty := filter(paths, s.pathGuilty)
	freed := filter(paths, func(p *path) bool { return p.retests > 0 && s.cleared(&p.evidence) })
	untried := filter(paths, func(p *path) bool { return s.pathPending(p) && !s.pathGuilty(p) })
	detours := filter(guilty, func(p *path) bool {
		return len(p.failures()) == 0 && !p.unsteady && s.good(p.from.send) && s.good(p.to.receive)
	})
	// The paths that were not retested are taken to be like most of those that were.
	if len(detours) > max(fewPaths, len(freed)) {
		if share, rate := s.slowed(detours, untried); share >= wiringShare {
			s.note("fabric: %s: %.0f%% of the paths run at about %s even alone, and the others at %s; that many are taken to be the wiring",
				s.kind, 100*share, formatRate(rate), formatRate(s.expected))
			guilty = filter(guilty, func(p *path) bool { return !slices.Contains(detours, p) })
		}
	} else if share, rate := s.slowed(freed, untried); len(freed) > 0 && share >= congestionShare {
		s.note("fabric: %s: %.0f%% of the paths fell to about %s under load, and those retested reach %s alone; something that they share is oversubscribed",
			s.kind, 100*share, formatRate(rate), formatRate(s.expected))
	}
	s.blameInCommon(guilty)
	if len(untried) > 0 {
		s.leaveOut("%s: %d paths that were slow under load and were not retested alone", s.kind, len(untried)+s.unkept)
	}
}

// slowed returns the share of all screened paths that these stand for, and their usual rate in screening.
func (s *search) slowed(retested, untried []*path) (share, rate float64) {
	rates := collect(slices.Concat(retested, untried), func(p *path) float64 { return p.trials[0].GBps })
	rates = filter(rates, func(rate float64) bool { return rate < s.threshold() })
	if len(rates) < 2 {
		return 0, 0
	}
	return float64(len(rates)+s.unkept) / float64(s.screened), median(rates)
}

// blameInCommon names the group that many bad paths lie in, or else the two hosts that several join, or else each path.
func (s *search) blameInCommon(guilty []*path) {
	var few []*path
	for _, inGroup := range groupBy(guilty, (*path).group) {
		if len(inGroup) > fewPaths {
			s.blameGroup(inGroup)
		} else {
			few = append(few, inGroup...)
		}
	}
	for _, parallel := range groupBy(few, func(p *path) [2]int { return [2]int{p.from.part.Rank, p.to.part.Rank} }) {
		first := parallel[0]
		if from, to := hostOf(first.from.part.Rank), hostOf(first.to.part.Rank); len(parallel) > 1 && from != to {
			s.blameLink(fmt.Sprintf("%d links", len(parallel)), from, to, first)
			continue
		}
		for _, p := range parallel {
			s.blameLink("link", p.from.part, p.to.part, p)
		}
	}
}

func (s *search) blameGroup(guilty []*path) {
	g, sign := guilty[0].group(), s.signOf(&guilty[0].evidence)
	activity := fmt.Sprintf("%s, at least %d paths", s.kind, len(guilty))
	if !g.withinHost {
		s.report(s.accuse("fabric, "+g.name, activity, fabricAdvice, sign))
		return
	}
	host := hostOf(g.stations[0].part.Rank)
	s.report(s.accuse(s.name(host), activity, hostAdvice, sign), host)
}

func (s *search) blameLink(what string, from, to Part, p *path) {
	subject := fmt.Sprintf("%s from %s to %s", what, s.name(from), s.name(to))
	advice, doubt := pathAdvice, ""
	if !s.soundElsewhere(p.from.send, p) || !s.soundElsewhere(p.to.receive, p) {
		advice, doubt = undecidedAdvice, "; cannot tell which end is at fault"
	}
	finding := s.accuse(subject, string(s.kind), advice, s.signOf(&p.evidence))
	finding.Message += doubt
	s.report(finding, from, to)
}

// soundElsewhere reports whether an end of the path has done well with another partner.
func (s *search) soundElsewhere(e *end, p *path) bool {
	return slices.ContainsFunc(e.trials, func(t *trial) bool {
		return (t.from != p.from || t.to != p.to) && !t.failed() && !t.stalled() && t.GBps >= s.threshold()
	})
}
