package settings

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

var (
	errNotNumber = errors.New("not a number; write it like 4096, 64K, 1.5G or 0x1000")
	errTooLarge  = errors.New("too large a number")
)

var unitShifts = map[string]uint{
	"": 0, "B": 0,
	"K": 10, "KB": 10, "KIB": 10,
	"M": 20, "MB": 20, "MIB": 20,
	"G": 30, "GB": 30, "GIB": 30,
	"T": 40, "TB": 40, "TIB": 40,
}

// IsUnit reports whether a word is a unit that ParseInt knows.
func IsUnit(word string) bool {
	_, known := unitShifts[strings.ToUpper(word)]
	return known && word != ""
}

// ParseInt reads an integer as people write one: 4096, -5, 0x1000, 64k, 64MB, 64 MiB, 1.5G.
// Every unit is a power of 1024.
func ParseInt(text string) (int64, error) {
	text = strings.ToUpper(strings.TrimSpace(strings.Map(Plain, text)))
	if hex, ok := strings.CutPrefix(text, "0X"); ok && !strings.ContainsAny(hex, "+-") {
		return parseWhole(hex, 16, 0)
	}
	unit := strings.TrimLeft(text, "+-0123456789.")
	number := strings.TrimSuffix(text, unit)
	switch shift, known := unitShifts[strings.TrimSpace(unit)]; {
	case !known:
		return 0, errNotNumber
	case strings.Contains(number, "."):
		return parseFraction(number, shift)
	default:
		return parseWhole(number, 10, shift)
	}
}

func parseWhole(digits string, base int, shift uint) (int64, error) {
	switch n, err := strconv.ParseInt(digits, base, 64); {
	case errors.Is(err, strconv.ErrRange), n<<shift>>shift != n:
		return 0, errTooLarge
	case err != nil:
		return 0, errNotNumber
	default:
		return n << shift, nil
	}
}

func parseFraction(number string, shift uint) (int64, error) {
	const longestNumber = 64
	if len(number) > longestNumber {
		return 0, errNotNumber
	}
	value, ok := new(big.Rat).SetString(number)
	if !ok {
		return 0, errNotNumber
	}
	value.Mul(value, big.NewRat(1<<shift, 1))
	switch {
	// Without a unit, 1.000 is one or a thousand, depending on the country.
	case !value.IsInt(), shift == 0:
		return 0, errors.New("not a whole number")
	case !value.Num().IsInt64():
		return 0, errTooLarge
	}
	return value.Num().Int64(), nil
}

// Range is the integers that a variable accepts.
type Range struct {
	low, high, step int64
	only            []int64
}

// Any accepts every integer.
func Any() Range { return AtLeast(math.MinInt64) }

// AtLeast accepts low and all above it.
func AtLeast(low int64) Range { return Between(low, math.MaxInt64) }

// Between accepts low, high and all between them.
func Between[T Integer](low, high T) Range { return Range{low: int64(low), high: int64(high), step: 1} }

// OneOf accepts only the values listed.
func OneOf(values ...int64) Range {
	r := Any()
	r.only = values
	return r
}

// MultipleOf narrows the range to the multiples of step.
func (r Range) MultipleOf(step int64) Range {
	r.step = step
	return r
}

// Check says what is accepted, if n is not.
func (r Range) Check(n int64) error {
	if n < r.low || n > r.high || n%r.step != 0 || r.only != nil && !slices.Contains(r.only, n) {
		return fmt.Errorf("must be %s", r)
	}
	return nil
}

// String puts the range in words.
func (r Range) String() string {
	var words string
	switch {
	case r.only != nil:
		words = "one of " + strings.ReplaceAll(Join(r.only), ",", ", ")
	case r.low == math.MinInt64:
		words = "an integer"
	case r.high == math.MaxInt64:
		words = fmt.Sprintf("%d or more", r.low)
	default:
		words = fmt.Sprintf("%d to %d", r.low, r.high)
	}
	if r.step > 1 {
		words += fmt.Sprintf(", a multiple of %d", r.step)
	}
	return words
}
