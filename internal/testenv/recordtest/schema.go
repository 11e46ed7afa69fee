package recordtest

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

// Validate holds each line of a result file to the published schema.
func Validate(tb testing.TB, file []byte) error {
	tb.Helper()
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(testenv.Root(tb), "docs", "result.schema.json"))
	require.NoError(tb, err)
	require.NotEmpty(tb, file)
	for line := range bytes.Lines(file) {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(line))
		if err == nil {
			err = schema.Validate(value)
		}
		if err != nil {
			return fmt.Errorf("%.200s: %w", line, err)
		}
	}
	return nil
}
