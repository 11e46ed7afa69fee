// Package tomlfile reads TOML as people save and paste it, and refuses every key that it would otherwise drop.
package tomlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"transferbench/pkg/settings"
)

// The most that a file may hold.
const (
	maxBytes     = 4 << 20
	maxLineBytes = 4096
	maxNesting   = 100
)

// ErrJSON marks a file that is JSON instead.
var ErrJSON = errors.New("this is JSON")

// Content is a pointer to the struct that a file fills.
type Content interface {
	// Validate holds what has been read to the rules that its types cannot express.
	Validate() error
}

// Parse reads a file. Errors call it by that name and give the line, where they can.
func Parse(name string, r io.Reader, into Content) error {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	switch {
	case err != nil:
		return err
	case slices.Contains(text, 0):
		return fmt.Errorf("%s: this is a binary file, not a list of limits", name)
	case strings.HasPrefix(string(text), "{"):
		return fmt.Errorf("%s: %w", name, ErrJSON)
	case len(text) > maxBytes:
		return fmt.Errorf("%s: a limits file may have at most %d MiB", name, maxBytes>>20)
	}
	return decode(name, plain(string(text)), into)
}

func decode(name, text string, into Content) error {
	// The decoder recurses into brackets, and takes quadratic time over a dotted key.
	number, depth := 0, 0
	for line := range strings.Lines(text) {
		number++
		depth += strings.Count(line, "[") + strings.Count(line, "{") - strings.Count(line, "]") - strings.Count(line, "}")
		if depth = max(depth, 0); len(line) > maxLineBytes || depth > maxNesting {
			return fmt.Errorf("%s:%d: a line may have at most %d bytes, and lie within %d brackets", name, number, maxLineBytes, maxNesting)
		}
	}
	meta, err := toml.Decode(text, into)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return fmt.Errorf("%s:%d: %s", name, syntax.Position.Line, strings.TrimPrefix(syntax.LastKey+": "+syntax.Message, ": "))
	}
	if err == nil {
		err = cmp.Or(checkSpellings(meta.Keys()), checkKnown(meta.Undecoded(), reflect.TypeOf(into).Elem()), into.Validate())
	}
	if err != nil {
		return fmt.Errorf("%s: %s", name, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return nil
}

// plain undoes what editors and web pages do to line ends, spaces, dashes and quotes.
func plain(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "“", `"`, "”", `"`, "‘", "'", "’", "'").Replace(text)
	return strings.Map(func(r rune) rune {
		if r == '\n' {
			return r
		}
		return settings.Plain(r)
	}, text)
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

// checkKnown follows the first key that was not decoded down the tables, to the part of it that they do not have.
func checkKnown(undecoded []toml.Key, table reflect.Type) error {
	if len(undecoded) == 0 {
		return nil
	}
	key, place := undecoded[0], "at the top of the file"
	for depth, name := range key {
		names, types := keysOf(table)
		at := slices.Index(names, strings.ToLower(name))
		if at < 0 {
			if closest := settings.Closest(name, names); closest != "" {
				return fmt.Errorf("unknown key %s %s; did you mean %s?", settings.Quote(name), place, closest)
			}
			return fmt.Errorf("unknown key %s %s, where these can stand: %s", settings.Quote(name), place, strings.Join(names, ", "))
		}
		header := "[" + strings.ToLower(key[:depth+1].String()) + "]"
		if table = types[at]; table.Kind() == reflect.Slice {
			table, header = table.Elem(), "["+header+"]"
		}
		if place = "in " + header; table.Kind() != reflect.Struct {
			break
		}
	}
	return fmt.Errorf("unknown key %s", settings.Quote(key.String()))
}

func keysOf(table reflect.Type) (names []string, types []reflect.Type) {
	for _, field := range reflect.VisibleFields(table) {
		if field.IsExported() && !field.Anonymous {
			name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
			names, types = append(names, cmp.Or(name, strings.ToLower(field.Name))), append(types, field.Type)
		}
	}
	return names, types
}
