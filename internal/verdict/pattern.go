package verdict

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"transferbench/pkg/settings"
)

// Pattern matches paths. It is a route or a device in the transfer language, where a star stands for any index or,
// on its own, for anything. Without a rank, a location matches on every rank.
type Pattern struct {
	text    string
	matcher *regexp.Regexp
}

var (
	patternArrow    = regexp.MustCompile(`\s*-*>\s*|\s+`)
	patternRank     = regexp.MustCompile(`^R(\d+|\*)$`)
	patternMemory   = regexp.MustCompile(`(?:R(\d+|\*))?([A-Z])(\d+|\*)`)
	patternExecutor = regexp.MustCompile(`^` + patternMemory.String() + `([A-Z]?(?:\.(?:\d+|\*)[A-Z]?)?)$`)
)

// UnmarshalText compiles a pattern. A ping-pong is matched by its way out, or by both ways with a plus sign between them.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	var routes, expressions []string
	for route := range strings.SplitSeq(strings.ToUpper(string(text)), "+") {
		parts := patternArrow.Split(strings.Trim(route, "() "), -1)
		routes, expressions = append(routes, strings.Join(parts, "->")), append(expressions, routeExpression(parts))
	}
	if len(routes) > 2 || slices.Contains(expressions, "") {
		return fmt.Errorf(`%s is no path pattern; write it like "G*->G*->G*", "*->D0->*" or "G3"`, settings.Quote(string(text)))
	}
	p.text = strings.Join(routes, "+")
	p.matcher, err = regexp.Compile("^" + strings.Join(expressions, `\+`) + `(\+.*)?$`)
	return err
}

// MarshalText writes the pattern in its plain form.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.text), nil }

const anyLocations = `[^>+]+`

func numberExpression(number string) string {
	if number == "" || number == "*" {
		return `\d+`
	}
	return number
}

func locationExpression(match []string) string {
	return "R" + numberExpression(match[1]) + match[2] + numberExpression(match[3])
}

// routeExpression, like those of its parts, is "" for what is no pattern.
func routeExpression(parts []string) string {
	switch {
	case len(parts) == 3:
		expressions := []string{memoryExpression(parts[0]), executorExpression(parts[1]), memoryExpression(parts[2])}
		if slices.Contains(expressions, "") {
			return ""
		}
		return strings.Join(expressions, "->")
	case len(parts) != 1:
		return ""
	case parts[0] == "*":
		return ".*"
	case patternRank.MatchString(parts[0]):
		return "R" + numberExpression(parts[0][1:])
	}
	return executorExpression(parts[0])
}

func memoryExpression(part string) (expression string) {
	switch {
	case part == "*":
		return anyLocations
	case part == "N" || part == "N0":
		return "N"
	case patternMemory.ReplaceAllString(part, "") != "":
		return ""
	}
	for _, match := range patternMemory.FindAllStringSubmatch(part, -1) {
		expression += locationExpression(match)
	}
	return expression
}

func executorExpression(part string) string {
	switch match := patternExecutor.FindStringSubmatch(part); {
	case part == "*":
		return anyLocations
	case match == nil:
		return ""
	case match[3] == "*" && match[4] == "":
		return locationExpression(match) + `[A-Z.\d]*` // with any slot and sub-index
	default:
		return locationExpression(match) + strings.NewReplacer(".", `\.`, "*", `\d+`).Replace(match[4])
	}
}
