package testenv

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Golden holds a file to the text that the code now makes for it. Under `make update` it rewrites the file instead.
func Golden(tb testing.TB, path, text string) {
	tb.Helper()
	if os.Getenv("UPDATE_GOLDEN") != "" {
		require.NoError(tb, os.WriteFile(path, []byte(text), 0o644))
	}
	saved, err := os.ReadFile(path)
	require.NoError(tb, err)
	assert.Equal(tb, string(saved), text, "if the change to %s is meant, run make update", path)
}
