package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// patience ends a run that is too slow to wait for.
const patience = 60 * time.Second

// program is a binary and the variables to run it with.
type program struct {
	path string
	env  []string
}

// outcome is one run. Figures that it did not give are NaN.
type outcome struct {
	output, failure string
	// wall and firstResult are in seconds.
	wall, firstResult, peakMiB float64
}

var (
	variable    = regexp.MustCompile(`^[A-Z][A-Z0-9_]*=`)
	executorRow = regexp.MustCompile(`Executor:.*?([\d.]+) GB/s.*?(\d+) bytes`)
	transferRow = regexp.MustCompile(`Transfer \d+ .*?([\d.]+) GB/s`)
	totalRow    = regexp.MustCompile(`Aggregate.*?([\d.]+) GB/s`)
)

func (p program) with(env ...string) program { return program{p.path, slices.Concat(p.env, env)} }

// run takes any variables, and then either a size and a line for `cmdline`, or the arguments themselves.
func (p program) run(command string) outcome {
	words := strings.Fields(command)
	for variable.MatchString(words[0]) {
		p, words = p.with(words[0]), words[1:]
	}
	if words[0][0] >= '0' && words[0][0] <= '9' {
		words = []string{"cmdline", words[0], strings.Join(words[1:], " ")}
	}
	return p.exec(words...)
}

func (p program) exec(args ...string) outcome {
	o := outcome{wall: math.NaN(), peakMiB: math.NaN()}
	if p.path == "" {
		o.failure = "not given"
		return o
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, p.path, args...)
	command.Env = append(os.Environ(), p.env...)
	output := &stopwatch{start: time.Now(), firstResult: math.NaN()}
	command.Stdout, command.WaitDelay = output, time.Second
	err := command.Run()
	switch {
	case ctx.Err() != nil:
		o.failure, o.wall = "stopped", patience.Seconds()
	case err != nil:
		o.failure = err.Error()
	default:
		o.output, o.wall, o.firstResult = output.text.String(), time.Since(output.start).Seconds(), output.firstResult
		o.peakMiB = float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	}
	return o
}

// stopwatch keeps the start of an output, and notes when its first result came.
type stopwatch struct {
	text        strings.Builder
	start       time.Time
	firstResult float64
}

func (s *stopwatch) Write(data []byte) (int, error) {
	// A child's peak memory counts that of its parent at the fork, so this one stays small.
	if s.text.Len() < 1<<20 {
		s.text.Write(data)
	}
	if math.IsNaN(s.firstResult) && strings.Contains(s.text.String(), "Aggregate") {
		s.firstResult = time.Since(s.start).Seconds()
	}
	return len(data), nil
}

// typical runs a quick command five times and returns the run that is the median by some figure.
func (p program) typical(command string, by func(outcome) float64) outcome {
	const quick = 1.5
	runs := []outcome{p.run(command)}
	for len(runs) < 5 && runs[0].wall < quick {
		runs = append(runs, p.run(command))
	}
	slices.SortFunc(runs, func(a, b outcome) int { return cmp.Compare(by(a), by(b)) })
	return runs[len(runs)/2]
}

// numbers returns a group of each match in the output.
func (o outcome) numbers(pattern *regexp.Regexp, group int) []float64 {
	var all []float64
	for _, match := range pattern.FindAllStringSubmatch(o.output, -1) {
		number, _ := strconv.ParseFloat(match[group], 64) // the pattern admits only numbers
		all = append(all, number)
	}
	return all
}

func (o outcome) first(pattern *regexp.Regexp, group int) float64 {
	return append(o.numbers(pattern, group), math.NaN())[0]
}

func (o outcome) gbps() float64    { return o.first(executorRow, 1) }
func (o outcome) seconds() float64 { return o.wall }

// micros recovers the time from the bandwidth, which has more digits.
func (o outcome) micros() float64 { return o.first(executorRow, 2) / o.gbps() / 1e3 }

// figure prints four significant digits, and a dash for what was not measured.
type figure float64

func (f figure) String() string {
	if math.IsNaN(float64(f)) {
		return "-"
	}
	if f >= 1e4 {
		return fmt.Sprintf("%.0f", float64(f))
	}
	return fmt.Sprintf("%.4g", float64(f))
}

func ratio(a, b float64) string {
	if math.IsNaN(a / b) {
		return "-"
	}
	return fmt.Sprintf("%.2fx", a/b)
}

func code(command string) string { return "`" + command + "`" }
