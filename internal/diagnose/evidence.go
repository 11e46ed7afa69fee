package diagnose

import "slices"

// station is a part within a check.
type station struct {
	part     Part
	group    *group
	position int
	// send and receive are one and the same for a part that is measured on its own.
	send, receive *end
	// booked is the last round that the part has been given work in.
	booked int
}

func newStation(part Part, g *group, position int, paired bool) *station {
	s := &station{part: part, group: g, position: position}
	s.send = &end{station: s}
	s.receive = s.send
	if paired {
		s.receive = &end{station: s}
	}
	return s
}

// end is a part in one role, as sender or receiver: the unit that is cleared or blamed.
type end struct {
	*station
	evidence
}

func (e *end) sends() bool { return e == e.send }

// facing is the end of another station that a trial with this one would use.
func (e *end) facing(other *station) *end {
	if e.sends() {
		return other.receive
	}
	return other.send
}

// partner is the other end of one of this end's trials.
func (e *end) partner(t *trial) *end {
	if e.sends() {
		return t.to.receive
	}
	return t.from.send
}

// partners lists the other ends of some of this end's trials, each once.
func (e *end) partners(counts func(*trial) bool) []*end {
	var partners []*end
	for _, t := range e.trials {
		if counts(t) && !slices.Contains(partners, e.partner(t)) {
			partners = append(partners, e.partner(t))
		}
	}
	return partners
}

// trial is a probe and, once its round has run, its reading.
type trial struct {
	from, to     *station
	long, harder bool
	// suspect is what the trial is a retest of, if anything.
	suspect *evidence
	Reading
	// standing is the rate relative to the median of the round.
	standing float64
}

// stalled allows a long trial one hiccup.
func (t *trial) stalled() bool { return t.Stalls > 1 || t.Stalls == 1 && !t.long }

// evidence is what is known of an end or a path.
type evidence struct {
	trials []*trial
	best   float64
	// retests counts the trials that were made for its sake, on a quiet cluster.
	retests int
	// unsteady holds from a stall until a long retest without one.
	unsteady bool
}

func (e *evidence) add(t *trial) {
	e.trials = append(e.trials, t)
	e.best = max(e.best, t.GBps)
	if t.suspect == e {
		e.retests++
		e.unsteady = e.unsteady && (!t.long || t.stalled())
	}
}

func (e *evidence) failures() []*trial { return filter(e.trials, (*trial).failed) }

// path is the way from one station to another, of which something is known that its ends do not explain.
type path struct {
	from, to *station
	evidence
}

func (p *path) group() *group { return p.from.group }
