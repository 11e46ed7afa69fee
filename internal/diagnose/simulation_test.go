package diagnose

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"transferbench/pkg/topology"
)

var trialsFlag = flag.Int("trials", 0, "healthy and faulty clusters to simulate for each size and fabric; by default a few")

// fabric shapes a world's network.
type fabric struct {
	name  string
	build func(w *world)
	// rounds is the most that a diagnosis may take.
	rounds int
}

// oversubscribe puts 16 hosts under each leaf, or 32 in a large cluster, with uplinks for a share of them.
func oversubscribe(w *world, ratio int, shuffled bool) {
	perLeaf := min(max(len(w.cluster)/8, 16), 32)
	w.leaves, w.uplinks = make([]int, len(w.cluster)), float64(perLeaf)/float64(ratio)
	for rank := range w.leaves {
		w.leaves[rank] = rank / perLeaf
	}
	if shuffled {
		w.random.Shuffle(len(w.leaves), func(a, b int) { w.leaves[a], w.leaves[b] = w.leaves[b], w.leaves[a] })
	}
}

var fabrics = []fabric{
	{"full", func(*world) {}, 16},
	{"rail-only", func(w *world) { w.railOnly = true }, 16},
	{"4:1", func(w *world) { oversubscribe(w, 4, false) }, 16},
	{"2:1 shuffled", func(w *world) { oversubscribe(w, 2, true) }, 30},
	{"4:1 shuffled", func(w *world) { oversubscribe(w, 4, true) }, 40},
}

// plant slows one to five parts on different hosts to 70%: a NIC, all NICs of a host, or a NUMA node.
func plant(random *rand.Rand, cluster topology.Cluster) (faults []fault) {
	for _, rank := range random.Perm(len(cluster))[:1+random.IntN(5)] {
		direction := random.IntN(3)
		f := fault{part: Part{NIC, rank, random.IntN(len(cluster[rank].NICs))}, sends: direction != 0, receives: direction != 1, share: 0.7}
		switch random.IntN(5) {
		case 0:
			f.part = hostOf(rank)
		case 1:
			f = fault{Part{Node, rank, random.IntN(2)}, true, true, 0.7}
		}
		faults = append(faults, f)
	}
	return faults
}

// namedExactly reports whether the findings are the faults, each with its direction, and nothing else.
func namedExactly(s *site, faults []fault, verdict *Verdict) bool {
	var wanted, got []string
	for _, f := range faults {
		for check, applies := range map[string]bool{
			"host memory":           f.part.Kind == Node,
			"NIC to NIC, sending":   f.part.Kind != Node && f.sends,
			"NIC to NIC, receiving": f.part.Kind != Node && f.receives,
		} {
			if applies {
				wanted = append(wanted, fmt.Sprintf("%s [%v]", check, s.identify(f.part)))
			}
		}
	}
	for _, finding := range verdict.Findings {
		got = append(got, fmt.Sprintf("%s %v", finding.Check, finding.Parts))
	}
	return slices.Equal(slices.Sorted(slices.Values(wanted)), slices.Sorted(slices.Values(got)))
}

func TestSimulatedClusters(t *testing.T) {
	for _, size := range []struct{ hosts, trials int }{{64, 100}, {1024, 4}} {
		cluster, trials := newCluster(size.hosts, 0, 8), max(size.trials, *trialsFlag)
		for _, fabric := range fabrics {
			t.Run(fmt.Sprintf("%d hosts, %s", size.hosts, fabric.name), func(t *testing.T) {
				t.Parallel()
				simulate(t, cluster, fabric, trials)
			})
		}
	}
}

func simulate(t *testing.T, cluster topology.Cluster, fabric fabric, trials int) {
	var found, alarms, healthyRounds, faultyRounds int
	site := survey(cluster)
	for trial := range trials {
		w := newWorld(cluster)
		w.random = rand.New(rand.NewPCG(uint64(len(cluster)), uint64(trial)))
		fabric.build(w)
		verdict := w.diagnose(t, Config{})
		if healthyRounds = max(healthyRounds, verdict.Rounds); len(verdict.Findings) > 0 {
			alarms++
			t.Logf("trial %d, healthy: %q", trial, messages(verdict))
		}

		w.faults, w.rounds = plant(w.random, cluster), nil
		verdict = w.diagnose(t, Config{})
		if faultyRounds = max(faultyRounds, verdict.Rounds); namedExactly(site, w.faults, verdict) {
			found++
		} else {
			t.Logf("trial %d, %v: %q", trial, w.faults, messages(verdict))
		}
	}
	t.Logf("%d trials: faults named exactly in %d, false alarms in %d; at most %d rounds when healthy, %d with faults",
		trials, found, alarms, healthyRounds, faultyRounds)
	assert.GreaterOrEqual(t, 100*found, 99*trials)
	assert.Less(t, 100*alarms, trials)
	assert.LessOrEqual(t, max(healthyRounds, faultyRounds), fabric.rounds)
}
