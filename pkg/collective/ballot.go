package collective

import "fmt"

// operation is the kind of a step, which decides what follows its ballot.
type operation uint8

const (
	opStep operation = iota
	opGather
	opBroadcast
	opAgree
)

// position is where a rank is in the sequence of steps. Ranks in lockstep meet at the same one.
type position struct {
	Sequence  uint64
	Stage     Stage
	Operation operation
}

func (p position) String() string {
	kind := map[operation]string{opStep: "step", opGather: "gather", opBroadcast: "broadcast", opAgree: "comparison"}[p.Operation]
	return fmt.Sprintf("%s %d (%v)", kind, p.Sequence, p.Stage)
}

// ballot opens every exchange. Ballots merge by bitwise OR, and each word is sent with its complement,
// so ranks gave the same word exactly when the merged pair has no bit in common.
type ballot struct {
	Position, NotPosition uint64
	Digest, NotDigest     uint64
}

func newBallot(here position, digest uint64, failed bool) ballot {
	word := here.Sequence<<16 | uint64(here.Stage)<<8 | uint64(here.Operation)
	b := ballot{word, ^word, digest, ^digest}
	if failed {
		b.NotPosition = ^uint64(0) // a spoiled ballot disagrees even with itself
	}
	return b
}

func (b ballot) merge(other ballot) ballot {
	return ballot{b.Position | other.Position, b.NotPosition | other.NotPosition, b.Digest | other.Digest, b.NotDigest | other.NotDigest}
}

// clean reports that all ranks succeeded at the same position.
func (b ballot) clean() bool { return b.Position&b.NotPosition == 0 }

func (b ballot) sameDigest() bool { return b.Digest&b.NotDigest == 0 }
