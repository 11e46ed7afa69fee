package collective

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// advertise tells a person who starts the ranks by hand what the others need. With an address set, they know.
func advertise(config Config) error {
	s := config.Sockets
	if s.Address != "" {
		return nil
	}
	address := s.Bind
	if ip := net.ParseIP(address); address == "" || ip.IsUnspecified() {
		var err error
		if address, err = ownAddress(s.Interface); err != nil {
			return err
		}
	}
	config.Log(fmt.Sprintf("Rank 0 is waiting. Start each other rank with TB_NUM_RANKS=%d TB_RANK=<1 to %d> TB_MASTER_ADDR=%s TB_MASTER_PORT=%d",
		config.Size, config.Size-1, address, s.Port))
	return nil
}

// ownAddress returns the best address of the named interface, or of any that is up.
func ownAddress(name string) (string, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	var candidates []netip.Addr
	for _, i := range interfaces {
		if i.Flags&net.FlagUp == 0 || (name != "" && i.Name != name) {
			continue
		}
		addresses, err := i.Addrs()
		if err != nil {
			return "", err
		}
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				candidates = append(candidates, prefix.Addr())
			}
		}
	}
	if len(candidates) == 0 {
		return "", fmt.Errorf("no interface matching TB_MASTER_IFACE=%q is up and has an address; set TB_MASTER_ADDR", name)
	}
	return slices.MinFunc(candidates, func(a, b netip.Addr) int { return cmp.Compare(awkwardness(a), awkwardness(b)) }).String(), nil
}

// awkwardness ranks addresses by how likely another host is to reach them.
func awkwardness(a netip.Addr) int {
	return slices.Index([]bool{a.IsGlobalUnicast() && a.Is4(), a.IsGlobalUnicast(), a.IsLinkLocalUnicast() && a.Is4(), a.IsLoopback(), true}, true)
}
