package preset

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/session"
	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// assignments is an environment made of the NAME=value words of a line.
func assignments(line string) settings.Lookup {
	return func(name string) (string, bool) {
		for word := range strings.FieldsSeq(line) {
			if value, ok := strings.CutPrefix(word, name+"="); ok {
				return strings.ReplaceAll(value, "␣", " "), true
			}
		}
		return "", false
	}
}

// blueprint describes a made-up cluster. A list has an entry for each rank, and its last serves the rest.
type blueprint struct {
	ranks, nodes               int
	gpus, nics, cus, pods      []int
	nvidia, bulk, tcp, oneHost bool
	far, noPeer, down, barren  []int
}

func newCluster(t testing.TB, description string) topology.Cluster {
	t.Helper()
	p := blueprint{ranks: 1, nodes: 1, gpus: []int{0}, nics: []int{0}, cus: []int{304}, pods: []int{topology.Unknown}}
	list := func(name string, into *[]int) settings.Var { return settings.IntList(name, into, settings.Any(), "") }
	require.NoError(t, settings.Read(assignments(description),
		settings.Int("ranks", &p.ranks, settings.Any(), ""), settings.Int("nodes", &p.nodes, settings.Any(), ""),
		list("gpus", &p.gpus), list("nics", &p.nics), list("cus", &p.cus), list("pods", &p.pods),
		settings.Flag("nvidia", &p.nvidia, ""), settings.Flag("bulk", &p.bulk, ""), settings.Flag("tcp", &p.tcp, ""), settings.Flag("onehost", &p.oneHost, ""),
		list("far", &p.far),       // a rank and two of its GPUs, which are two hops of PCIe apart
		list("nopeer", &p.noPeer), // a rank and two of its GPUs, which cannot address each other
		list("down", &p.down),     // a rank and its NIC
		list("barren", &p.barren), // nodes without CPUs or memory
	))
	cluster := make(topology.Cluster, p.ranks)
	for rank := range cluster {
		cluster[rank] = p.host(rank)
	}
	return cluster
}

func (p *blueprint) host(rank int) topology.Host {
	of := func(list []int) int { return list[min(rank, len(list)-1)] }
	host := topology.Host{Name: fmt.Sprint("node", rank), Pod: of(p.pods), NICTransport: topology.Verbs}
	can := topology.Features{MemoryKinds: "CPBDKHGFUM", HostAccess: true, DirectDMA: true, BatchedDMA: true, BulkCopy: p.bulk, FabricHandles: true}
	arch := "gfx942"
	if host.Runtime.Vendor = topology.AMD; p.nvidia {
		host.Runtime.Vendor, arch = topology.NVIDIA, "sm_90"
		can = topology.Features{MemoryKinds: "CPHGM", FabricHandles: true}
	}
	if p.tcp {
		host.NICTransport = topology.TCP
	}
	if p.oneHost {
		host.Name = "node"
	}
	for node := range p.nodes {
		if host.Nodes = append(host.Nodes, topology.Node{}); !slices.Contains(p.barren, node) {
			host.Nodes[node] = topology.Node{ID: node, CPUs: upTo(8), MemoryBytes: 1 << 40}
		}
	}
	gpus, nics := of(p.gpus), of(p.nics)
	for i := range gpus {
		gpu := topology.GPU{Name: "Made-up", Arch: arch, Node: i * p.nodes / gpus, CUs: of(p.cus), MemoryBytes: 192 << 30, SharedBytes: 64 << 10, Can: can}
		for j := range gpus {
			link, ends := topology.Link{Type: "XGMI", Hops: 1}, []int{rank, min(i, j), max(i, j)}
			if slices.Equal(p.far, ends) {
				link = topology.Link{Type: "PCIE", Hops: 2}
			}
			link.Peer = !slices.Equal(p.noPeer, ends)
			gpu.Links = append(gpu.Links, link)
		}
		host.GPUs = append(host.GPUs, gpu)
	}
	for i := range nics {
		nic := topology.NIC{Name: fmt.Sprint("mlx5_", i), Node: i * p.nodes / nics, Active: !slices.Equal(p.down, []int{rank, i})}
		if nic.PCI.Address = fmt.Sprintf("0000:%02x:00.0", i); gpus > 0 && nic.Active {
			gpu := i * gpus / nics
			nic.GPUs, host.GPUs[gpu].NICs = []int{gpu}, append(host.GPUs[gpu].NICs, i)
		}
		host.NICs = append(host.NICs, nic)
	}
	return host
}

type runFunc func(coordinator.Test) (*transfer.Result, error)

// madeUp is a runner whose results come from a function.
type madeUp struct {
	cluster topology.Cluster
	run     runFunc
}

func (m madeUp) Cluster() topology.Cluster { return m.cluster }

func (m madeUp) Run(_ context.Context, test coordinator.Test) (*transfer.Result, error) {
	return m.run(test)
}

// sizeOf finds the size on a command line.
func sizeOf(line string) (bytes int64, given bool) {
	for word := range strings.FieldsSeq(line) {
		if size, err := transfer.ParseSize(word); err == nil {
			return size, true
		}
	}
	return session.DefaultBytes, false
}

// execute runs a command line, without its program's name, on every rank of a cluster.
// It returns what was printed, followed by any error, having checked that all ranks agree on that.
func execute(t *testing.T, cluster topology.Cluster, line string, newRun func(rank int) runFunc) string {
	t.Helper()
	words := slices.DeleteFunc(strings.Fields(line), func(word string) bool { return strings.Contains(word, "=") })
	config := session.Config{Env: assignments(line), Err: io.Discard}
	if config.KeepGoing = words[0] == "--keep-going"; config.KeepGoing {
		words = words[1:]
	}
	act := Preset.Run
	if words[0] == "dryrun" {
		act, words = Preset.DryRun, words[1:]
	}
	preset, ok := Lookup(words[0])
	require.True(t, ok, words[0])

	texts := make([]strings.Builder, len(cluster))
	errs := collective.RunAll(t.Context(), collective.InProcess(len(cluster)), func(ctx context.Context, group *collective.Group) error {
		config, text := config, &texts[group.Rank()]
		config.Out = text
		s := session.New(group, madeUp{cluster, newRun(group.Rank())}, config)
		s.Bytes, s.BytesGiven = sizeOf(line)
		err := act(preset, ctx, s)
		if err := s.Flush(ctx); err != nil {
			return err
		}
		text.WriteString(describeEnd(err))
		return nil
	})
	for rank, err := range errs {
		require.NoError(t, err)
		// Only rank 0 writes files, and says so.
		if !strings.Contains(texts[0].String(), "/tmp/") {
			require.Equal(t, texts[0].String(), texts[rank].String(), "rank %d", rank)
		}
	}
	return texts[0].String()
}
