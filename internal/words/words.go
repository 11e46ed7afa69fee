// Package words puts counts, sizes and lists into the words that all messages and reports use.
package words

import (
	"fmt"
	"strconv"
	"strings"
)

// Plural counts a noun: 1 rank, 2 ranks.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Size writes a number of bytes exactly, as a command line takes it: 256M.
func Size(bytes int64) string {
	const units = "BKMGT"
	unit := 0
	for ; bytes != 0 && bytes%1024 == 0 && unit < len(units)-1; unit++ {
		bytes /= 1024
	}
	return fmt.Sprintf("%d%c", bytes, units[unit])
}

// Amount writes a number of bytes to four digits: 1.5 GiB.
func Amount(bytes int64) string {
	size, units := float64(bytes), []string{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.4g %s", size, units[0])
}

// List joins items with commas. If there are more than most, the count of the rest takes the last place.
func List[T any](items []T, most int) string {
	rest := ""
	if len(items) > most {
		items, rest = items[:most-1], fmt.Sprintf(" and %d more", len(items)-most+1)
	}
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = fmt.Sprint(item)
	}
	return strings.Join(names, ", ") + rest
}
