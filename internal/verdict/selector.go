package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"transferbench/internal/record"
	"transferbench/internal/words"
	"transferbench/pkg/settings"
)

// Selector picks figures. What it leaves unset picks any.
type Selector struct {
	Preset string `toml:"preset,omitempty"`
	// GPU is a model, in whole words of its name, or an architecture.
	GPU string `toml:"gpu,omitempty"`
	// Figure is "executor", "test aggregate" or the name of a summary's figure. Unset, it picks transfers and probes.
	Figure       string  `toml:"figure,omitempty"`
	Path         Pattern `toml:"path,omitempty"`
	Reach        Reach   `toml:"reach,omitempty"`
	Test         Count   `toml:"test,omitzero"`
	Bytes        Count   `toml:"bytes,omitzero"`
	SubExecutors Count   `toml:"sub_executors,omitzero"`
	Together     Count   `toml:"together,omitzero"`
	// Options are all those that a sweep changed.
	Options *string `toml:"options"`
}

// Count is a positive whole number, which may be written like a size: "256M".
type Count int64

// UnmarshalTOML reads a number or a size.
func (c *Count) UnmarshalTOML(value any) error {
	n, err := settings.ParseInt(fmt.Sprint(value))
	if err != nil {
		return err
	}
	*c = Count(n)
	return settings.AtLeast(1).Check(n)
}

func (c Count) admits(n int64) bool { return c == 0 || int64(c) == n }

// Reach is a record.Reach in a limits file.
type Reach record.Reach

// UnmarshalText accepts the name of a reach.
func (r *Reach) UnmarshalText(text []byte) error {
	reach := record.Reach(strings.ToLower(strings.TrimSpace(string(text))))
	if !slices.Contains([]record.Reach{record.WithinDevice, record.WithinHost, record.AcrossRanks}, reach) {
		return errors.New(`must be "device", "host" or "cluster"`)
	}
	*r = Reach(reach)
	return nil
}

func (s *Selector) isFor(run *record.Run) bool {
	return s.Preset == "" || strings.EqualFold(strings.TrimSpace(s.Preset), run.Preset)
}

// picks applies all of the selector but its preset and GPU, cheapest first.
func (s *Selector) picks(cell *record.Cell) bool {
	return s.Bytes.admits(cell.Bytes) && s.SubExecutors.admits(int64(cell.SubExecutors)) &&
		s.Together.admits(int64(cell.Together)) && s.Test.admits(int64(cell.Test)) && s.picksFigure(cell) &&
		(s.Options == nil || sameWords(*s.Options, cell.Options)) &&
		(s.Path.matcher == nil || s.Path.matcher.MatchString(cell.Path)) &&
		(s.Reach == "" || record.Reach(s.Reach) == cell.Reach())
}

func (s *Selector) picksFigure(cell *record.Cell) bool {
	if s.Figure == "" {
		return cell.IsMeasurement()
	}
	return strings.EqualFold(strings.TrimSpace(s.Figure), cell.Name)
}

func sameWords(a, b string) bool {
	sorted := func(text string) []string { return slices.Sorted(strings.FieldsSeq(strings.ToUpper(text))) }
	return a == b || len(a) >= len(b) && slices.Equal(sorted(a), sorted(b))
}

// isModel matches whole words, so that H200 is not a GH200.
func isModel(wanted, name, arch string) bool {
	spaced := func(text string) string {
		isBreak := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), isBreak), " ") + " "
	}
	return strings.Contains(spaced(name), spaced(wanted)) || spaced(arch) == spaced(wanted)
}

// title names a rule by what it selects, unless it has a name.
func (r *Rule) title() string {
	parts := slices.DeleteFunc([]string{r.Preset, r.GPU, r.Figure, r.Path.text}, func(word string) bool { return word == "" })
	add := func(isSet bool, format string, value any) {
		if isSet {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add(r.Reach != "", "in %s", r.Reach)
	add(r.Test != 0, "test %d", r.Test)
	add(r.SubExecutors != 0, "x%d", r.SubExecutors)
	add(r.Bytes != 0, "%s", words.Size(int64(r.Bytes)))
	add(r.Together > 1, "%d at once", r.Together)
	if r.Options != nil {
		add(*r.Options != "", "%s", *r.Options)
	}
	return cmp.Or(r.Name, strings.Join(parts, " "), "every transfer")
}
