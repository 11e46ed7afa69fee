package preset

import (
	"iter"
	"slices"

	"transferbench/internal/tournament"
)

// A pair is an ordered pair of ranks, NICs or positions in a list.
type pair struct{ from, to int }

func (p pair) reversed() pair { return pair{p.to, p.from} }

// upTo lists 0 to n-1.
func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// strided reorders items by stepping through them stride at a time, moving on by one whenever a cycle closes.
func strided[T any](items []T, stride int) []T {
	n := len(items)
	ordered := make([]T, 0, n)
	for start := 0; len(ordered) < n; start++ {
		step := (stride%n + n) % n
		ordered = append(ordered, items[start])
		for i := (start + step) % n; i != start; i = (i + step) % n {
			ordered = append(ordered, items[i])
		}
	}
	return ordered
}

// deal puts items in stride order and cuts them into equal parts, whose number must divide theirs.
func deal[T any](items []T, stride, parts int) [][]T {
	return slices.Collect(slices.Chunk(strided(items, stride), len(items)/parts))
}

// rankRounds covers every ordered pair of n ranks in rounds that use no rank twice: a round-robin
// tournament in which each round is followed by its reverse. The last round pairs each rank with itself.
func rankRounds(n int) [][]pair {
	var rounds [][]pair
	for round := range tournament.Rounds(n) {
		var forth, back []pair
		for _, p := range tournament.Pairs(n, round) {
			forth, back = append(forth, pair{p[0], p[1]}), append(back, pair{p[1], p[0]})
		}
		rounds = append(rounds, forth, back)
	}
	return append(rounds, shifted(n, 0))
}

// serially gives each pair a round of its own.
func serially(rounds [][]pair) [][]pair {
	return slices.Collect(slices.Chunk(slices.Concat(rounds...), 1))
}

// nicRounds covers every ordered pair of n NICs in rounds of width pairs that use no NIC twice on one side.
func nicRounds(n, width int) [][]pair {
	var rounds [][]pair
	for shift := range n {
		rounds = slices.AppendSeq(rounds, slices.Chunk(shifted(n, shift), width))
	}
	return rounds
}

// combine pairs devices, numbered rank by rank with perRank on each, for every pair of ranks and pair of their devices.
func combine(ranks, devices []pair, perRank int) []pair {
	pairs := make([]pair, 0, len(ranks)*len(devices))
	for _, r := range ranks {
		for _, d := range devices {
			pairs = append(pairs, pair{r.from*perRank + d.from, r.to*perRank + d.to})
		}
	}
	return pairs
}

// shifted pairs each of n items with the one that is shift places on, wrapping round.
func shifted(n, shift int) []pair {
	pairs := make([]pair, n)
	for i := range pairs {
		pairs[i] = pair{i, (i + shift) % n}
	}
	return pairs
}

// allPairs lists the ordered pairs of n items row by row, with or without those of an item with itself.
func allPairs(n int, diagonal bool) []pair {
	pairs := make([]pair, 0, n*n)
	for from := range n {
		for to := range n {
			if from != to || diagonal {
				pairs = append(pairs, pair{from, to})
			}
		}
	}
	return pairs
}

// subsets yields the subsets of k of the numbers below n in lexicographic order: {0,1}, {0,2}, ... {1,2}.
// The slice is reused.
func subsets(n, k int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		set := upTo(k)
		for k <= n && yield(set) {
			i := k - 1
			for i >= 0 && set[i] == n-k+i {
				i--
			}
			if i < 0 {
				return
			}
			for set[i]++; i+1 < k; i++ {
				set[i+1] = set[i] + 1
			}
		}
	}
}

// subsetsByMask yields the same subsets in ascending order of their bit masks: {0,1}, {0,2}, {1,2}, {0,3}.
// The slice is reused.
func subsetsByMask(n, k int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		set := upTo(k)
		for k <= n && yield(set) && k > 0 {
			i := 0
			for ; i+1 < k && set[i]+1 == set[i+1]; i++ {
				set[i] = i
			}
			if set[i]++; set[i] == n {
				return
			}
		}
	}
}

// product yields every choice of one value from each list, the last list changing fastest. The slice is reused.
func product(lists ...[]int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		choice := make([]int, len(lists))
		var choose func(i int) bool
		choose = func(i int) bool {
			if i == len(lists) {
				return yield(choice)
			}
			for _, choice[i] = range lists[i] {
				if !choose(i + 1) {
					return false
				}
			}
			return true
		}
		choose(0)
	}
}
