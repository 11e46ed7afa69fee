package main

import (
	"strings"

	"github.com/spf13/cobra"

	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

func (a *app) cmdlineCommand() *cobra.Command {
	return a.benchmark(&cobra.Command{
		Use:     "cmdline [SIZE] LINE",
		Short:   "Run one test given as arguments",
		Example: `  transferbench cmdline 64M "1 4 (G0->G0->G1)"`,
		RunE: func(command *cobra.Command, args []string) error {
			size, line := splitLine(args)
			return a.execute(command.Context(), session.Line(line), size)
		},
	})
}

// splitLine tells the size, if any, from the words of a line. It belongs first, but is also found last.
func splitLine(args []string) (size []string, line string) {
	if len(args) == 0 {
		return nil, ""
	}
	last := len(args) - 1
	_, errSize := settings.ParseInt(args[0])
	startsWithLine := errSize != nil && len(strings.Fields(args[0])) > 2 || isTest(args)
	_, errLast := settings.ParseInt(args[last])
	switch {
	case !startsWithLine:
		return args[:1], joinLine(args[1:])
	case isTest(args[:last]), last == 1 && errLast == nil && !isTest(args):
		return args[last:], joinLine(args[:last])
	}
	return nil, joinLine(args)
}

func joinLine(words []string) string {
	return strings.TrimSpace(strings.NewReplacer("\n", " ", "\r", " ").Replace(strings.Join(words, " ")))
}

func isTest(words []string) bool {
	line, err := transfer.Parse(joinLine(words))
	return err == nil && line.IsTest()
}
