// Package hostlist expands lists of hosts such as "login,n[01..04,7]".
package hostlist

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// A range is written 1..4 or, as Slurm does, 1-4.
var rangePattern = regexp.MustCompile(`^(\d{1,9})(?:(?:\.\.|-)(\d{1,9}))?$`)

var errBracket = errors.New("unmatched bracket")

// Expand returns the hosts of a comma-separated list in order, or an error if there are more than limit.
// Several ranges in one name multiply, the rightmost varying fastest.
func Expand(list string, limit int) ([]string, error) {
	var hosts []string
	for _, pattern := range splitOutsideBrackets(list) {
		pattern = strings.TrimSpace(pattern)
		if pattern == "" {
			return nil, fmt.Errorf("%q has an empty host name", list)
		}
		if strings.ContainsFunc(pattern, unicode.IsSpace) {
			return nil, fmt.Errorf("host %q contains a blank", pattern)
		}
		names, err := expandName(pattern, limit)
		if err != nil {
			return nil, fmt.Errorf("host %q: %w", pattern, err)
		}
		if hosts = append(hosts, names...); len(hosts) > limit {
			return nil, tooMany(limit)
		}
	}
	return hosts, nil
}

func tooMany(limit int) error { return fmt.Errorf("more than %d hosts", limit) }

func splitOutsideBrackets(list string) []string {
	inside := false
	var parts []string
	start := 0
	for i, c := range list {
		switch {
		case c == '[' || c == ']':
			inside = c == '['
		case c == ',' && !inside:
			parts, start = append(parts, list[start:i]), i+1
		}
	}
	return append(parts, list[start:])
}

func expandName(pattern string, limit int) ([]string, error) {
	prefix, rest, opened := strings.Cut(pattern, "[")
	ranges, rest, closed := strings.Cut(rest, "]")
	if opened != closed || strings.Contains(prefix, "]") {
		return nil, errBracket
	}
	if !opened {
		return []string{pattern}, nil
	}
	numbers, err := expandRanges(ranges, limit)
	if err != nil {
		return nil, err
	}
	suffixes, err := expandName(rest, limit)
	if err != nil {
		return nil, err
	}
	if len(numbers)*len(suffixes) > limit {
		return nil, tooMany(limit)
	}
	var names []string
	for _, number := range numbers {
		for _, suffix := range suffixes {
			names = append(names, prefix+number+suffix)
		}
	}
	return names, nil
}

func expandRanges(ranges string, limit int) ([]string, error) {
	var numbers []string
	for entry := range strings.SplitSeq(ranges, ",") {
		bounds := rangePattern.FindStringSubmatch(entry)
		if bounds == nil {
			return nil, fmt.Errorf("%q is not a number of up to 9 digits or a range such as 1..4", entry)
		}
		low, high := bounds[1], bounds[2]
		if high == "" {
			high = low
		}
		first, _ := strconv.Atoi(low) // the pattern admits only numbers that fit
		last, _ := strconv.Atoi(high)
		if first > last {
			return nil, fmt.Errorf("range %q descends", entry)
		}
		if len(numbers)+last-first >= limit {
			return nil, tooMany(limit)
		}
		width := 0
		if padded(low) || padded(high) {
			width = max(len(low), len(high))
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", width, n))
		}
	}
	return numbers, nil
}

func padded(number string) bool { return len(number) > 1 && number[0] == '0' }
