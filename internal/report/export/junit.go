package export

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"transferbench/internal/verdict"
)

// JUnitMark is in the first lines of a JUnit report.
const JUnitMark = `<testsuites name="transferbench"`

// maxCases is the most test cases of one outcome in a suite; CI systems give up on far fewer than a large run has.
const maxCases = 5000

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases  []junitCase `xml:"testcase"`
	Output string      `xml:"system-out"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit writes a suite for each verdict and a test case for each row. A row without a verdict is an error, never a pass.
func JUnit(w io.Writer, verdicts ...*verdict.Verdict) error {
	all := junitSuites{Name: "transferbench"}
	for _, v := range verdicts {
		suite := newSuite(v)
		for i := range suite.Cases {
			suite.count(&suite.Cases[i])
			all.count(&suite.Cases[i])
		}
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func newSuite(v *verdict.Verdict) junitSuite {
	suite := junitSuite{
		Name:   fmt.Sprintf("transferbench.%s.%s", v.Basis, v.Result.Run.Preset),
		Output: strings.Join(append(append([]string{v.Headline}, v.Notes...), differences(v)...), "\n"),
	}
	var rows [verdict.Skipped + 1]int
	names := map[string]int{}
	for i := range v.Rows {
		row := &v.Rows[i]
		if rows[row.Outcome]++; rows[row.Outcome] > maxCases {
			continue
		}
		// CI systems show only one of the cases that share a name.
		name := row.Name
		if names[row.Name]++; names[row.Name] > 1 {
			name = fmt.Sprintf("%s (%d)", name, names[row.Name])
		}
		suite.add(row.Outcome, name, sentence(v, row))
	}
	for outcome, n := range rows {
		if n > maxCases {
			suite.add(verdict.Outcome(outcome), "the rest: "+verdict.Outcome(outcome).String(), fmt.Sprintf("%d more", n-maxCases))
		}
	}
	return suite
}

func (s *junitSuite) add(outcome verdict.Outcome, name, message string) {
	c := junitCase{Class: s.Name, Name: name}
	switch problem := (&junitProblem{oneLine(message), message}); outcome {
	case verdict.Fail:
		c.Failure = problem
	case verdict.NoVerdict:
		c.Error = problem
	case verdict.Skipped:
		c.Skipped = problem
	case verdict.Pass:
		c.Output = message
	}
	s.Cases = append(s.Cases, c)
}

func (n *junitCounts) count(c *junitCase) {
	switch n.Tests++; {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}

// sentence tells a row without the help of a table's headings.
func sentence(v *verdict.Verdict, row *verdict.Row) string {
	line, heading := newLine(v, row), headings[v.Basis]
	parts := []string{line.Label}
	for _, part := range [][2]string{
		{"", line.Where}, {heading.Measured, line.Measured}, {heading.Expected, line.Expected},
		{heading.Change, line.Change}, {heading.Allowance, line.Allowance}, {"", line.Detail},
	} {
		if part[1] != "" && part[1] != "-" {
			parts = append(parts, strings.TrimSpace(strings.ToLower(part[0])+" "+part[1]))
		}
	}
	return strings.Join(parts, "; ")
}
