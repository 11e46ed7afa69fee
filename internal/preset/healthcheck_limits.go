package preset

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"transferbench/internal/session"
	"transferbench/internal/tomlfile"
	"transferbench/pkg/topology"
)

//go:embed healthcheck.toml
var builtInLimits string

// limits is a file of what healthcheck expects. healthcheck.toml explains its fields.
type limits struct {
	Margin   float64
	Machines []machine `toml:"machine"`

	path string
}

type machine struct {
	GPUs     int
	Arch     string
	CUs      int   `toml:"compute_units"`
	LeastGiB int64 `toml:"least_memory_gib"`
	HBM      struct {
		BytesPerCU                    int64 `toml:"bytes_per_compute_unit"`
		Iterations, Warmups, Temporal int
		Read, Write, Copy, Add        kernelLimit
	}
	Host struct {
		Bytes    int64
		ToDevice float64 `toml:"to_device"`
		ToHost   float64 `toml:"to_host"`
		BothWays float64 `toml:"both_ways"`
	}
	AllToAll struct {
		Bytes        int64
		SubExecutors int `toml:"sub_executors"`
		kernelLimit
	} `toml:"all_to_all"`
}

// kernelLimit is a nominal bandwidth and the kernel shape that reaches it.
type kernelLimit struct {
	Nominal   float64
	BlockSize int `toml:"block_size"`
	Unroll    int
}

func readLimits(path string) (l limits, err error) {
	file, err := os.Open(path)
	if err != nil {
		return l, err
	}
	defer file.Close()
	l.path = path
	err = tomlfile.Parse(path, file, &l)
	return l, err
}

func parseLimits(text string) (l limits, err error) {
	err = tomlfile.Parse("healthcheck.toml", strings.NewReader(text), &l)
	return l, err
}

// Validate implements tomlfile.Content.
func (l *limits) Validate() error {
	switch {
	case !(l.Margin > 0 && l.Margin <= 1):
		return errors.New("margin must be above 0 and at most 1")
	case len(l.Machines) == 0:
		return errors.New("there is no [[machine]]")
	}
	for i := range l.Machines {
		if !l.Machines[i].complete() {
			return fmt.Errorf("machine %d must have every count, size and bandwidth above 0", i+1)
		}
	}
	return nil
}

// complete keeps a limit that was left out from passing everything. One GPU needs none for an all-to-all.
func (m *machine) complete() bool {
	values := []float64{
		float64(m.GPUs), float64(m.CUs), float64(m.HBM.BytesPerCU), float64(m.HBM.Iterations), float64(m.Host.Bytes),
		m.HBM.Read.Nominal, m.HBM.Write.Nominal, m.HBM.Copy.Nominal, m.HBM.Add.Nominal, m.Host.ToDevice, m.Host.ToHost, m.Host.BothWays,
	}
	if m.GPUs > 1 {
		values = append(values, float64(m.AllToAll.Bytes), float64(m.AllToAll.SubExecutors), m.AllToAll.Nominal)
	}
	return slices.Min(values) > 0
}

// find returns the machine that a host is.
func (l *limits) find(host *topology.Host) (*machine, error) {
	var known, found []string
	for i, m := range l.Machines {
		unlike := func(gpu topology.GPU) bool {
			return gpu.Arch != m.Arch || gpu.CUs != m.CUs || gpu.MemoryBytes>>30 < m.LeastGiB
		}
		if len(host.GPUs) == m.GPUs && !slices.ContainsFunc(host.GPUs, unlike) {
			return &l.Machines[i], nil
		}
		known = append(known, fmt.Sprintf("%d x %s (%d CUs, %d GiB or more)", m.GPUs, m.Arch, m.CUs, m.LeastGiB))
	}
	kinds := map[string]int{}
	for _, gpu := range host.GPUs {
		kinds[fmt.Sprintf("%s (%d CUs, %d GiB)", gpu.Arch, gpu.CUs, gpu.MemoryBytes>>30)]++
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		found = append(found, fmt.Sprintf("%d x %s", kinds[kind], kind))
	}
	return nil, session.Unfit("nothing was checked: found %s, and healthcheck has limits for %s; HEALTHCHECK_LIMITS names a file of others",
		cmp.Or(strings.Join(found, " and "), "no GPU"), strings.Join(known, " or "))
}
