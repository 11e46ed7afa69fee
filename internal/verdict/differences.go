package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"transferbench/internal/record"
	"transferbench/internal/words"
	"transferbench/pkg/topology"
)

// Difference is something other than a figure that is not the same in a baseline and the result.
type Difference struct {
	What, Before, After string
	// Where lists the hosts that it is true of, if it is about hosts.
	Where string
	// Setting marks a variable, which makes the runs measure different things.
	Setting bool
}

// differences gathers each difference once, with the ranks that have it.
type differences struct {
	hosts map[Difference]map[int]string
	// lostParts tells that the result has fewer ranks, GPUs or active NICs than a baseline.
	lostParts bool
}

const absent = "absent"

func (d *differences) add(before, after *record.Run, ranks renumbering) {
	if d.hosts == nil {
		d.hosts = map[Difference]map[int]string{}
	}
	for _, setting := range differing(before.Settings, after.Settings) {
		// A variable that only one release knows cannot have been set differently.
		setting.Setting = setting.Before != absent && setting.After != absent
		d.hosts[setting] = nil
	}
	for _, difference := range differing(runFacts(before), runFacts(after)) {
		d.hosts[difference] = nil
	}
	d.lostParts = d.lostParts || len(after.Ranks) < len(before.Ranks)
	for old := range min(len(before.Ranks), len(after.Ranks)) {
		rank := ranks.of(old)
		was, is := before.Host(old), after.Host(rank)
		d.lostParts = d.lostParts || len(is.GPUs) < len(was.GPUs) || is.ActiveNICs() < was.ActiveNICs()
		for _, difference := range differing(hostFacts(was), hostFacts(is)) {
			if d.hosts[difference] == nil {
				d.hosts[difference] = map[int]string{}
			}
			d.hosts[difference][rank] = is.Name
		}
	}
}

// list has the settings first.
func (d *differences) list() (list []Difference) {
	for difference, hosts := range d.hosts {
		difference.Where = ListHosts(slices.Sorted(maps.Values(hosts)))
		list = append(list, difference)
	}
	slices.SortFunc(list, func(a, b Difference) int {
		if a.Setting != b.Setting {
			return map[bool]int{true: -1, false: 1}[a.Setting]
		}
		return cmp.Or(cmp.Compare(a.What, b.What), cmp.Compare(a.Before, b.Before), cmp.Compare(a.After, b.After))
	})
	return list
}

// ListHosts names the first few hosts and counts the rest.
func ListHosts(names []string) string { return words.List(slices.Compact(names), 4) }

func differing(before, after map[string]string) (list []Difference) {
	value := func(facts map[string]string, name string) string {
		if text, ok := facts[name]; ok {
			return cmp.Or(text, "empty")
		}
		return absent
	}
	for _, facts := range []map[string]string{before, after} {
		for name := range facts {
			if was, is := value(before, name), value(after, name); was != is {
				list = append(list, Difference{What: name, Before: was, After: is})
			}
		}
	}
	return list
}

func runFacts(run *record.Run) map[string]string {
	return map[string]string{"transferbench": run.Version, "preset": run.Preset, "ranks": strconv.Itoa(len(run.Ranks))}
}

func hostFacts(host *topology.Host) map[string]string {
	facts := map[string]string{
		"kernel": host.Kernel, "page size": strconv.Itoa(host.PageSize),
		"GPU driver": host.Runtime.DriverVersion, "GPU runtime": host.Runtime.Version, "NIC transport": string(host.NICTransport),
		"GPUs": strconv.Itoa(len(host.GPUs)), "active NICs": strconv.Itoa(host.ActiveNICs()),
	}
	for i, node := range host.Nodes {
		facts["CPU "+strconv.Itoa(i)] = node.CPUName + ", " + words.Plural(len(node.CPUs), "thread")
	}
	for i := range host.GPUs {
		gpu, name := &host.GPUs[i], "GPU "+strconv.Itoa(i)
		facts[name] = fmt.Sprintf("%s, %d CUs", gpu.Name, gpu.CUs)
		facts[name+" address"], facts[name+" link"] = gpu.PCI.Address, PCIeLink(gpu.PCI.Speed, gpu.PCI.Width)
	}
	for i := range host.NICs {
		nic, name := &host.NICs[i], "NIC "+strconv.Itoa(i)
		facts[name] = fmt.Sprintf("%s, %g Gb/s", nic.Name, nic.RateGbps)
		facts[name+" link"] = PCIeLink(nic.PCI.Speed, nic.PCI.Width)
	}
	return facts
}

// PCIeLink describes how a link trained: x16 at 32 GT/s.
func PCIeLink(speed float64, width int) string {
	if width == 0 {
		return "unknown"
	}
	return fmt.Sprintf("x%d at %g GT/s", width, speed)
}
