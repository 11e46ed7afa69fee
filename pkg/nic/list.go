package nic

import (
	"cmp"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2"

	"transferbench/internal/sysfs"
	"transferbench/pkg/nic/internal/verbs"
	"transferbench/pkg/topology"
)

// The link layers, as sysfs spells them.
const (
	ethernet   = "Ethernet"
	infiniBand = "InfiniBand"
)

// Config says which NICs exist. The zero value is every RDMA device, as the default options would use it.
type Config struct {
	// Transport is topology.Verbs unless set. TCP is never chosen by itself.
	Transport topology.NICTransport
	// Filter is a regular expression that a NIC's whole name must match. Empty matches all.
	Filter string
	// Port is the port whose state and rate count.
	Port int
	// RoCEVersion and AddressFamily steer the choice of the GID that is shown.
	RoCEVersion, AddressFamily int
}

// List returns the host's NICs for Host.Attach, from a file system rooted at "/", and how they are driven.
// Without libibverbs there are no RDMA devices and the transport is empty. No device is opened and no provider loaded.
func List(root fs.FS, config Config) ([]topology.NIC, topology.NICTransport, error) {
	filter, err := newFilter(config.Filter)
	if err != nil {
		return nil, "", err
	}
	switch config.Transport {
	case topology.TCP:
		interfaces, err := ipInterfaces()
		return listInterfaces(root, interfaces, filter), topology.TCP, err
	case topology.Verbs, "":
		if !verbs.Installed() {
			return nil, "", nil
		}
		return listDevices(root, config, filter), topology.Verbs, nil
	default:
		return nil, "", fmt.Errorf("TB_NIC_TRANSPORT is %q; it must be %s or %s", config.Transport, topology.Verbs, topology.TCP)
	}
}

// filter matches whole names. Go's own regexp lacks the look-ahead with which ECMAScript filters leave a NIC out.
type filter struct {
	text    string
	pattern *regexp2.Regexp
}

func newFilter(text string) (filter, error) {
	// On its own first, so that a stray bracket cannot pair up with the anchoring ones.
	if _, err := regexp2.Compile(text, regexp2.RE2); err != nil {
		return filter{}, fmt.Errorf("TB_NIC_FILTER: %w", err)
	}
	pattern, err := regexp2.Compile("^(?:"+cmp.Or(text, ".*")+")$", regexp2.RE2)
	if err != nil {
		return filter{}, fmt.Errorf("TB_NIC_FILTER: %w", err)
	}
	pattern.MatchTimeout = time.Second
	return filter{text, pattern}, nil
}

func (f filter) matches(name string) bool {
	matched, _ := f.pattern.MatchString(name) // The only error is a timeout, which is no match.
	return matched
}

// listDevices follows libibverbs: devices come in the order of registration, and one that a container has no node for is absent.
func listDevices(root fs.FS, config Config, filter filter) []topology.NIC {
	var nics []topology.NIC
	nodes := sysfs.At(root, "sys/class/infiniband_verbs")
	for _, number := range nodes.Numbered("uverbs") {
		node := "uverbs" + strconv.Itoa(number)
		name := nodes.Sub(node).Text("ibdev")
		if name != "" && filter.matches(name) && sysfs.At(root, "dev/infiniband").Has(node) {
			nics = append(nics, describeDevice(root, name, config))
		}
	}
	return nics
}

func describeDevice(root fs.FS, name string, config Config) topology.NIC {
	class := sysfs.At(root, devicesPath)
	port := portDir(root, name, cmp.Or(config.Port, 1))
	nic := topology.NIC{
		Name:      name,
		Model:     class.Sub(name).Text("hca_type"),
		PCI:       topology.PCI{Address: class.PCIAddress(name)},
		Node:      topology.Unknown,
		Active:    strings.HasSuffix(port.Text("state"), ": ACTIVE"),
		LinkLayer: port.Text("link_layer"),
		RateGbps:  port.Number("rate"),
		GIDIndex:  topology.Unknown,
	}
	if nic.Active && nic.LinkLayer == ethernet {
		if best, ok := bestGID(port, cmp.Or(config.RoCEVersion, 2), cmp.Or(config.AddressFamily, 4)); ok {
			nic.GIDIndex, nic.GIDDescription = best.index, best.description()
		}
	}
	return nic
}

const devicesPath = "sys/class/infiniband"

func portDir(root fs.FS, device string, port int) sysfs.Dir {
	return sysfs.At(root, devicesPath, device, "ports", strconv.Itoa(port))
}
