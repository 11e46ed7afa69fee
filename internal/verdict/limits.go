package verdict

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"transferbench/internal/tomlfile"
)

// maxRules is the most that a limits file may hold.
const maxRules = 10000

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

// ParseLimits is ReadLimits for text that errors call by that name.
func ParseLimits(name string, r io.Reader) (*Limits, error) {
	limits := new(Limits)
	err := tomlfile.Parse(name, r, limits)
	if errors.Is(err, tomlfile.ErrJSON) {
		err = fmt.Errorf("%w; the limits come first, and are TOML", err)
	}
	return limits, err
}

// Validate refuses limits that would hold a result to nothing.
func (l *Limits) Validate() error {
	switch {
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
