package transfer

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"transferbench/pkg/settings"
)

// hexSyntax is a big-endian number of whole bytes, kept in memory order.
func hexSyntax() settings.Syntax[[]byte] {
	return settings.Syntax[[]byte]{
		Valid: "hex bytes, like `DEADBEEF`",
		Long:  true,
		Parse: func(text string) ([]byte, error) {
			data, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(text), "0x"))
			if err != nil || len(data) == 0 {
				return nil, errors.New("must be an even number of hex digits, like DEADBEEF")
			}
			slices.Reverse(data)
			return data, nil
		},
		Format: func(data []byte) string {
			data = slices.Clone(data)
			slices.Reverse(data)
			return fmt.Sprintf("%X", data)
		},
	}
}

func percentagesSyntax() settings.Syntax[[]int] {
	const classes = 5
	return settings.Syntax[[]int]{
		Valid:  "up to 5 percentages that add up to 100",
		Long:   true,
		Parse:  settings.ParseList[int],
		Format: settings.Join[int],
		Check: func(shares []int) error {
			if len(shares) == 0 {
				return nil
			}
			total := 0
			for _, share := range shares {
				total += share
			}
			if len(shares) > classes || slices.Min(shares) < 0 || slices.Max(shares) > 100 || total != 100 {
				return errors.New("must be up to 5 percentages that add up to 100")
			}
			return nil
		},
	}
}

// spansSyntax is a set of compute units: 5,10-12.
func spansSyntax() settings.Syntax[[]int] {
	const highest = 1023
	errSpans := fmt.Errorf("must be numbers and ranges from 0 to %d, like 5,10-12", highest)
	return settings.Syntax[[]int]{
		Valid: "numbers and ranges, like `5,10-12`",
		Long:  true,
		Parse: func(text string) (units []int, _ error) {
			for _, item := range settings.Items(text) {
				from, to, isRange := strings.Cut(item, "-")
				if !isRange {
					to = from
				}
				first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
				last, errLast := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
				if errFirst != nil || errLast != nil || max(first, last) > highest {
					return nil, errSpans
				}
				for unit := min(first, last); unit <= max(first, last); unit++ {
					units = append(units, int(unit))
				}
			}
			slices.Sort(units)
			return slices.Compact(units), nil
		},
		Format: formatSpans,
		Check: func(units []int) error {
			if slices.ContainsFunc(units, func(unit int) bool { return unit < 0 || unit > highest }) {
				return errSpans
			}
			return nil
		},
	}
}

func formatSpans(units []int) string {
	var items []string
	for len(units) > 0 {
		run := 1
		for run < len(units) && units[run] == units[0]+run {
			run++
		}
		item := strconv.Itoa(units[0])
		if run > 1 {
			item += "-" + strconv.Itoa(units[run-1])
		}
		items, units = append(items, item), units[run:]
	}
	return strings.Join(items, ",")
}

// zeroOrOneSyntax is for a choice of two that, unlike a flag, has no "anything else".
func zeroOrOneSyntax() settings.Syntax[bool] {
	return settings.Syntax[bool]{
		Valid: "0 to 1",
		Parse: func(text string) (bool, error) {
			if text != "0" && text != "1" {
				return false, errors.New("must be 0 or 1")
			}
			return text == "1", nil
		},
		Format: func(one bool) string {
			if one {
				return "1"
			}
			return "0"
		},
	}
}
