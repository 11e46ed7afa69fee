package collective

import (
	"encoding/binary"
	"fmt"
)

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

// ballot opens every exchange. Ballots merge by bitwise OR, and each field is sent with its complement,
// so ranks gave the same value exactly when the merged pair has no bit in common.
type ballot struct {
	Position, NotPosition uint64
	// Word is the digest of a comparison, or a broadcast that is short enough.
	Word, NotWord uint64
}

func newBallot(here position, word uint64, failed bool) ballot {
	at := here.Sequence<<16 | uint64(here.Stage)<<8 | uint64(here.Operation)
	b := ballot{at, ^at, word, ^word}
	if failed {
		b.NotPosition = ^uint64(0) // a spoiled ballot disagrees even with itself
	}
	return b
}

func (b ballot) merge(other ballot) ballot {
	return ballot{b.Position | other.Position, b.NotPosition | other.NotPosition, b.Word | other.Word, b.NotWord | other.NotWord}
}

// clean reports that all ranks succeeded at the same position.
func (b ballot) clean() bool { return b.Position&b.NotPosition == 0 }

func (b ballot) sameWord() bool { return b.Word&b.NotWord == 0 }

// wordOf fits a payload of 1 to 7 bytes, and its length, into a ballot's word. Any other gives 0.
// The decision that opens each iteration is that short, and so costs no more than a barrier.
func wordOf(payload []byte) uint64 {
	var word [8]byte
	if len(payload) < len(word) {
		word[0] = byte(copy(word[1:], payload))
	}
	return binary.LittleEndian.Uint64(word[:])
}

// payloadOf undoes wordOf.
func payloadOf(word uint64) []byte {
	data := binary.LittleEndian.AppendUint64(nil, word)
	return data[1:][:data[0]%8]
}
