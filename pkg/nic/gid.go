package nic

import (
	"fmt"
	"iter"
	"net/netip"
	"strconv"
	"strings"

	"transferbench/internal/sysfs"
)

// gid is an entry of a RoCE port's address table.
type gid struct {
	index   int
	address netip.Addr
	version int
}

// bestGID picks the entry that a peer is most likely to reach: a routable address before a link-local one,
// then the wanted family, then the wanted RoCE version, then the lowest index.
func bestGID(port sysfs.Dir, version, family int) (best gid, found bool) {
	for entry := range usableGIDs(port) {
		if !found || entry.merit(version, family) > best.merit(version, family) {
			best, found = entry, true
		}
		if best.merit(version, family) == fullMerit {
			break // The rest of the table is hundreds of files.
		}
	}
	return best, found
}

func usableGIDs(port sysfs.Dir) iter.Seq[gid] {
	return func(yield func(gid) bool) {
		for _, index := range port.Sub("gids").Numbered("") {
			if entry, ok := readGID(port, index); ok && !yield(entry) {
				return
			}
		}
	}
}

func readGID(port sysfs.Dir, index int) (entry gid, usable bool) {
	name := strconv.Itoa(index)
	address, err := netip.ParseAddr(port.Sub("gids").Text(name))
	if err != nil || isEmptyGID(address) {
		return gid{}, false
	}
	switch kind := port.Sub("gid_attrs/types").Text(name); {
	case strings.HasSuffix(kind, "RoCE v2"):
		return gid{index, address, 2}, true
	case strings.HasSuffix(kind, "RoCE v1"):
		return gid{index, address, 1}, true
	}
	return gid{}, false
}

// isEmptyGID recognises an unused entry, which some drivers give the link-local prefix.
func isEmptyGID(address netip.Addr) bool {
	return address.IsUnspecified() || address == netip.AddrFrom16([16]byte{0xfe, 0x80})
}

func (g gid) linkLocal() bool { return !g.address.Is4In6() && g.address.IsLinkLocalUnicast() }

// What makes an entry good. Each outweighs all that come before it.
const (
	wantedVersion = 1 << iota
	wantedFamily
	routable
	fullMerit = wantedVersion | wantedFamily | routable
)

func (g gid) merit(version, family int) (merit int) {
	if g.version == version {
		merit |= wantedVersion
	}
	if g.address.Is4In6() == (family == 4) {
		merit |= wantedFamily
	}
	if !g.linkLocal() {
		merit |= routable
	}
	return merit
}

func (g gid) description() string {
	kind := "IPv6"
	switch {
	case g.address.Is4In6():
		kind = "IPv4-mapped IPv6"
	case g.linkLocal():
		kind = "Link-local"
	}
	return fmt.Sprintf("RoCEv%d %s", g.version, kind)
}
