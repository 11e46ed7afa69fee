package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"transferbench/pkg/settings"
)

// The most that a limits file may hold.
const (
	maxLimitsBytes = 4 << 20
	maxRules       = 10000
	maxLineBytes   = 4096
	maxNesting     = 100
)

// Limits is what a machine must achieve: the content of a limits file.
type Limits struct {
	// Note is shown with every verdict.
	Note string `toml:"note,omitempty"`
	// A rule that matches nothing is no pass, unless it is for another preset or GPU and the file expects that.
	SkipOtherPresets bool `toml:"skip_other_presets,omitempty"`
	SkipOtherGPUs    bool `toml:"skip_other_gpus,omitempty"`
	// AcceptDoubts lets a figure pass despite the doubts that contain one of these texts.
	AcceptDoubts []string `toml:"accept_doubts,omitempty"`
	Expect       Expect   `toml:"expect"`
	Rules        []Rule   `toml:"limit"`
}

// Expect is how many parts a run must have. GPUs and active NICs are counted on each rank.
type Expect struct {
	Ranks *int `toml:"ranks"`
	GPUs  *int `toml:"gpus"`
	NICs  *int `toml:"nics"`
}

// Rule holds every figure that it selects to its bounds.
type Rule struct {
	Name string `toml:"name,omitempty"`
	Selector
	MinGBps             Bound `toml:"min_gb_per_s,omitzero"`
	MaxLatencyUs        Bound `toml:"max_latency_us,omitzero"`
	MaxP99Us            Bound `toml:"max_p99_us,omitzero"`
	MaxSpreadPercent    Bound `toml:"max_spread_percent,omitzero"`
	MaxImbalancePercent Bound `toml:"max_imbalance_percent,omitzero"`
}

// Bound is a positive number, or 0 where a rule sets none.
type Bound float64

// UnmarshalTOML refuses a bound that everything or nothing would meet.
func (b *Bound) UnmarshalTOML(value any) error {
	switch number := value.(type) {
	case int64:
		*b = Bound(number)
	case float64:
		*b = Bound(number)
	}
	if !(*b > 0) || math.IsInf(float64(*b), 0) {
		return errors.New("must be a number above 0, without quotes or a unit")
	}
	return nil
}

// ReadLimits reads a limits file.
func ReadLimits(path string) (*Limits, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ParseLimits(path, file)
}

// ParseLimits reads limits as people save and paste them. Errors call the file by that name.
func ParseLimits(name string, r io.Reader) (*Limits, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxLimitsBytes+1))
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(text, 0):
		return nil, fmt.Errorf("%s: this is a binary file, not a list of limits", name)
	case strings.HasPrefix(string(text), "{"):
		return nil, fmt.Errorf("%s: this is JSON; the limits come first, and are TOML", name)
	case len(text) > maxLimitsBytes:
		return nil, fmt.Errorf("%s: a limits file may have at most %d MiB", name, maxLimitsBytes>>20)
	}
	return decodeLimits(name, plainTOML(string(text)))
}

func decodeLimits(name, text string) (*Limits, error) {
	// The decoder recurses into brackets, and takes quadratic time over a dotted key.
	number, depth := 0, 0
	for line := range strings.Lines(text) {
		number++
		depth += strings.Count(line, "[") + strings.Count(line, "{") - strings.Count(line, "]") - strings.Count(line, "}")
		if depth = max(depth, 0); len(line) > maxLineBytes || depth > maxNesting {
			return nil, fmt.Errorf("%s:%d: a line may have at most %d bytes, and lie within %d brackets", name, number, maxLineBytes, maxNesting)
		}
	}
	var limits Limits
	meta, err := toml.Decode(text, &limits)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", name, syntax.Position.Line, strings.TrimPrefix(syntax.LastKey+": "+syntax.Message, ": "))
	}
	if err == nil {
		err = cmp.Or(checkSpellings(meta.Keys()), limits.validate(meta.Undecoded()))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s", name, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return &limits, nil
}

// plainTOML undoes what editors and web pages do to line ends, spaces, dashes and quotes.
func plainTOML(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "“", `"`, "”", `"`, "‘", "'", "’", "'").Replace(text)
	return strings.Map(func(r rune) rune {
		if r == '\n' {
			return r
		}
		return settings.Plain(r)
	}, text)
}

func (l *Limits) validate(unknown []toml.Key) error {
	switch {
	case len(unknown) > 0:
		return unknownKey(unknown[0])
	case len(l.Rules) == 0 && l.Expect == Expect{}:
		return errors.New("no [[limit]] and nothing to [expect]")
	case len(l.Rules) > maxRules:
		return fmt.Errorf("a file may have at most %d limits", maxRules)
	case slices.ContainsFunc(l.AcceptDoubts, func(text string) bool { return strings.TrimSpace(text) == "" }):
		return errors.New("accept_doubts has an empty text, which would accept every doubt")
	}
	for i := range l.Rules {
		if rule := &l.Rules[i]; !slices.ContainsFunc(measures, func(m measure) bool { return m.bound(rule) > 0 }) {
			return fmt.Errorf("limit %d (%s) sets no bound, such as min_gb_per_s", i+1, rule.title())
		}
	}
	return nil
}

// checkSpellings refuses a key that is written in two cases. Case does not count, so one would silently replace the other.
func checkSpellings(keys []toml.Key) error {
	spellings := map[string]string{}
	for _, key := range keys {
		written := key.String()
		if other, seen := spellings[strings.ToLower(written)]; seen && other != written {
			return fmt.Errorf("one key is spelt twice, as %s and as %s", settings.Quote(other), settings.Quote(written))
		}
		spellings[strings.ToLower(written)] = written
	}
	return nil
}

func unknownKey(key toml.Key) error {
	table, place := reflect.TypeFor[Limits](), "at the top of the file"
	switch {
	case len(key) == 1:
	case strings.EqualFold(key[0], "expect"):
		table, place = reflect.TypeFor[Expect](), "in [expect]"
	default:
		table, place = reflect.TypeFor[Rule](), "in [[limit]]"
	}
	var known []string
	for _, field := range reflect.VisibleFields(table) {
		if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name != "" {
			known = append(known, name)
		}
	}
	name := key[len(key)-1]
	if closest := settings.Closest(name, known); closest != "" {
		return fmt.Errorf("unknown key %s %s; did you mean %s?", settings.Quote(name), place, closest)
	}
	return fmt.Errorf("unknown key %s %s, where these can stand: %s", settings.Quote(name), place, strings.Join(known, ", "))
}
