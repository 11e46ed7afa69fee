package topology_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/pkg/topology"
)

func TestOnlyRanksWithTheSameCPUsShareThem(t *testing.T) {
	on := func(name, boot string, cpus ...int) topology.Host {
		return topology.Host{Name: name, Boot: boot, Nodes: []topology.Node{{}, {CPUs: cpus}}}
	}
	cluster := topology.Cluster{
		on("a", "", 0, 1), on("a", "", 1, 2), on("a", "", 3), on("b", "", 0, 1), on("container1", "boot", 0), on("container2", "boot", 0),
	}
	for rank, ranks := range []int{2, 2, 1, 1, 2, 2} {
		assert.Equal(t, ranks, cluster.RanksOnCPUs(rank), "rank %d", rank)
	}
}
