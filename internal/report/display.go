package report

// Display is how text output is laid out.
type Display struct {
	// CSV ends each cell with a comma and draws no rules.
	CSV     bool
	Borders bool
	// HideSettings leaves out the settings block.
	HideSettings bool
	// Iterations adds a row for each timed iteration to a result table.
	Iterations bool
	// Percentiles of the iteration time each add a row to a result table. They are ascending.
	Percentiles []int
}

// Separator is what stands between the columns of a table without rules: a space, or a comma.
func (d Display) Separator() string {
	if d.CSV {
		return ","
	}
	return " "
}
