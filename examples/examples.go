// Package examples holds sample configuration files.
package examples

import _ "embed"

// Standard explains the transfer language and has the six standard tests. It is what the help command prints.
//
//go:embed example.cfg
var Standard string
