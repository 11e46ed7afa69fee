package diagnose

import (
	"cmp"
	"context"
	"math"
	"slices"
)

const (
	// passShare of the expected rate clears a part, unless noise calls for less.
	passShare = 0.85
	// noiseSigmas is how many standard deviations of the noise a slow figure has to be away.
	noiseSigmas = 4
	// With a pass mark below noisyShare, a check would miss the faults that it is meant to find.
	noisyShare = 0.7
	// quartilesApart is the distance between the quartiles of a normal distribution, in standard deviations.
	quartilesApart = 1.349
	// enoughControls readings give a level and a noise. Twice as many are taken before anything is called slow.
	enoughControls = 4
	manyParts      = 16
)

// yardstick is what a healthy part of a check does.
type yardstick struct {
	// crowded is the rate in screening, and controls are those of cleared parts on a quiet cluster.
	crowded  float64
	controls []float64
	expected float64
	// share of the expected rate is the pass mark.
	share float64
}

func (y *yardstick) threshold() float64 { return y.share * y.expected }

// expect takes the middle of the fastest large set of parts, so that bad ones may even be the majority.
func (y *yardstick) expect(rates []float64) {
	_, _, anchor := quartiles(filter(rates, positive))
	y.crowded = median(filter(rates, func(rate float64) bool { return rate >= passShare*anchor }))
	y.expected, y.share = y.crowded, passShare
}

func (y *yardstick) addControls(rates []float64) {
	y.controls = append(y.controls, rates...)
	lower, middle, upper := quartiles(y.controls)
	if len(y.controls) < enoughControls {
		y.expected = max(y.crowded, middle)
		return
	}
	y.expected = middle
	y.share = min(passShare, math.Pow(lower/upper, noiseSigmas/quartilesApart))
}

// calibrate measures cleared parts on a quiet cluster. Paths always need it: a busy fabric slows all of them alike.
// Many parts that were measured on their own, and nearly all agree, are their own controls.
func (s *search) calibrate(ctx context.Context) error {
	slow := func(t *trial) bool { return !t.failed() && t.GBps < s.threshold() }
	switch {
	case s.kind.paired() && len(s.largestGroup().stations) > 2:
		if err := s.measureControls(ctx, 1); err != nil {
			return err
		}
	case !s.kind.paired() && len(s.trials) > manyParts*max(len(filter(s.trials, slow)), 1):
		s.addControls(ratesOf(s.trials))
	}
	if slices.ContainsFunc(s.trials, slow) {
		return s.measureControls(ctx, enoughControls)
	}
	return nil
}

// recalibrate comes between retests and blame, in case the whole cluster has slowed down meanwhile.
func (s *search) recalibrate(ctx context.Context, suspects []*evidence) error {
	if slices.ContainsFunc(suspects, func(e *evidence) bool { return e.best > 0 && !s.fast(e) && s.confirmed(e) }) {
		return s.measureControls(ctx, 2*enoughControls)
	}
	return nil
}

func (s *search) measureControls(ctx context.Context, wanted int) error {
	for tries := 0; tries < wanted && len(s.controls) < wanted; tries++ {
		var round []*trial
		for _, g := range s.groups {
			round = append(round, s.bookControls(g)...)
		}
		if err := s.measureAndLearn(ctx, round); err != nil {
			return err
		}
		s.addControls(ratesOf(round))
	}
	return nil
}

func ratesOf(trials []*trial) []float64 {
	return filter(collect(trials, func(t *trial) float64 { return t.GBps }), positive)
}

func positive(rate float64) bool { return rate > 0 }

// bookControls takes turns among the good senders of a group, spread over its length.
func (s *search) bookControls(g *group) []*trial {
	senders := filter(g.ends(), func(e *end) bool { return e.sends() && s.good(e) })
	stride := max(len(g.stations)/g.quietLoad(), 1)
	slices.SortStableFunc(senders, func(a, b *end) int {
		return cmp.Or(len(a.trials)-len(b.trials), a.position%stride-b.position%stride)
	})
	trials, _ := s.book(senders, g.quietLoad(), s.good)
	return trials
}

// good reports whether an end can serve as a partner whose own speed is not in question.
func (s *search) good(e *end) bool { return s.fast(&e.evidence) }
