package preset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"transferbench/internal/session"
	"transferbench/internal/testenv"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// TestScripts runs the files of testdata. Each has a "machine" line, a "run" line, the tests that the preset must
// ask for, and the output that it must make of their results. A test is a line of words:
//
//	G0->G0->G1:8=42      a transfer with 8 sub-executors, which reaches 42 GB/s
//	G0->G0->G1:8/64=1,3  one of 64 bytes instead of the size on the run line, and its GB/s in each iteration
//	G0->G0->G1:8=fail    one that fails
//	[GFX_UNROLL=2]       an option that is not the default
//	@250                 the CPU-timed GB/s
//	!text                a warning
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			require.NoError(t, err)
			header := func(key string) string {
				return regexp.MustCompile(`(?m)^` + key + ` ?(.*)$`).FindStringSubmatch(string(archive.Comment))[1]
			}
			dir := t.TempDir()
			cluster, line := newCluster(t, header("machine")), header("run")+" HIDE_ENV=1 SWEEP_FILE="+filepath.Join(dir, "sweep.cfg")
			got := play(t, cluster, line, string(archive.Files[0].Data))
			for _, log := range regexp.MustCompile(`/tmp/transferbench_smoketest_\d+\.log`).FindAllString(got, -1) {
				text, err := os.ReadFile(log)
				require.NoError(t, errors.Join(err, os.Remove(log)))
				_, entries, _ := strings.Cut(string(text), "\n") // after the date
				got = strings.Replace(got, log, "LOG", 1) + entries
			}
			archive.Files[1].Data = []byte(strings.ReplaceAll(got, dir, "DIR"))
			testenv.Golden(t, file, string(txtar.Format(archive)))
		})
	}
}

// play executes a command line that must ask for exactly the tests of a script.
func play(t *testing.T, cluster topology.Cluster, line, tests string) string {
	t.Helper()
	bytes, _ := sizeOf(line)
	return execute(t, cluster, line, func(int) runFunc {
		s := &script{t, cluster, bytes, slices.Collect(strings.Lines(tests))}
		t.Cleanup(func() { assert.Empty(t, s.lines, "tests that were not run") })
		return s.run
	})
}

func describeEnd(err error) string {
	switch {
	case errors.Is(err, session.ErrUnfit):
		return "unfit: " + err.Error() + "\n"
	case err != nil:
		return "error: " + err.Error() + "\n"
	}
	return ""
}

type script struct {
	t       *testing.T
	cluster topology.Cluster
	bytes   int64
	lines   []string
}

func (s *script) describe(test *coordinator.Test) []string {
	defaults := transfer.DefaultOptions(&s.cluster[0])
	var words []string
	for _, option := range test.Options.Changes(&defaults) {
		words = append(words, "["+option+"]")
	}
	for _, t := range test.Transfers {
		word := fmt.Sprintf("%s:%d", t.Format(len(s.cluster) > 1), t.SubExecutors)
		if t.Bytes != s.bytes {
			word += fmt.Sprint("/", t.Bytes)
		}
		words = append(words, word)
	}
	return words
}

func (s *script) run(test coordinator.Test) (*transfer.Result, error) {
	asked := s.describe(&test)
	if len(s.lines) == 0 {
		return nil, fmt.Errorf("a test too many: %s", asked)
	}
	result, cpuTimed := &transfer.Result{Iterations: 1}, 1.0
	var expected, outcomes []string
	for word := range strings.FieldsSeq(s.lines[0]) {
		switch route, outcome, _ := strings.Cut(word, "="); word[0] {
		case '[':
			expected = append(expected, word)
		case '@':
			cpuTimed = s.number(word[1:])
		case '!':
			result.Warnings = append(result.Warnings, word[1:])
		default:
			expected, outcomes = append(expected, route), append(outcomes, outcome)
		}
	}
	if s.lines = s.lines[1:]; !assert.Equal(s.t, strings.Join(expected, " "), strings.Join(asked, " ")) {
		return nil, errors.New("not the test of the script")
	}
	for i, t := range test.Transfers {
		r := transfer.TransferResult{Transfer: t}
		r.Device, r.Far, _ = t.Devices(s.cluster)
		switch {
		case outcomes[i] != "fail":
			r.Timing = s.timing(t.Bytes, outcomes[i])
			addToExecutor(result, &r, i)
		case test.KeepGoing:
			r.Failure = &transfer.Failure{Rank: t.Executor.Rank, Stage: "validate", Message: "wrong data"}
		default:
			return nil, errors.New("wrong data")
		}
		result.Transfers = append(result.Transfers, r)
	}
	result.Aggregate.MeanNs = float64(result.Aggregate.Bytes) / cpuTimed
	return result, nil
}

func (s *script) number(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	assert.NoError(s.t, err)
	return value
}

func (s *script) timing(bytes int64, rates string) transfer.Timing {
	timing := transfer.Timing{Bytes: bytes}
	for rate := range strings.SplitSeq(rates, ",") {
		timing.SamplesNs = append(timing.SamplesNs, float64(bytes)/s.number(rate))
	}
	for _, ns := range timing.SamplesNs {
		timing.MeanNs += ns / float64(len(timing.SamplesNs))
	}
	return timing
}

// addToExecutor makes an executor take as long as its slowest transfer.
func addToExecutor(result *transfer.Result, r *transfer.TransferResult, index int) {
	i := slices.IndexFunc(result.Executors, func(e transfer.ExecutorResult) bool { return e.Device == r.Device })
	if i < 0 {
		i, result.Executors = len(result.Executors), append(result.Executors, transfer.ExecutorResult{Device: r.Device})
	}
	e := &result.Executors[i]
	e.Bytes, e.MeanNs, e.SumGBps, e.Transfers = e.Bytes+r.Bytes, max(e.MeanNs, r.MeanNs), e.SumGBps+r.GBps(), append(e.Transfers, index)
	result.Aggregate.Bytes += r.Bytes
}
