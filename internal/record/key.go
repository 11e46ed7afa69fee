package record

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"transferbench/pkg/transfer"
)

// A key names a measurement in words that hold in another run:
//
//	R0G0->R0G0->R0G1 x8 268435456B of56:9f3c01aa GFX_UNROLL=2 #2
//
// They are the path, sub-executors and bytes; how many transfers ran at once, with a digest of them; the options
// that a sweep changed; and which repeat it is. Baselines outlive releases, so the form and the digest never change.

// repeats counts the uses of each key, by digest so that a long run stays small.
type repeats map[uint64]uint32

// number makes a key unique within the run. Its parts may be empty.
func (r repeats) number(parts ...string) string {
	key := joinWords(parts...)
	id := digest(key)
	if r[id]++; r[id] > 1 {
		return key + " #" + strconv.Itoa(int(r[id]))
	}
	return key
}

// Work is the start of a transfer's key: its path and load, without the circumstances.
func (c *Cell) Work() string {
	if end := strings.Index(c.Key, "B "); end >= 0 {
		return c.Key[:end+1]
	}
	return c.Key
}

// IsRepeat reports whether the run had already measured just this.
func (c *Cell) IsRepeat() bool { return strings.Contains(c.Key, " #") }

func joinWords(parts ...string) string {
	words := make([]string, 0, 4)
	for _, part := range parts {
		if part != "" {
			words = append(words, part)
		}
	}
	return strings.Join(words, " ")
}

func formatPath(t *transfer.Transfer, ranked bool) string {
	if t.PingPong != nil {
		return t.Format(ranked) + "+" + t.PingPong.Reply.Format(ranked)
	}
	return t.Format(ranked)
}

func formatLoad(t *transfer.Transfer) string {
	if t.PingPong != nil {
		return strconv.Itoa(t.PingPong.Laps) + "laps"
	}
	return "x" + strconv.Itoa(t.SubExecutors) + " " + strconv.FormatInt(t.Bytes, 10) + "B"
}

// formatCompany names the transfers that run together, whatever their order and however the ranks are numbered.
// A rank counts by the roles that it plays, so two senders to one rank differ from two separate pairs.
func formatCompany(results []transfer.TransferResult) string {
	if len(results) < 2 {
		return ""
	}
	shapes := make([]uint64, len(results))
	roles := map[int]uint64{}
	for i := range results {
		t := &results[i].Transfer
		shapes[i] = digest(formatPath(t, false) + formatLoad(t))
		role := shapes[i]
		t.EachRank(func(rank int) {
			role = mix(role)
			roles[rank] += role
		})
	}
	var sum uint64
	for i, shape := range shapes {
		t := &results[i].Transfer
		t.EachRank(func(rank int) {
			if shape = mix(shape + roles[rank]); rank == t.Executor.Rank {
				shape++
			}
		})
		sum += mix(shape)
	}
	return fmt.Sprintf("of%d:%08x", len(results), sum>>32)
}

func digest(text string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text)) // never fails
	return hash.Sum64()
}

// mix spreads every bit over the word, so that sums of digests do not cancel.
func mix(x uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x = (x ^ x>>32 + 1) * odd
	x = (x ^ x>>29) * odd
	return x ^ x>>32
}

// formatChanges lists the variables in which a test's options depart from the run's.
func formatChanges(run, test *transfer.Options) string {
	changes := test.Changes(run)
	slices.Sort(changes)
	return strings.Join(changes, " ")
}
