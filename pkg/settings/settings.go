// Package settings declares environment variables. One declaration gives a variable its parser, its range,
// its help, its row in the settings block, and says whether ranks must agree on it.
//
// A declaration points at the value that it sets, and whatever is there beforehand is the default.
// The package never reads the process's environment by itself.
package settings

import (
	"fmt"
	"strings"
)

// Lookup finds a variable's text, as os.LookupEnv does.
type Lookup func(name string) (string, bool)

// Get returns a variable's text without surrounding space. Unset and empty are the same.
func (l Lookup) Get(name string) string {
	text, _ := l(name)
	return strings.TrimSpace(text)
}

// Var is the declaration of one variable. Its methods that return a Var refine a copy.
type Var struct {
	Name string
	// Help says in a sentence or two what the variable does.
	Help string
	// Local variables may differ between ranks.
	Local bool
	// Silent variables have no row in the settings block.
	Silent bool

	value    value
	describe func() string
	format   string
	fallback string
}

// value is the typed half of a declaration.
type value interface {
	// String is the value as a user would write it.
	fmt.Stringer
	set(text string) error
	check() error
	// valid says in words what is accepted.
	valid() string
	// row is the value column of the settings block, and the description if the type has one of its own.
	row() (column, text string)
}

// PerRank lets the variable differ between ranks.
func (v Var) PerRank() Var {
	v.Local = true
	return v
}

// NoEcho leaves the variable out of the settings block.
func (v Var) NoEcho() Var {
	v.Silent = true
	return v
}

// Echo describes the variable in the settings block. Each %v stands for its value.
func (v Var) Echo(format string) Var {
	v.format = format
	return v
}

// EchoFunc describes the variable in the settings block by a function, called when the block is printed.
func (v Var) EchoFunc(describe func() string) Var {
	v.describe = describe
	return v
}

// EchoEach describes a flag, or an integer that counts from 0, by one text for each value: off first, then on.
// The last text serves all higher values, and %v stands for the value.
func (v Var) EchoEach(texts ...string) Var {
	return v.EchoFunc(func() string {
		column, _ := v.value.row()
		position, _ := ParseInt(column)
		return texts[max(0, min(int(position), len(texts)-1))]
	})
}

// Default words, for the manual, a default that depends on the machine.
func (v Var) Default(words string) Var {
	v.fallback = words
	return v
}

// Value is the present value, written so that setting the variable to it changes nothing.
func (v Var) Value() string { return v.value.String() }

// Row is the variable's value column and description in the settings block.
func (v Var) Row() (column, description string) {
	column, description = v.value.row()
	switch {
	case v.describe != nil:
		description = v.describe()
	case v.format != "":
		description = v.format
	case description == "":
		description = strings.TrimSuffix(v.Help, ".")
	}
	if strings.Contains(description, "%v") {
		description = strings.ReplaceAll(description, "%v", v.Value())
	}
	return column, description
}

// Read sets each variable that the environment gives, and stops at the first that it cannot accept.
func Read(env Lookup, vars ...Var) error {
	for _, v := range vars {
		text := env.Get(v.Name)
		if text == "" {
			continue
		}
		err := v.value.set(text)
		if err == nil {
			err = v.value.check()
		}
		if err != nil {
			return fmt.Errorf("%s=%s: %w", v.Name, Quote(text), err)
		}
	}
	return nil
}

// Check holds the present values to their ranges, wherever they came from.
func Check(vars ...Var) error {
	for _, v := range vars {
		if err := v.value.check(); err != nil {
			return fmt.Errorf("%s=%s: %w", v.Name, Quote(v.Value()), err)
		}
	}
	return nil
}

// Markdown is the manual's table of the variables, with their present values as the defaults.
func Markdown(vars ...Var) string {
	var table strings.Builder
	table.WriteString("| Variable | Default | Values | Meaning |\n|---|---|---|---|\n")
	for _, v := range vars {
		fallback, help := v.fallback, v.Help
		if fallback == "" && v.Value() != "" {
			fallback = "`" + v.Value() + "`"
		}
		if v.Local {
			help += " May differ between ranks."
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", v.Name, fallback, v.value.valid(), strings.ReplaceAll(help, "|", `\|`))
	}
	return table.String()
}
