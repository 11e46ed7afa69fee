package preset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type podA2A struct {
	allToAll
	stride, groups int
	details        bool
}

func declarePodA2A(s *Setup) Program {
	p := &podA2A{stride: 1, groups: 1}
	p.declareShape(s)
	p.declareLoad(s, transfer.GPUDefault)
	p.declareBlocks(s)
	p.declareExecutor(s)
	s.add(settings.Int("GROUP_STRIDE", &p.stride, settings.Any(), "The stride order that the pod's GPUs are put in, before they are cut into groups."),
		settings.Int("NUM_GROUPS", &p.groups, settings.AtLeast(1), "Groups, each an all-to-all of its own. It must divide the number of GPUs.").
			Echo("Splitting each pod into %v group(s) for a2a"),
		s.showDetails(&p.details).NoEcho())
	return p.run
}

func (p *podA2A) run(b *Bench) error {
	gpus, err := p.check(b)
	if err := cmp.Or(err, b.needOnePod()); err != nil {
		return err
	}
	places := rankMajor(p.memory, b.Ranks, gpus)
	if len(places)%p.groups != 0 {
		return fmt.Errorf("NUM_GROUPS=%d: must divide the %d GPUs of the pod", p.groups, len(places))
	}
	groups := deal(upTo(len(places)), p.stride, p.groups)
	var transfers []transfer.Transfer
	for _, group := range groups {
		transfers = append(transfers, p.transfers(pick(places, group), b.Bytes)...)
	}
	if len(transfers) == 0 {
		return session.Unfit("a group of one GPU has no peer to exchange data with; A2A_LOCAL=1 lets it copy to itself")
	}

	p.printTitle(b, "IntraPod All-To-All")
	for i, group := range groups {
		var names []string
		for _, m := range pick(places, slices.Sorted(slices.Values(group))) {
			names = append(names, fmt.Sprintf("R%d:G%d", m.Rank, m.Index))
		}
		b.Printf("A2A group %d: %s\n", i, strings.Join(names, ", "))
	}
	result, err := b.Measure(transfers...)
	if err != nil {
		return err
	}
	if p.details {
		b.Printf("\n--- Pod AllToAll (all %d groups concurrent) ---\n", len(groups))
		b.printTest(1, result)
		b.Printf("\n")
	}
	p.printGroups(b, places, groups, result)
	return nil
}

// transfers lists each member's copies, followed by its hop of the ring of NICs.
func (p *podA2A) transfers(members []transfer.Memory, bytes int64) []transfer.Transfer {
	var transfers []transfer.Transfer
	for i, from := range members {
		for j, to := range members {
			if i != j || p.local {
				transfers = append(transfers, p.transfer(from, to, bytes))
			}
		}
		if p.queuePairs > 0 {
			transfers = append(transfers, p.overNICs(from, members[(i+1)%len(members)], bytes))
		}
	}
	return transfers
}

func (p *podA2A) printGroups(b *Bench, places []transfer.Memory, groups [][]int, result *transfer.Result) {
	var copies figures
	for i := range result.Transfers {
		if r := &result.Transfers[i]; !r.Transfer.Executor.Kind.IsNIC() {
			copies = append(copies, bandwidthOf(r))
		}
	}
	summary := overall(result, "")
	for i, group := range groups {
		m, sorted, rest := groupMatrix(group, p.local, copies)
		members := pick(places, sorted)
		b.Printf("\n--- Pod AllToAll Group %d ---\n", i)
		b.printTable(p.table(members, m))
		summary, copies = append(summary, m.deviceTotals(func(i int) string { return devicePath(members[i]) })...), rest
	}
	b.summarize(summary...)
}

// table puts all GPUs of a rank in one cell.
func (p *podA2A) table(members []transfer.Memory, m matrix) *report.Grid {
	const top, left = 2, 2
	g := &report.Grid{}
	// setRow returns the column after those of the ranks.
	setRow := func(row int, text func(member int) string) int {
		column, cell := left, ""
		for i := range members {
			if cell += text(i); i+1 == len(members) || startsRank(members, i+1) {
				g.SetText(row, column, cell+" ")
				column, cell = column+1, ""
			}
		}
		return column
	}
	totals := setRow(1, func(i int) string { return fmt.Sprintf("  GPU %02d", members[i].Index) })
	var ranks []transfer.Memory
	for i, member := range members {
		if startsRank(members, i) {
			g.AlignColumn(left+len(ranks), report.Left)
			ranks = append(ranks, member)
		}
		g.SetText(top+i, 1, deviceLabel(member))
	}
	for row, values := range m {
		setRow(top+row, func(i int) string { return fmt.Sprintf(" %7.2f", values[i]) })
		setFigures(g, top+row, totals, values[len(members):])
	}
	g.Set(0, 0, " %s ", corner(p.remoteRead))
	g.SetText(1, 1, " Mem Device ")
	setCentered(g, 0, totals, "STotal")
	setCentered(g, 0, totals+1, "Actual")
	setCentered(g, top+len(members), 1, "RTotal")
	frameRows(g, members, top, 1)
	frameColumns(g, ranks, left)
	g.RuleAbove(1, top+len(members))
	g.RuleBefore(1, totals, totals+1)
	return g
}
