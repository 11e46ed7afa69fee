package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"transferbench/examples"
)

func (a *app) helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Print a sample configuration file that explains the transfer language",
		GroupID: toolGroup,
		RunE: func(help *cobra.Command, args []string) error {
			if topic, _, err := help.Root().Find(args); err == nil && topic.HasParent() {
				return topic.Help()
			}
			return a.page(func(w io.Writer) { fmt.Fprint(w, examples.Standard) })
		},
	}
}
