package topology

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"transferbench/internal/sysfs"
)

const pciPath = "sys/bus/pci/devices"

// place is where a GPU or NIC sits.
type place struct {
	// path leads from the host bridge to the device, or is empty for one that sysfs does not show.
	path    []string
	address string
	// node is a position in Host.Nodes, or Unknown.
	node int
}

// locate completes a device's link, and turns its node from an ID, if it has one, into a position.
func (h *Host) locate(root fs.FS, pci *PCI, node *int) place {
	pci.Address = strings.ToLower(pci.Address)
	var path []string
	if devices := sysfs.At(root, pciPath); pci.Address != "" && devices.Has(pci.Address) {
		device := devices.Sub(pci.Address)
		pci.readLink(device)
		path = fromHostBridge(devices.Link(pci.Address))
		if *node == Unknown && device.Has("numa_node") {
			*node = int(device.Number("numa_node"))
		}
	}
	*node = h.nearestNode(root, *node)
	return place{path, pci.Address, *node}
}

func (p *PCI) readLink(device sysfs.Dir) {
	// A function without a link of its own, such as a virtual one, has an unknown speed and a nonsensical width.
	if speed := device.Number("current_link_speed"); speed > 0 {
		p.Speed, p.Width = speed, int(device.Number("current_link_width"))
	}
	if speed := device.Number("max_link_speed"); speed > 0 {
		p.MaxSpeed, p.MaxWidth = speed, int(device.Number("max_link_width"))
	}
}

func fromHostBridge(link string) []string {
	path := strings.Split(link, "/")
	bridge := slices.IndexFunc(path, func(element string) bool { return strings.HasPrefix(element, "pci") })
	if bridge < 0 {
		return nil
	}
	return path[bridge:]
}

// nearestNode returns the position of the node with that ID or, if it is hidden, of the one nearest to it.
func (h *Host) nearestNode(root fs.FS, id int) int {
	if len(h.Nodes) == 1 {
		return 0
	}
	if position := slices.IndexFunc(h.Nodes, func(node Node) bool { return node.ID == id }); position >= 0 {
		return position
	}
	if !nodeDir(root, id).Has("distance") {
		return Unknown
	}
	row := distances(root, id, h.Nodes)
	return slices.Index(row, slices.Min(row))
}

// sharedBridges counts the bridges that lie above both places.
func (p place) sharedBridges(other place) int {
	shared := 0
	for shared < min(len(p.path), len(other.path)) && p.path[shared] == other.path[shared] {
		shared++
	}
	return shared
}

// busDistance is the difference of bus numbers, or more than any such between PCI domains.
func (p place) busDistance(other place) int {
	const otherDomain = 256
	var domain, bus, otherDomainID, otherBus int
	_, err := fmt.Sscanf(p.address+" "+other.address, "%x:%x:%s %x:%x", &domain, &bus, new(string), &otherDomainID, &otherBus)
	if err != nil || domain != otherDomainID {
		return otherDomain
	}
	return max(bus-otherBus, otherBus-bus)
}
