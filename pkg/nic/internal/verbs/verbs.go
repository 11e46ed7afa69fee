// Package verbs is a binding of libibverbs, which it loads at run time.
package verbs

import "transferbench/internal/dl"

const libraryName = "libibverbs.so.1"

// Installed reports whether the library can be loaded. It loads no provider.
func Installed() bool {
	_, err := dl.Open(libraryName)
	return err == nil
}
