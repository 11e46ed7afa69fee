package hostlist

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		" a , b,a":       "a b a",
		"n[1,5..7],m":    "n1 n5 n6 n7 m",
		"n[08..10]":      "n08 n09 n10",
		"n[9..010]":      "n009 n010",
		"n[9..10,007,0]": "n9 n10 n007 n0",
		"r[1..2]n[1-2]x": "r1n1x r1n2x r2n1x r2n2x",
		"me@gpu-1,::1":   "me@gpu-1 ::1",
	} {
		hosts, err := Expand(list, 5)
		require.NoError(t, err, list)
		assert.Equal(t, want, strings.Join(hosts, " "))
	}
}

func TestExpandRefuses(t *testing.T) {
	for list, want := range map[string]string{
		"a,,b":            "empty host name",
		"a b":             "contains a blank",
		"n[4..1]":         "descends",
		"n[1,,2]":         "not a number",
		"n[a..b]":         "not a number",
		"n[1234567890]":   "up to 9 digits",
		"n[1..2":          "unmatched bracket",
		"n1]":             "unmatched bracket",
		"n[0..999999999]": "more than 5 hosts",
		"n[1..3][1..2]":   "more than 5 hosts",
		"n[1..5],m":       "more than 5 hosts",
	} {
		_, err := Expand(list, 5)
		assert.ErrorContains(t, err, want, list)
	}
}
