package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"transferbench/pkg/topology"
)

// rankGroup is the ranks of one pod whose devices look alike.
type rankGroup struct {
	host    *topology.Host
	devices []deviceRow
	key     string
	ranks   []int
}

// deviceRow is the executor, name and #SE cells of a device.
type deviceRow [3]string

func writeGroups(w io.Writer, display Display, cluster topology.Cluster) {
	groups := groupRanks(cluster)
	fmt.Fprintf(w, "%d rank(s) in %d homogeneous group(s)\n", len(cluster), len(groups))
	for i, group := range groups {
		host := group.host
		fmt.Fprintf(w, "\nGroup %03d: %d rank(s) %d CPU(s) %d GPU(s) %d NIC(s) (%d active NICs)\n",
			i+1, len(group.ranks), len(host.Nodes), len(host.GPUs), len(host.NICs), host.ActiveNICs())
		group.table(cluster).Write(w, display)
	}
}

func groupRanks(cluster topology.Cluster) []*rankGroup {
	groups := map[string]*rankGroup{}
	for rank := range cluster {
		host := &cluster[rank]
		devices := deviceTree(host)
		key := fmt.Sprint(host.Pod, devices)
		if groups[key] == nil {
			groups[key] = &rankGroup{host: host, devices: devices, key: key}
		}
		groups[key].ranks = append(groups[key].ranks, rank)
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *rankGroup) int {
		return cmp.Or(cmp.Compare(a.host.Pod, b.host.Pod), cmp.Compare(a.key, b.key))
	})
}

// deviceTree lists each NUMA node with its GPUs and their NICs, and last the devices whose node is unknown.
func deviceTree(host *topology.Host) (rows []deviceRow) {
	for i, node := range host.Nodes {
		rows = append(rows, deviceRow{fmt.Sprintf(" CPU %02d ", i), " " + node.CPUName + " ", fmt.Sprintf(" %d ", len(node.CPUs))})
		rows = append(rows, devicesOn(host, i)...)
	}
	return append(rows, devicesOn(host, topology.Unknown)...)
}

func devicesOn(host *topology.Host, node int) (rows []deviceRow) {
	for i, gpu := range host.GPUs {
		if gpu.Node != node {
			continue
		}
		rows = append(rows, deviceRow{fmt.Sprintf(" - GPU %02d ", i), " - " + gpu.Name + " ", fmt.Sprintf(" %d ", gpu.CUs)})
		for j, nic := range host.NICs {
			if len(nic.GPUs) > 0 && slices.Max(nic.GPUs) == i {
				rows = append(rows, deviceRow{fmt.Sprintf("   - NIC %02d ", j), "   - " + nic.Name, onOff(nic.Active)})
			}
		}
	}
	for _, j := range host.NICsOnNode(node) {
		if nic := &host.NICs[j]; len(nic.GPUs) == 0 {
			rows = append(rows, deviceRow{fmt.Sprintf(" - NIC %02d ", j), " - " + nic.Name + " ", onOff(nic.Active)})
		}
	}
	return rows
}

func onOff(active bool) string {
	if active {
		return " ON "
	}
	return " OFF "
}

// table sets two unrelated lists side by side: the ranks, and the devices of each.
func (g *rankGroup) table(cluster topology.Cluster) *Grid {
	const podColumn, firstDeviceColumn = 2, 3
	var grid Grid
	heading := []string{" Rank ", " Hostname ", " POD ", " Executor ", " Executor Name ", " #SE "}
	grid.AddRow(heading...)
	for column := range heading {
		grid.AlignColumn(column, Left)
		grid.RuleBefore(column, Last)
	}
	grid.RuleAbove(0, 1, Last)
	for _, rank := range g.ranks {
		grid.AddRow(fmt.Sprintf(" %04d ", rank), " "+shortHost(cluster[rank].Name)+" ")
	}
	grid.Set(1, podColumn, " %d ", g.host.Pod)
	for i, device := range g.devices {
		for j, text := range device {
			grid.SetText(1+i, firstDeviceColumn+j, text)
		}
	}
	return &grid
}

// shortHost is a host name without its domain.
func shortHost(name string) string {
	name, _, _ = strings.Cut(name, ".")
	return fmt.Sprintf("%.32s", name)
}
