package preset

import (
	"fmt"
	"slices"

	"transferbench/internal/session"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// What programs ask of the machine. Hardware that falls short is unfit; a variable that asks for too much is an error.

func (b *Bench) describeRank(rank int) string {
	if b.ranked() {
		return fmt.Sprintf("rank %d (%s)", rank, b.Cluster[rank].Name)
	}
	return "this host"
}

// alike returns how many of something each rank has, and refuses ranks that differ.
func (b *Bench) alike(what string, count func(*topology.Host) int, advice string) (int, error) {
	n := count(b.host())
	for _, rank := range b.Ranks {
		if other := count(&b.Cluster[rank]); other != n {
			return 0, session.Unfit("every rank must have as many %s, but %s has %d and %s has %d; %s",
				what, b.describeRank(b.rank()), n, b.describeRank(rank), other, advice)
		}
	}
	return n, nil
}

// gpus returns how many GPUs of each rank to use, and refuses a machine with fewer than least.
func (b *Bench) gpus(count *hostInt, least int) (int, error) {
	if err := b.needGPUs(least); err != nil {
		return 0, err
	}
	if count.given && count.value < least {
		return 0, fmt.Errorf("%s=%d: this preset needs at least %d", count.name, count.value, least)
	}
	return b.devices(count, "GPUs")
}

func (b *Bench) needGPUs(least int) error {
	for _, rank := range b.Ranks {
		if have := len(b.Cluster[rank].GPUs); have < least {
			return session.Unfit("this preset needs at least %d GPU(s), and %s has %d", least, b.describeRank(rank), have)
		}
	}
	return nil
}

// devices returns the number that a variable gives if every rank has as many, or else all that they have.
func (b *Bench) devices(count *hostInt, what string) (int, error) {
	if !count.given {
		return b.alike(what, count.fallback, "set "+count.name+" to use fewer")
	}
	for _, rank := range b.Ranks {
		if have := count.fallback(&b.Cluster[rank]); have < count.value {
			return 0, fmt.Errorf("%s=%d: %s has %d %s", count.name, count.value, b.describeRank(rank), have, what)
		}
	}
	return count.value, nil
}

// checkGPU holds a variable that names a GPU to the number in use.
func checkGPU(name string, index, gpus int) error {
	if index >= gpus {
		return fmt.Errorf("%s=%d: the last GPU is %d", name, index, gpus-1)
	}
	return nil
}

// memoryless reports whether a place is on a NUMA node that the process may not allocate from.
func (b *Bench) memoryless(m transfer.Memory) bool {
	return !m.Kind.IndexedByGPU() && b.Cluster[m.Rank].Nodes[m.Index].MemoryBytes == 0
}

// pods lists the ranks of each pod, in order, and the ranks that are in none.
func (b *Bench) pods() (pods [][]int, outside []int) {
	for _, rank := range b.Ranks {
		switch i := slices.IndexFunc(pods, func(pod []int) bool { return b.Cluster.SamePod(pod[0], rank) }); {
		case b.Cluster[rank].Pod == topology.Unknown:
			outside = append(outside, rank)
		case i < 0:
			pods = append(pods, []int{rank})
		default:
			pods[i] = append(pods[i], rank)
		}
	}
	return pods, outside
}

const podAdvice = "TB_FORCE_SINGLE_POD=1 declares all ranks one pod"

func (b *Bench) needOnePod() error {
	switch pods, outside := b.pods(); {
	case len(outside) > 0:
		return session.Unfit("this preset needs all ranks in one pod, and %s is in none; %s", b.describeRank(outside[0]), podAdvice)
	case len(pods) > 1:
		return session.Unfit("this preset needs all ranks in one pod, and they are in %d; %s", len(pods), podAdvice)
	}
	return nil
}

// hostDevices lists a memory on each NUMA node in use, then on each GPU.
func (b *Bench) hostDevices(cpuKind, gpuKind transfer.MemoryKind, nodeCount, gpuCount *hostInt) ([]transfer.Memory, error) {
	nodes, err := b.devices(nodeCount, "NUMA nodes")
	if err != nil {
		return nil, err
	}
	gpus, err := b.gpus(gpuCount, 0)
	return slices.Concat(rankMajor(cpuKind, b.Ranks, nodes), rankMajor(gpuKind, b.Ranks, gpus)), err
}

// dealRings cuts the GPUs of all ranks into rings.
func (b *Bench) dealRings(kind transfer.MemoryKind, count, size *hostInt, stride int) ([][]transfer.Memory, error) {
	gpus, err := b.gpus(count, 1)
	if err == nil && b.ranked() {
		err = b.needOnePod()
	}
	if err != nil {
		return nil, err
	}
	places := rankMajor(kind, b.Ranks, gpus)
	if len(places)%size.value != 0 {
		return nil, fmt.Errorf("%s=%d: must divide the %d GPUs of all ranks", size.name, size.value, len(places))
	}
	return deal(places, stride, len(places)/size.value), nil
}
