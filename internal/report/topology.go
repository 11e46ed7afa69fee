package report

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
)

// Topology prints what the ranks have: one rank in detail, several in groups of equals.
func Topology(w io.Writer, display Display, cluster topology.Cluster) {
	if len(cluster) > 1 {
		writeGroups(w, display, cluster)
		return
	}
	t := hostTables{w: w, host: &cluster[0], csv: display.CSV, bar: "|"}
	if t.csv {
		t.bar = ","
	}
	t.counts()
	t.nodes()
	if t.host.NICTransport != "" {
		t.nics()
	}
	switch {
	case t.host.Runtime.Vendor == topology.NVIDIA:
		for i, gpu := range t.host.GPUs {
			t.printf(" GPU %02d | %s\n", i, gpu.Name)
		}
	case len(t.host.GPUs) > 0:
		t.gpuHeading()
		t.gpus()
	}
}

type hostTables struct {
	w    io.Writer
	host *topology.Host
	csv  bool
	bar  string
}

func (t hostTables) printf(format string, args ...any) { fmt.Fprintf(t.w, format, args...) }

// row prints cells, which bring their own spaces, between bars.
func (t hostTables) row(cells ...string) { t.printf("%s\n", strings.Join(cells, t.bar)) }

// rule prints a line that crosses the bars between columns of those widths.
func (t hostTables) rule(widths ...int) {
	if t.csv {
		return
	}
	dashes := make([]string, len(widths))
	for i, width := range widths {
		dashes[i] = strings.Repeat("-", width)
	}
	t.printf("%s\n", strings.Join(dashes, "+"))
}

func (t hostTables) counts() {
	nodes, gpus, nics := len(t.host.Nodes), len(t.host.GPUs), len(t.host.NICs)
	if t.csv {
		t.printf("NumCpus,%d\nNumGpus,%d\nNumNics,%d\n\n", nodes, gpus, nics)
		return
	}
	total := 0
	for _, node := range t.host.Nodes {
		total = max(total, node.ID+1)
	}
	t.printf("\nDetected Topology:\n==================\n")
	t.printf("  %d configured CPU NUMA node(s) [%d total]\n  %d GPU device(s)\n  %d Supported NIC device(s)\n\n", nodes, total, gpus, nics)
}

func (t hostTables) nodes() {
	heading, widths := []string{strings.Repeat(" ", 12)}, []int{12}
	for i := range t.host.Nodes {
		heading, widths = append(heading, fmt.Sprintf("NUMA %02d", i)), append(widths, 7)
	}
	t.row(append(heading, " #Cpus ", " Closest GPU(s)")...)
	t.rule(append(widths, 7, 15)...)
	for i, node := range t.host.Nodes {
		cells := []string{fmt.Sprintf("NUMA %02d (%02d)", i, node.ID)}
		for _, distance := range node.Distances {
			cells = append(cells, fmt.Sprintf(" %5d ", distance))
		}
		var nearest strings.Builder
		for gpu := range t.host.GPUs {
			if t.host.GPUs[gpu].Node == i {
				fmt.Fprintf(&nearest, " %d", gpu)
			}
		}
		t.row(append(cells, fmt.Sprintf(" %5d ", len(node.CPUs)), nearest.String())...)
	}
	t.printf("\n")
}

// nics keeps its bars in CSV mode, where a list of GPUs would otherwise split.
func (t hostTables) nics() {
	t.printf(" NIC | Device Name | Active | PCIe Bus ID  | NUMA | Closest GPU(s) | GID Index | GID Descriptor\n")
	t.rule(5, 13, 8, 14, 6, 16, 11, 19)
	for i, nic := range t.host.NICs {
		active, gid, description := "No", "N/A", "N/A"
		if nic.Active {
			active = "Yes"
		}
		if nic.GIDIndex != topology.Unknown {
			gid, description = strconv.Itoa(nic.GIDIndex), nic.GIDDescription
		}
		t.printf(" %-3d | %-11s | %-6s | %-12s | %-4d | %-14s | %-9s | %-20s\n",
			i, nic.Name, active, nic.PCI.Address, nic.Node, settings.Join(nic.GPUs), gid, description)
	}
	t.printf("\n")
}

func (t hostTables) gpuHeading() {
	margin := strings.Repeat(" ", 8)
	archs, heading, widths := []string{margin}, []string{margin}, []int{8}
	for i, gpu := range t.host.GPUs {
		archs = append(archs, fmt.Sprintf(" %6s ", gpu.Arch))
		heading, widths = append(heading, fmt.Sprintf(" GPU %02d ", i)), append(widths, 8)
	}
	if !t.csv {
		t.row(append(archs, "")...)
	}
	t.row(append(heading, " PCIe Bus ID  ", " #CUs ", " NUMA ", " #DMA ", " #XCC ", " NIC")...)
	t.rule(append(widths, 14, 6, 6, 6, 6, 6)...)
}

func (t hostTables) gpus() {
	for i, gpu := range t.host.GPUs {
		cells := []string{fmt.Sprintf(" GPU %02d ", i)}
		for peer, link := range gpu.Links {
			if peer == i {
				cells = append(cells, "    N/A ")
			} else {
				cells = append(cells, fmt.Sprintf(" %4s-%d ", cmp.Or(link.Type, "????"), link.Hops))
			}
		}
		cells = append(cells, fmt.Sprintf(" %-11s ", gpu.PCI.Address))
		for _, n := range []int{gpu.CUs, gpu.Node, gpu.Engines, gpu.XCCs} {
			cells = append(cells, fmt.Sprintf(" %-4d ", n))
		}
		nic := topology.Unknown
		if len(gpu.NICs) > 0 {
			nic = gpu.NICs[0]
		}
		t.row(append(cells, fmt.Sprintf(" %-4d", nic))...)
	}
}
