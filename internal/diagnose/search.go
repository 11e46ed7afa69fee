package diagnose

import (
	"context"
	"math/bits"
	"slices"
)

// search carries one check out.
type search struct {
	*diagnosis
	*check
	yardstick
	// round numbers the round that is being put together, from 1.
	round int
	// trials holds what has been measured, but for the ordinary paths of an all-pairs run.
	trials []*trial
	// screened counts the paths that screening has taken, and unkept those of them that were slow but are not in trials.
	screened, unkept int
}

func newSearch(d *diagnosis, c *check) *search { return &search{diagnosis: d, check: c, round: 1} }

func (s *search) run(ctx context.Context) error {
	findingsBefore := len(s.verdict.Findings)
	steps := []func(context.Context) error{s.screen, s.calibrate, s.examineEnds, s.compareWithCeiling}
	if s.kind.paired() {
		steps = []func(context.Context) error{
			s.screen, s.calibrate, s.screenAllPairs, s.thinOut, s.examineEnds, s.crossRails, s.examinePaths, s.compareWithCeiling,
		}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	s.summarize(len(s.verdict.Findings) > findingsBefore)
	return nil
}

// screen measures every part with as many others as possible at work.
func (s *search) screen(ctx context.Context) error {
	for _, round := range s.screeningRounds() {
		if err := s.measureAndLearn(ctx, round); err != nil {
			return err
		}
	}
	s.screened = len(s.trials)
	s.expect(collect(s.ends(), func(e *end) float64 { return e.best }))
	// A stall that nearly every path has says nothing about its ends.
	if stalled := filter(s.trials, (*trial).stalled); !s.kind.paired() || len(stalled) < len(s.trials)*3/4 {
		for _, t := range stalled {
			t.from.send.unsteady, t.to.receive.unsteady = true, true
		}
	}
	return nil
}

// measure runs a round, and returns the trials that have a reading to go by.
func (s *search) measure(ctx context.Context, round []*trial) ([]*trial, error) {
	s.round++
	if round = filter(round, s.possible); len(round) == 0 {
		return nil, nil
	}
	if slices.ContainsFunc(round, func(t *trial) bool { return t.long }) {
		for _, t := range round {
			t.long = true
		}
	}
	s.verdict.Rounds++
	readings, err := s.meter.Measure(ctx, collect(round, s.probe))
	if err != nil {
		return nil, err
	}
	typical := median(collect(readings, func(r Reading) float64 { return r.GBps }))
	for i, t := range round {
		if t.Reading = readings[i]; typical > 0 {
			t.standing = t.GBps / typical
		}
	}
	s.retireStuck(round)
	return filter(round, s.possible), nil
}

func (s *search) possible(t *trial) bool {
	return !s.stuck[t.from.part.Rank] && !s.stuck[t.to.part.Rank]
}

// retireStuck blames the ranks that hang, and goes on without them.
// The device is known only if it was the rank's one part at work.
func (s *search) retireStuck(round []*trial) {
	hung := filter(round, func(t *trial) bool { return t.failed() && t.Failure.Stuck })
	for _, trials := range groupBy(hung, func(t *trial) int { return t.Failure.Rank }) {
		t, rank := trials[0], trials[0].Failure.Rank
		part := hostOf(rank)
		if len(trials) == 1 && (t.from == t.to || t.from.part.Rank != t.to.part.Rank) {
			if part = t.from.part; part.Rank != rank {
				part = t.to.part
			}
		}
		s.report(s.accuse(s.name(part), string(s.kind), stuckAdvice, sign{text: "timed out, expected an answer", trial: t}), part)
		s.leaveOut("the rest of rank %d, which cannot be used after a call that never returned", rank)
		s.stuck[rank] = true
		for _, owners := range s.owned {
			owners[rank] = nil
		}
	}
}

func (s *search) probe(t *trial) Probe {
	return Probe{Kind: s.kind, From: t.from.part, To: t.to.part, Harder: t.harder, Long: t.long}
}

func (s *search) measureAndLearn(ctx context.Context, round []*trial) error {
	round, err := s.measure(ctx, round)
	for _, t := range round {
		s.learn(t)
	}
	return err
}

func (s *search) learn(t *trial) {
	if s.mayNotRoute && t.failed() && !t.corrupt() {
		s.leaveOut("pairs of NICs on one host that do not reach each other")
		return
	}
	s.trials = append(s.trials, t)
	t.from.send.add(t)
	if s.kind.paired() {
		t.to.receive.add(t)
	}
}

// ends lists the ends that have been measured.
func (s *search) ends() (ends []*end) {
	for _, g := range s.groups {
		ends = append(ends, g.ends()...)
	}
	return ends
}

func (g *group) ends() []*end {
	ends := make([]*end, 0, 2*len(g.stations))
	for _, station := range g.stations {
		if len(station.send.trials) > 0 {
			ends = append(ends, station.send)
		}
		if station.receive != station.send && len(station.receive.trials) > 0 {
			ends = append(ends, station.receive)
		}
	}
	return ends
}

func (s *search) largestGroup() *group {
	return slices.MaxFunc(s.groups, func(a, b *group) int { return len(a.stations) - len(b.stations) })
}

// patience is the most rounds that one stage of retests may take. It grows with the logarithm of the cluster.
func (s *search) patience() int { return 10 + 2*bits.Len(uint(len(s.largestGroup().stations))) }

// fast reports whether something has been seen to reach the expected rate.
func (s *search) fast(e *evidence) bool { return e.best > 0 && e.best >= s.threshold() }

func (s *search) cleared(e *evidence) bool { return s.fast(e) && !e.unsteady }

// retestsWanted is higher for stalls, which come and go. One retest fewer convicts when patience has run out.
func (s *search) retestsWanted(e *evidence) int {
	if s.fast(e) {
		return 3
	}
	return 2
}

func (s *search) pending(e *evidence) bool { return !s.cleared(e) && e.retests < s.retestsWanted(e) }

func (s *search) confirmed(e *evidence) bool {
	return !s.cleared(e) && e.retests >= s.retestsWanted(e)-1
}

// tainted reports whether the part, or the memory that it is measured with, has been found bad.
func (d *diagnosis) tainted(kind Kind, p Part) bool {
	return d.stuck[p.Rank] || d.blamed[p] || d.behindBadMemory(kind, p)
}

func (d *diagnosis) behindBadMemory(kind Kind, p Part) bool {
	return kind.crossesPCIe() && d.blamed[d.nearestMemory(p)]
}
