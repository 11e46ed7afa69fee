package settings

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Integer is any type that Int and IntList can set.
type Integer interface{ ~int | ~int64 }

// Int declares an integer or a size. It takes every spelling of ParseInt.
func Int[T Integer](name string, into *T, valid Range, help string) Var {
	return Var{Name: name, Help: help, value: intValue[T]{into, valid}}
}

type intValue[T Integer] struct {
	into   *T
	within Range
}

func (v intValue[T]) String() string        { return strconv.FormatInt(int64(*v.into), 10) }
func (v intValue[T]) check() error          { return v.within.Check(int64(*v.into)) }
func (v intValue[T]) valid() string         { return v.within.String() }
func (v intValue[T]) row() (string, string) { return v.String(), "" }

func (v intValue[T]) set(text string) error {
	n, err := ParseInt(text)
	*v.into = T(n)
	return err
}

// Flag declares a switch. 0, false, no and off clear it; any other integer, true, yes and on set it.
func Flag(name string, into *bool, help string) Var {
	return Var{Name: name, Help: help, value: flagValue{into}}
}

type flagValue struct{ into *bool }

func (v flagValue) check() error          { return nil }
func (v flagValue) valid() string         { return "flag" }
func (v flagValue) row() (string, string) { return v.String(), "" }

func (v flagValue) String() string {
	if *v.into {
		return "1"
	}
	return "0"
}

func (v flagValue) set(text string) error {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		*v.into = true
	case "false", "no", "off":
		*v.into = false
	default:
		n, err := ParseInt(text)
		if err != nil {
			return errors.New("must be 0 or 1 (or true, false, yes, no, on, off)")
		}
		*v.into = n != 0
	}
	return nil
}

// IntList declares a comma-separated list of integers or sizes, each within the range. A lone comma is the empty list.
// Its row shows the number of items, then the items.
func IntList[T Integer](name string, into *[]T, valid Range, help string) Var {
	return Var{Name: name, Help: help, value: listValue[T]{into, valid}}
}

type listValue[T Integer] struct {
	into   *[]T
	within Range
}

func (v listValue[T]) String() string { return Join(*v.into) }
func (v listValue[T]) valid() string  { return "list, each " + v.within.String() }

func (v listValue[T]) row() (string, string) {
	if len(*v.into) == 0 {
		return "0", "None"
	}
	return strconv.Itoa(len(*v.into)), v.String()
}

func (v listValue[T]) set(text string) (err error) {
	*v.into, err = ParseList[T](text)
	return err
}

func (v listValue[T]) check() error {
	for _, n := range *v.into {
		if err := v.within.Check(int64(n)); err != nil {
			return fmt.Errorf("item %d: %w", n, err)
		}
	}
	return nil
}

// ParseList reads a comma-separated list of integers or sizes.
func ParseList[T Integer](text string) ([]T, error) {
	var list []T
	for _, item := range Items(text) {
		n, err := ParseInt(item)
		if err != nil {
			return nil, fmt.Errorf("item %s: %w", Quote(item), err)
		}
		list = append(list, T(n))
	}
	return list, nil
}

// Items splits a comma-separated list, without its empty items.
func Items(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Join writes a list as IntList reads it.
func Join[T Integer](list []T) string {
	items := make([]string, len(list))
	for i, n := range list {
		items[i] = strconv.FormatInt(int64(n), 10)
	}
	return strings.Join(items, ",")
}

// Text declares a variable that takes any text.
func Text(name string, into *string, help string) Var {
	return Custom(name, into, Syntax[string]{
		Valid:  "text",
		Parse:  func(text string) (string, error) { return text, nil },
		Format: func(text string) string { return text },
	}, help)
}

// Syntax is how a value of some other type is written.
type Syntax[T any] struct {
	// Valid says in a few words what Parse accepts.
	Valid  string
	Parse  func(text string) (T, error)
	Format func(T) string
	// Check, if set, holds a value to its range.
	Check func(T) error
	// Long values go in the description of their row, whose value column tells whether there is one.
	Long bool
}

// Custom declares a variable with a syntax of its own.
func Custom[T any](name string, into *T, syntax Syntax[T], help string) Var {
	return Var{Name: name, Help: help, value: customValue[T]{into, syntax}}
}

type customValue[T any] struct {
	into   *T
	syntax Syntax[T]
}

func (v customValue[T]) String() string { return v.syntax.Format(*v.into) }
func (v customValue[T]) valid() string  { return v.syntax.Valid }

func (v customValue[T]) set(text string) (err error) {
	*v.into, err = v.syntax.Parse(text)
	return err
}

func (v customValue[T]) check() error {
	if v.syntax.Check == nil {
		return nil
	}
	return v.syntax.Check(*v.into)
}

func (v customValue[T]) row() (string, string) {
	switch text := v.String(); {
	case !v.syntax.Long:
		return text, ""
	case text == "":
		return "0", "Not specified"
	default:
		return "1", text
	}
}
