package preset

import (
	"fmt"
	"slices"

	"transferbench/internal/report"
	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

type nicA2A struct {
	nicTraffic
	planeStride, planes, groupStride, groups int
	local                                    bool
}

func declareNICA2A(s *Setup) Program {
	p := &nicA2A{planeStride: 1, planes: 1, groupStride: 1, groups: 1}
	nics := len(s.Cluster) * len(s.host().NICs)
	p.declareMemory(s)
	s.add(settings.Int("PLANE_STRIDE", &p.planeStride, settings.Any(), "The stride order that all NICs are put in, before they are cut into planes."),
		settings.Int("NUM_PLANES", &p.planes, settings.AtLeast(1), "Planes. It must divide the number of NICs.").EchoFunc(func() string {
			return fmt.Sprintf("Splitting %d total NICs into %d plane(s) of %d NICs each", nics, p.planes, nics/p.planes)
		}),
		settings.Int("GROUP_STRIDE", &p.groupStride, settings.Any(), "The stride order that each plane is put in, before it is cut into groups."),
		settings.Int("NUM_GROUPS", &p.groups, settings.AtLeast(1), "Groups of each plane, each an all-to-all of its own.").EchoFunc(func() string {
			return fmt.Sprintf("Splitting each plane into %d group(s) of %d NICs each", p.groups, nics/p.planes/p.groups)
		}),
		settings.Flag("A2A_LOCAL", &p.local, "Also copy from each NIC to itself.").
			EchoEach("Exclude self NIC endpoint transfers", "Include self NIC endpoint transfers"))
	p.declareQueuePairs(s)
	s.add(p.readVariable())
	return p.run
}

func (p *nicA2A) run(b *Bench) error {
	ports, err := b.ports(&p.memory)
	if err != nil {
		return err
	}
	groups, err := p.deal(len(ports))
	if err != nil {
		return err
	}
	var transfers []transfer.Transfer
	for _, group := range groups {
		for _, link := range allPairs(len(group), p.local) {
			transfers = append(transfers, p.send(ports[group[link.from]], ports[group[link.to]], b.Bytes))
		}
	}
	if len(transfers) == 0 {
		return session.Unfit("a group of one NIC has no peer to exchange data with; A2A_LOCAL=1 lets it copy to itself")
	}
	p.printHeading(b, ports, groups, len(transfers))
	result, err := b.measureOnce(transfers, p.details)
	if err != nil {
		return err
	}

	values, summary := bandwidths(result), overall(result, "")
	for i, group := range groups {
		m, sorted, rest := groupMatrix(group, p.local, values)
		members := pick(ports, sorted)
		b.Printf("\n--- NIC AllToAll Plane %02d Group %02d (%d NICs) ---\n", i/p.groups, i%p.groups, len(group))
		b.printTable(p.table(members, m))
		summary, values = append(summary, m.deviceTotals(func(i int) string { return members[i].path() })...), rest
	}
	b.Printf("\nAggregate bandwidth (CPU Timed): %8.3f GB/s\n", cpuTimed(result))
	b.summarize(summary...)
	return nil
}

// deal lists the groups of one plane after another.
func (p *nicA2A) deal(nics int) ([][]int, error) {
	if nics%p.planes != 0 {
		return nil, fmt.Errorf("NUM_PLANES=%d: must divide the %d NICs of all ranks", p.planes, nics)
	}
	if size := nics / p.planes; size%p.groups != 0 {
		return nil, fmt.Errorf("NUM_GROUPS=%d: must divide the %d NICs of a plane", p.groups, size)
	}
	var groups [][]int
	for _, plane := range deal(upTo(nics), p.planeStride, p.planes) {
		groups = append(groups, deal(plane, p.groupStride, p.groups)...)
	}
	return groups, nil
}

func (p *nicA2A) printHeading(b *Bench, ports []port, groups [][]int, transfers int) {
	planeSize, groupSize := len(ports)/p.planes, len(groups[0])
	b.Printf("NIC All-To-All benchmark\n========================\n")
	b.Printf("[%d bytes per Transfer] [Total Transfers: %d] [MemType:%s] [NIC QueuePairs:%d] [#Ranks:%d]\n",
		b.Bytes, transfers, ports[0].Kind.Name(), p.subExecutors, len(b.Ranks))
	b.Printf("Running %d parallel a2a group(s) each of %d devices.  All numbers in GB/s:\n", p.groups, groupSize)
	b.Printf("%d total NICs (rank-major) split into %d plane(s) of %d NICs (PLANE_STRIDE=%d).\n", len(ports), p.planes, planeSize, p.planeStride)
	b.Printf("Each plane split into %d group(s) of %d NICs (GROUP_STRIDE=%d).\n[Plane / Group breakdown]\n", p.groups, groupSize, p.groupStride)
	for i, group := range groups {
		if i%p.groups == 0 {
			b.Printf("Plane %02d (%d NICs):\n", i/p.groups, planeSize)
		}
		b.Printf("  Group %02d (%d NICs): -> %d transfers", i%p.groups, groupSize, transfers/len(groups))
		members := pick(ports, slices.Sorted(slices.Values(group)))
		for j, member := range members {
			if j == 0 || member.Rank != members[j-1].Rank {
				b.Printf("\n    Rank %02d: %s", member.Rank, member.name)
			} else {
				b.Printf(", %s", member.name)
			}
		}
		b.Printf("\n")
	}
	b.Printf("\n")
}

func (p *nicA2A) table(members []port, m matrix) *report.Grid {
	const top, left = 3, 3
	bottom, totals := top+len(members), left+len(members)
	g := &report.Grid{}
	for i, member := range members {
		g.SetText(1, left+i, deviceLabel(member.Memory))
		g.Set(2, left+i, " %s ", member.name)
		g.SetText(top+i, 1, deviceLabel(member.Memory))
		g.Set(top+i, 2, " %s ", member.name)
	}
	for row, values := range m {
		setFigures(g, top+row, left, values)
	}
	setCentered(g, 0, 0, "Mem Device")
	setCentered(g, 2, 2, corner(p.remoteRead))
	setCentered(g, 2, totals, "STotal")
	setCentered(g, 2, totals+1, "Actual")
	setCentered(g, bottom, 2, "RTotal")
	frameRows(g, memoriesOf(members), top, 1)
	frameColumns(g, memoriesOf(members), left)
	g.RuleAbove(2, bottom)
	g.RuleBefore(2, totals, totals+1)
	return g
}
