// Package diagnose_test runs the diagnose command as users do: real processes, on shaped networks and fake GPUs.
package diagnose_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

// outcome is what a diagnosis left behind.
type outcome struct {
	output   string
	statuses []int
	badHosts string
}

// diagnose runs the job with its arguments after those of the command.
func diagnose(t *testing.T, job testenv.Job) outcome {
	t.Helper()
	list := filepath.Join(t.TempDir(), "bad-hosts")
	job.Ranks = max(job.Ranks, 1)
	job.Args = append([]string{"diagnose", "--bad-hosts", list}, job.Args...)
	run := job.Run(t)
	badHosts, err := os.ReadFile(list)
	require.NoError(t, err, run.Output())
	return outcome{run.Output(), run.Statuses(), string(badHosts)}
}

// expect checks that every rank ended with the status, and that the [BAD] lines match the patterns one for one.
func (o outcome) expect(t *testing.T, status int, patterns ...string) {
	t.Helper()
	assert.Equal(t, slices.Repeat([]int{status}, len(o.statuses)), o.statuses, o.output)
	lines := o.badLines()
	require.Len(t, lines, len(patterns), o.output)
	for _, pattern := range patterns {
		assert.True(t, slices.ContainsFunc(lines, regexp.MustCompile(pattern).MatchString), "no line matches %s in\n%s", pattern, o.output)
	}
}

func (o outcome) badLines() []string {
	return regexp.MustCompile(`(?m)^\[BAD\].*$`).FindAllString(o.output, -1)
}

// matches returns the places in a file that match the pattern.
func matches(t *testing.T, path, pattern string) []string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return regexp.MustCompile(pattern).FindAllString(string(content), -1)
}

func TestRefusals(t *testing.T) {
	precious := filepath.Join(t.TempDir(), "notes")
	require.NoError(t, os.WriteFile(precious, []byte("do not lose this\n"), 0o600))
	for message, job := range map[string]testenv.Job{
		"does not sweep":        {Args: []string{"diagnose", "0"}},
		"a smaller SIZE":        {Args: []string{"diagnose", "2T"}},
		"NUM_ITERATIONS":        {Args: []string{"diagnose"}, Env: []string{"NUM_ITERATIONS=0"}},
		"is not an earlier one": {Args: []string{"diagnose", "--bad-hosts", precious}},
	} {
		job.Ranks = 1
		run := job.Run(t)
		assert.Equal(t, []int{1}, run.Statuses(), run.Output())
		assert.Contains(t, run.Output(), message)
		assert.NotContains(t, run.Output(), "[BAD]")
	}
}
