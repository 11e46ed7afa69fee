package nic

import (
	"fmt"
	"io/fs"
	"net/netip"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/pkg/nic/internal/verbs"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// tree is a made-up /sys and /dev.
type tree struct{ fstest.MapFS }

func newTree() tree { return tree{fstest.MapFS{}} }

func (t tree) file(name, content string) {
	t.MapFS[name] = &fstest.MapFile{Data: []byte(content + "\n")}
}

// class adds a device to a class, and returns its directory.
func (t tree) class(class, name, parent string) string {
	dir := "devices/" + parent + "/" + class + "/" + name
	t.MapFS["sys/class/"+class+"/"+name] = &fstest.MapFile{Data: []byte("../../" + dir), Mode: fs.ModeSymlink}
	return "sys/" + dir
}

// rdma adds a device whose port 1 is active, and returns the directory of its ports.
func (t tree) rdma(number int, name, linkLayer string) string {
	dir := t.class("infiniband", name, fmt.Sprintf("pci0000:00/0000:00:01.1/0000:%02x:00.0", number+1))
	t.file(fmt.Sprintf("sys/class/infiniband_verbs/uverbs%d/ibdev", number), name)
	t.file(fmt.Sprintf("dev/infiniband/uverbs%d", number), "")
	t.file(dir+"/hca_type", "MT4129")
	t.file(dir+"/ports/1/state", "4: ACTIVE")
	t.file(dir+"/ports/1/link_layer", linkLayer)
	t.file(dir+"/ports/1/rate", "400 Gb/sec (4X NDR)")
	return dir + "/ports"
}

// gids fills port 1's table with pairs of address and type. An empty type cannot be read.
func (t tree) gids(ports string, entries ...[2]string) {
	for index, entry := range entries {
		t.file(fmt.Sprintf("%s/1/gids/%d", ports, index), netip.MustParseAddr(entry[0]).StringExpanded())
		if entry[1] != "" {
			t.file(fmt.Sprintf("%s/1/gid_attrs/types/%d", ports, index), entry[1])
		}
	}
}

const v1, v2 = "IB/RoCE v1", "RoCE v2"

func mustFilter(t *testing.T, text string) filter {
	t.Helper()
	f, err := newFilter(text)
	require.NoError(t, err)
	return f
}

func names(nics []topology.NIC) (all []string) {
	for i := range nics {
		all = append(all, nics[i].Name)
	}
	return all
}

func TestDevicesComeFromSysfs(t *testing.T) {
	root := newTree()
	root.rdma(10, "mlx5_10", infiniBand)
	root.gids(root.rdma(2, "mlx5_2", ethernet), [2]string{"fe80::1", v2}, [2]string{"::ffff:10.0.0.1", v2})
	down := root.rdma(3, "mlx5_3", ethernet)
	root.file(down+"/1/state", "1: DOWN")
	root.file(down+"/2/state", "4: ACTIVE")
	root.rdma(4, "of_another_container", ethernet)
	delete(root.MapFS, "dev/infiniband/uverbs4")

	nics := listDevices(root, Config{}, mustFilter(t, ""))
	require.Equal(t, []string{"mlx5_2", "mlx5_3", "mlx5_10"}, names(nics))
	assert.Equal(t, topology.NIC{
		Name: "mlx5_2", Model: "MT4129", PCI: topology.PCI{Address: "0000:03:00.0"}, Node: topology.Unknown, Active: true,
		LinkLayer: ethernet, RateGbps: 400, GIDIndex: 1, GIDDescription: "RoCEv2 IPv4-mapped IPv6",
	}, nics[0])
	assert.False(t, nics[1].Active, "only the port in use counts")
	assert.True(t, listDevices(root, Config{Port: 2}, mustFilter(t, ""))[1].Active)
	assert.Equal(t, topology.Unknown, nics[2].GIDIndex)
}

func TestFilter(t *testing.T) {
	root := newTree()
	for number, name := range []string{"mlx5_0", "mlx5_1", "mlx5_10", "bnxt_re0"} {
		root.rdma(number, name, infiniBand)
	}
	for text, want := range map[string][]string{
		"mlx5_1":            {"mlx5_1"},
		"mlx5_0|bnxt.*":     {"mlx5_0", "bnxt_re0"},
		"(?!mlx5_1$)mlx5.*": {"mlx5_0", "mlx5_10"},
		"mlx5_[[:digit:]]":  {"mlx5_0", "mlx5_1"},
		"mlx5":              nil,
	} {
		assert.Equal(t, want, names(listDevices(root, Config{}, mustFilter(t, text))), text)
	}
	for _, text := range []string{"mlx5_[", "*", "a)(b"} {
		_, _, err := List(root, Config{Filter: text})
		assert.ErrorContains(t, err, "TB_NIC_FILTER", text)
	}
}

func TestUnknownTransport(t *testing.T) {
	_, _, err := List(newTree(), Config{Transport: "udp"})
	assert.ErrorContains(t, err, "TB_NIC_TRANSPORT")
}

func TestAutomaticGID(t *testing.T) {
	full := [][2]string{
		{"fe80::1", v1}, {"fe80::1", v2}, {"::ffff:10.0.0.1", v1}, {"::ffff:10.0.0.1", v2}, {"fd00::1", v1}, {"fd00::1", v2},
		{"::ffff:10.0.0.2", v2},
	}
	tests := []struct {
		table           [][2]string
		version, family int
		index           int
		description     string
	}{
		{full, 2, 4, 3, "RoCEv2 IPv4-mapped IPv6"},
		{full, 1, 4, 2, "RoCEv1 IPv4-mapped IPv6"},
		{full, 2, 6, 5, "RoCEv2 IPv6"},
		{full, 1, 6, 4, "RoCEv1 IPv6"},
		{full[:4], 2, 6, 3, "RoCEv2 IPv4-mapped IPv6"},
		{full[:2], 2, 4, 1, "RoCEv2 Link-local"},
		{[][2]string{{"::", v2}, {"fe80::", v2}, {"::ffff:10.0.0.1", ""}, {"fe80::1", "RoCE v1"}}, 2, 4, 3, "RoCEv1 Link-local"},
		{[][2]string{{"::", ""}}, 2, 4, topology.Unknown, ""},
	}
	for i, test := range tests {
		root := newTree()
		root.gids(root.rdma(0, "mlx5_0", ethernet), test.table...)
		nic := describeDevice(root, "mlx5_0", Config{RoCEVersion: test.version, AddressFamily: test.family})
		assert.Equal(t, test.index, nic.GIDIndex, "case %d", i)
		assert.Equal(t, test.description, nic.GIDDescription, "case %d", i)
	}
}

func TestLoopbackIsALastResort(t *testing.T) {
	all := []ipInterface{{name: "lo", loopback: true}, {name: "eth0"}, {name: "eth1"}}
	for text, want := range map[string][]string{
		"":          {"tcp:eth0", "tcp:eth1"},
		".*":        {"tcp:eth0", "tcp:eth1"},
		"eth1":      {"tcp:eth1"},
		"tcp:lo":    {"tcp:lo"},
		"lo|eth0":   {"tcp:lo", "tcp:eth0"},
		"(?!.*1).*": {"tcp:eth0"},
		"mlx5.*":    nil,
	} {
		assert.Equal(t, want, names(listInterfaces(newTree(), all, mustFilter(t, text))), text)
	}
	assert.Equal(t, []string{"tcp:lo"}, names(listInterfaces(newTree(), all[:1], mustFilter(t, ""))))
}

func TestInterfaceHardware(t *testing.T) {
	root := newTree()
	card := root.class("net", "eth0", "pci0000:00/0000:00:03.0/virtio1")
	root.file(card+"/device/vendor", "0x1af4")
	root.file(card+"/speed", "25000")
	root.file(root.class("net", "veth0", "virtual")+"/speed", "10000")
	nics := listInterfaces(root, []ipInterface{{name: "eth0"}, {name: "veth0"}}, mustFilter(t, ""))
	assert.Equal(t, "0000:00:03.0", nics[0].PCI.Address)
	assert.InDelta(t, 25, nics[0].RateGbps, 0)
	assert.Empty(t, nics[1].PCI.Address)
	assert.Zero(t, nics[1].RateGbps)
}

func TestPaths(t *testing.T) {
	options := &transfer.NICOptions{Port: 1, ServiceLevel: 3, TrafficClass: 106}
	gid := func(text string) [16]byte { return netip.MustParseAddr(text).As16() }
	roce := &portAddress{Ethernet: true, GID: gid("::ffff:10.0.0.1"), GIDIndex: 3}
	ib := &portAddress{LID: 7, GID: gid("fe80::7")}

	path, err := roce.pathTo(&portAddress{Ethernet: true, GID: gid("::ffff:10.0.0.2"), GIDIndex: 5}, options)
	require.NoError(t, err)
	assert.Equal(t, verbs.Path{Global: true, PeerGID: gid("::ffff:10.0.0.2"), GIDIndex: 3, HopLimit: 255, TrafficClass: 106, ServiceLevel: 3, Port: 1}, path)

	path, err = ib.pathTo(&portAddress{LID: 9, GID: gid("fe80::9")}, options)
	require.NoError(t, err)
	assert.Equal(t, verbs.Path{PeerLID: 9, ServiceLevel: 3, Port: 1}, path)

	for _, peer := range []*portAddress{{LID: 9, GID: gid("fe80::9"), NeedsGRH: true}, {LID: 9, GID: gid("fec0::9")}} {
		path, err = ib.pathTo(peer, options)
		require.NoError(t, err)
		assert.True(t, path.Global)
	}

	_, err = ib.pathTo(roce, options)
	assert.ErrorContains(t, err, "on InfiniBand and the other on Ethernet")
}
