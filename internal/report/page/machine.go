package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/verdict"
	"transferbench/internal/words"
	"transferbench/pkg/topology"
)

const maxMachines = 8

// machineView is the make-up that a set of ranks shares.
type machineView struct {
	Hosts    []string
	Software []string
	Nodes    []nodeView
}

// nodeView is a NUMA node and the devices nearest to it.
type nodeView struct {
	Name, Detail string
	Devices      []deviceView
}

type deviceView struct {
	Kind         record.Hardware
	Name, Detail string
	// Fault says what is amiss with the device.
	Fault string
}

// machines groups the ranks that are alike, the commonest first, so that an odd host stands apart.
func machines(run *record.Run) (views []machineView) {
	positions := map[string]int{}
	for rank := range run.Ranks {
		host := run.Host(rank)
		view := machineView{Software: software(host), Nodes: nodes(host)}
		id := fmt.Sprint(view)
		if _, seen := positions[id]; !seen {
			positions[id], views = len(views), append(views, view)
		}
		views[positions[id]].Hosts = append(views[positions[id]].Hosts, host.Name)
	}
	slices.SortStableFunc(views, func(a, b machineView) int { return cmp.Compare(len(b.Hosts), len(a.Hosts)) })
	if len(views) > maxMachines {
		rest := machineView{Software: []string{fmt.Sprintf("%d other make-ups", len(views)-maxMachines)}}
		for _, view := range views[maxMachines:] {
			rest.Hosts = append(rest.Hosts, view.Hosts...)
		}
		views = append(views[:maxMachines], rest)
	}
	return views
}

// Title names the hosts.
func (m machineView) Title() string {
	return words.Plural(len(m.Hosts), "rank") + " on " + verdict.ListHosts(slices.Clone(m.Hosts))
}

func software(host *topology.Host) []string {
	list := []string{"Linux " + host.Kernel, words.Size(int64(host.PageSize)) + " pages"}
	if r := host.Runtime; r.Vendor != "" {
		list = append(list, fmt.Sprintf("%s runtime %s, driver %s", r.Vendor, r.Version, cmp.Or(r.DriverVersion, "unknown")))
	}
	if host.NICTransport != "" {
		list = append(list, "NICs by "+string(host.NICTransport))
	}
	if host.Pod != topology.Unknown {
		list = append(list, "in a pod")
	}
	return list
}

func nodes(host *topology.Host) []nodeView {
	views := make([]nodeView, len(host.Nodes)+1)
	for i, node := range host.Nodes {
		views[i].Name = fmt.Sprintf("CPU %d", i)
		views[i].Detail = fmt.Sprintf("%s · %s · %.0f GiB", node.CPUName, words.Plural(len(node.CPUs), "thread"), float64(node.MemoryBytes)/(1<<30))
	}
	elsewhere := len(host.Nodes)
	views[elsewhere].Name = "NUMA node unknown"
	add := func(node int, device deviceView) {
		if node < 0 || node > elsewhere {
			node = elsewhere
		}
		views[node].Devices = append(views[node].Devices, device)
	}
	for i := range host.GPUs {
		gpu := &host.GPUs[i]
		add(gpu.Node, newDeviceView(record.GPU, fmt.Sprintf("GPU %d · %s", i, gpu.Name), gpu.PCI, peers(gpu)))
	}
	for i := range host.NICs {
		nic := &host.NICs[i]
		device := newDeviceView(record.NIC, fmt.Sprintf("NIC %d · %s", i, nic.Name), nic.PCI, port(nic))
		if !nic.Active {
			device.Fault = "down"
		}
		add(nic.Node, device)
	}
	if len(views[elsewhere].Devices) == 0 {
		return views[:elsewhere]
	}
	return views
}

// newDeviceView faults only a narrow link: an idle GPU lowers its speed to save power.
func newDeviceView(kind record.Hardware, name string, pci topology.PCI, links string) deviceView {
	details := []string{pci.Address, "", links}
	if pci.Width > 0 {
		details[1] = verdict.PCIeLink(pci.Speed, pci.Width)
	}
	device := deviceView{Kind: kind, Name: name}
	device.Detail = strings.Join(slices.DeleteFunc(details, func(text string) bool { return text == "" }), " · ")
	if 0 < pci.Width && pci.Width < pci.MaxWidth {
		device.Fault = fmt.Sprintf("x%d of x%d", pci.Width, pci.MaxWidth)
	}
	return device
}

func peers(gpu *topology.GPU) string {
	counts := map[string]int{}
	for _, link := range gpu.Links {
		if link.Type != "" && link.Hops > 0 {
			counts[link.Type]++
		}
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%s to %d", kind, counts[kind]))
	}
	return strings.Join(kinds, ", ")
}

func port(nic *topology.NIC) string {
	if nic.RateGbps == 0 {
		return nic.LinkLayer
	}
	return fmt.Sprintf("%g Gb/s", nic.RateGbps)
}
