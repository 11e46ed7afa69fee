package diagnose

import "slices"

// collect converts each item.
func collect[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// filter returns the items to keep, in a new slice.
func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// groupBy gathers the items of equal key. Groups and items stay in order of first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	positions := map[K]int{}
	for _, item := range items {
		k := key(item)
		position, known := positions[k]
		if !known {
			position, positions[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[position] = append(groups[position], item)
	}
	return groups
}

// quartiles returns values that were measured, never one between two, rounding upwards. All are 0 for no values.
func quartiles(values []float64) (lower, median, upper float64) {
	if len(values) == 0 {
		return 0, 0, 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return sorted[len(sorted)/4], sorted[len(sorted)/2], sorted[len(sorted)*3/4]
}

func median(values []float64) float64 {
	_, middle, _ := quartiles(values)
	return middle
}
