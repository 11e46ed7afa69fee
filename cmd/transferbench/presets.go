package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"transferbench/internal/preset"
	"transferbench/internal/report"
)

func (a *app) presetCommands() (commands []*cobra.Command) {
	for _, p := range preset.All() {
		commands = append(commands, a.benchmark(&cobra.Command{
			Use:     p.Name + " [SIZE]",
			Short:   p.Summary,
			GroupID: presetGroup,
			RunE: func(command *cobra.Command, args []string) error {
				return a.execute(command.Context(), p.Job(), args)
			},
		}))
	}
	return commands
}

func (a *app) presetsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "presets",
		Short: "List the presets",
		RunE:  func(*cobra.Command, []string) error { return a.page(a.listPresets) },
	}
}

// listPresets counts help and envvars among them, as TransferBench does.
func (a *app) listPresets(w io.Writer) {
	summaries := map[string]string{}
	for _, command := range append(a.presetCommands(), a.helpCommand(), a.envvarsCommand()) {
		summaries[command.Name()] = command.Short
	}
	const row = " %-12s | %-56s\n"
	fmt.Fprintf(w, row, "Preset", "Description")
	fmt.Fprintln(w, report.WideRule())
	for _, name := range slices.Sorted(maps.Keys(summaries)) {
		fmt.Fprintf(w, row, name, summaries[name])
	}
	fmt.Fprintln(w, report.WideRule())
}
