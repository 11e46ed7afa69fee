// Package tournament pairs each of n players with every other, in rounds in which nobody plays twice.
package tournament

// Rounds is n-1 for an even number of players, and n for an odd one.
func Rounds(n int) int {
	if n < 2 {
		return 0
	}
	return n - 1 + n%2
}

// Pairs returns the pairs of a round, or none after the last. Player 0 keeps its seat, and the others move on by one.
func Pairs(n, round int) (pairs [][2]int) {
	moving := Rounds(n)
	if round >= moving {
		return nil
	}
	seated := func(seat int) int {
		if seat == 0 {
			return 0
		}
		return 1 + (seat-1+round)%moving
	}
	for seat := 0; seat < moving-seat; seat++ {
		// With an odd number, whoever faces the empty seat sits out.
		if a, b := seated(seat), seated(moving-seat); a < n && b < n {
			pairs = append(pairs, [2]int{a, b})
		}
	}
	return pairs
}
