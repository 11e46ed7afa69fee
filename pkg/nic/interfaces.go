package nic

import (
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strings"

	"transferbench/internal/sysfs"
	"transferbench/pkg/topology"
)

const (
	// tcpPrefix turns the name of an IP interface into that of a NIC.
	tcpPrefix = "tcp:"
	// Loopback is the name of the loopback interface under the TCP transport.
	Loopback = tcpPrefix + "lo"
)

// ipInterface is a network interface that is up and has an address that a peer could use.
type ipInterface struct {
	name      string
	loopback  bool
	addresses []netip.Addr
}

func ipInterfaces() ([]ipInterface, error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing network interfaces: %w", err)
	}
	var usable []ipInterface
	for _, candidate := range all {
		if candidate.Flags&net.FlagUp == 0 || candidate.Flags&net.FlagRunning == 0 {
			continue
		}
		addresses, err := usableAddresses(&candidate)
		if err != nil {
			return nil, err
		}
		if len(addresses) > 0 {
			usable = append(usable, ipInterface{candidate.Name, candidate.Flags&net.FlagLoopback != 0, addresses})
		}
	}
	return usable, nil
}

func usableAddresses(device *net.Interface) ([]netip.Addr, error) {
	all, err := device.Addrs()
	if err != nil {
		return nil, fmt.Errorf("listing the addresses of %s: %w", device.Name, err)
	}
	var usable []netip.Addr
	for _, each := range all {
		prefix, err := netip.ParsePrefix(each.String())
		if address := prefix.Addr(); err == nil && (address.IsGlobalUnicast() || address.IsLoopback()) {
			usable = append(usable, address)
		}
	}
	return usable, nil
}

// listInterfaces leaves loopback out unless it is all there is, or the filter spells its name.
func listInterfaces(root fs.FS, interfaces []ipInterface, filter filter) []topology.NIC {
	onlyLoopback := !slices.ContainsFunc(interfaces, func(each ipInterface) bool { return !each.loopback })
	class := sysfs.At(root, "sys/class/net")
	var nics []topology.NIC
	for _, each := range interfaces {
		wanted := !each.loopback || onlyLoopback || strings.Contains(filter.text, each.name)
		if !wanted || !filter.matches(tcpPrefix+each.name) && !filter.matches(each.name) {
			continue
		}
		nics = append(nics, topology.NIC{
			Name:      tcpPrefix + each.name,
			PCI:       topology.PCI{Address: class.PCIAddress(each.name)},
			Node:      topology.Unknown,
			Active:    true,
			LinkLayer: ethernet,
			RateGbps:  portRate(class, each.name),
			GIDIndex:  topology.Unknown,
		})
	}
	return nics
}

// portRate is 0 for an interface without hardware, whose driver reports a made-up speed.
func portRate(class sysfs.Dir, name string) float64 {
	if !class.Sub(name).Has("device") {
		return 0
	}
	return max(class.Sub(name).Number("speed"), 0) / 1000
}

// address returns one of the wanted family, if the interface has any.
func (i *ipInterface) address(wantIPv4 bool) netip.Addr {
	preferred := slices.IndexFunc(i.addresses, func(address netip.Addr) bool { return address.Is4() == wantIPv4 })
	return i.addresses[max(preferred, 0)]
}
