package record

import (
	"iter"
	"strconv"
	"strings"

	"transferbench/pkg/transfer"
)

// rankNumbers yields where the number of each rank in a path or key starts and ends.
func rankNumbers(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for i := range len(text) {
			if text[i] != 'R' {
				continue
			}
			if end := endOfNumber(text, i+1); end > i+1 && !yield(i+1, end) {
				return
			}
		}
	}
}

func endOfNumber(text string, at int) int {
	for at < len(text) && '0' <= text[at] && text[at] <= '9' {
		at++
	}
	return at
}

// number reads digits. Too many of them give a number that no rank or device has.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// executorOf returns the executor of a route. A device is its own.
func executorOf(path string) string {
	if _, rest, isRoute := strings.Cut(path, "->"); isRoute {
		path, _, _ = strings.Cut(rest, "->")
	}
	return path
}

func executorRank(path string) int {
	executor := strings.TrimPrefix(executorOf(path), "R")
	return number(executor[:endOfNumber(executor, 0)])
}

// ReplaceRanks rewrites each rank of a path or key, its R included.
func ReplaceRanks(text string, replace func(rank int) string) string {
	var replaced strings.Builder
	replaced.Grow(len(text))
	done := 0
	for start, end := range rankNumbers(text) {
		replaced.WriteString(text[done : start-1])
		replaced.WriteString(replace(number(text[start:end])))
		done = end
	}
	replaced.WriteString(text[done:])
	return replaced.String()
}

// Unranked leaves the ranks out of a path or key.
func Unranked(text string) string { return ReplaceRanks(text, func(int) string { return "" }) }

// Places lists the parts that a path names, in order.
func Places(path string) []Place {
	places := make([]Place, 0, 3)
	for start, end := range rankNumbers(path) {
		place := Place{Rank: number(path[start:end])}
		if last := endOfNumber(path, end+1); last > end+1 {
			isExecutor := !strings.Contains(path, "->") || strings.Count(path[:start], "->")%2 == 1
			place.Hardware, place.Index = hardwareOf(path[end], isExecutor), number(path[end+1:last])
		}
		places = append(places, place)
	}
	return places
}

func hardwareOf(letter byte, isExecutor bool) Hardware {
	switch kind := transfer.ExecutorKind(letter); {
	case kind == transfer.NIC:
		return NIC
	case isExecutor && (kind.OnGPU() || kind == transfer.NearestNIC), transfer.MemoryKind(letter).IndexedByGPU():
		return GPU
	}
	return CPU
}
