package nic

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"transferbench/internal/sysfs"
	"transferbench/pkg/nic/internal/verbs"
	"transferbench/pkg/transfer"
)

// portAddress is how a peer reaches a port, and what the port can take. It is sent as it is laid out here.
type portAddress struct {
	Ethernet bool
	// NeedsGRH marks an InfiniBand port, such as a virtual one, that cannot be reached by its LID alone.
	NeedsGRH bool
	LID      uint16
	GID      [16]byte
	GIDIndex uint8
	// MTU is an ibv_mtu, which is ordered like the sizes.
	MTU          uint32
	MessageBytes uint32
	// ReadsIn is how many reads a peer may have outstanding on one queue pair.
	ReadsIn uint8
}

func (a *portAddress) String() string {
	if !a.Ethernet {
		return fmt.Sprintf("LID %d, GID %v", a.LID, netip.AddrFrom16(a.GID))
	}
	return fmt.Sprintf("GID %d %v", a.GIDIndex, netip.AddrFrom16(a.GID))
}

func (a *portAddress) linkLayer() string {
	if a.Ethernet {
		return ethernet
	}
	return infiniBand
}

// queryPort finds the address of the port that the options name.
func queryPort(root fs.FS, device *verbs.Device, settings *Settings, limits *verbs.Limits) (portAddress, error) {
	options := &settings.Options
	port, err := device.Port(uint8(options.Port))
	if err != nil {
		return portAddress{}, advise(err, fmt.Sprintf("check that the NIC has a port %d (IB_PORT_NUMBER)", options.Port))
	}
	if port.State != verbs.PortActive {
		return portAddress{}, fmt.Errorf("port %d is not active; check its cable and switch, or IB_PORT_NUMBER", options.Port)
	}
	address := portAddress{
		Ethernet: port.LinkLayer == verbs.LinkLayerEthernet, NeedsGRH: port.Flags&verbs.GRHRequired != 0,
		LID: port.LID, MTU: port.MTU, MessageBytes: port.MessageBytes, ReadsIn: saturate(limits.ReadsIn),
	}
	table := portDir(root, settings.NIC, options.Port)
	if address.Ethernet {
		if address.GIDIndex, err = chooseGID(table, options); err != nil {
			return portAddress{}, err
		}
	}
	address.GID, err = device.GID(uint8(options.Port), int(address.GIDIndex))
	if err == nil && address.Ethernet && isEmptyGID(netip.AddrFrom16(address.GID)) {
		err = errors.New("it is empty")
	}
	if err != nil {
		return portAddress{}, fmt.Errorf("GID %d of port %d: %w; %s", address.GIDIndex, options.Port, err, gidChoices(table))
	}
	return address, nil
}

func saturate(count int32) uint8 { return uint8(min(count, math.MaxUint8)) }

func chooseGID(table sysfs.Dir, options *transfer.NICOptions) (uint8, error) {
	index := options.GIDIndex
	if index < 0 {
		best, found := bestGID(table, options.RoCEVersion, options.AddressFamily)
		if !found {
			return 0, fmt.Errorf("port %d has no usable GID; give its interface an IP address, or set IB_GID_INDEX", options.Port)
		}
		index = best.index
	}
	if index > math.MaxUint8 {
		return 0, fmt.Errorf("GID %d is past the last that a queue pair can use; %s", index, gidChoices(table))
	}
	return uint8(index), nil
}

// gidChoices is the cure for a bad GID index.
func gidChoices(table sysfs.Dir) string {
	var usable []string
	for entry := range usableGIDs(table) {
		usable = append(usable, strconv.Itoa(entry.index))
	}
	if len(usable) == 0 {
		return "the port has no usable GID"
	}
	return "unset IB_GID_INDEX, or set it to one of " + strings.Join(usable, ", ")
}

// pathTo addresses a peer from this port.
func (a *portAddress) pathTo(peer *portAddress, options *transfer.NICOptions) (verbs.Path, error) {
	if a.Ethernet != peer.Ethernet {
		return verbs.Path{}, fmt.Errorf("this NIC is on %s and the other on %s; choose NICs with TB_NIC_FILTER", a.linkLayer(), peer.linkLayer())
	}
	path := verbs.Path{Port: uint8(options.Port), ServiceLevel: uint8(options.ServiceLevel), PeerLID: peer.LID}
	const subnetBytes = 8
	otherSubnet := [subnetBytes]byte(a.GID[:]) != [subnetBytes]byte(peer.GID[:])
	if a.Ethernet || a.NeedsGRH || peer.NeedsGRH || otherSubnet {
		path.Global, path.PeerGID, path.GIDIndex = true, peer.GID, a.GIDIndex
		path.HopLimit, path.TrafficClass = math.MaxUint8, uint8(options.TrafficClass)
	}
	return path, nil
}
