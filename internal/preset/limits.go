package preset

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"transferbench/internal/session"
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
	GPUs int
	Arch string
	CUs  int `toml:"compute_units"`
	HBM  struct {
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

func loadLimits(path string) (limits, error) {
	const longestFile = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return limits{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, longestFile+1))
	if err != nil {
		return limits{}, err
	}
	if len(text) > longestFile {
		return limits{}, errors.New("longer than 1 MiB")
	}
	l, err := parseLimits(string(text))
	l.path = path
	return l, err
}

func parseLimits(text string) (limits, error) {
	var l limits
	meta, err := toml.Decode(text, &l)
	switch {
	case err != nil:
		return l, err
	case len(meta.Undecoded()) > 0:
		return l, fmt.Errorf("there is no key %s", meta.Undecoded()[0])
	case !(l.Margin > 0 && l.Margin <= 1):
		return l, errors.New("margin must be above 0 and at most 1")
	case len(l.Machines) == 0:
		return l, errors.New("there is no [[machine]]")
	}
	for i := range l.Machines {
		if !l.Machines[i].complete() {
			return l, fmt.Errorf("machine %d must have every count, size and bandwidth above 0", i+1)
		}
	}
	return l, nil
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
	var kinds []string
	for _, gpu := range host.GPUs {
		kinds = append(kinds, describeGPU(gpu.Arch, gpu.CUs))
	}
	kinds = slices.Compact(slices.Sorted(slices.Values(kinds)))
	var known []string
	for i, m := range l.Machines {
		kind := describeGPU(m.Arch, m.CUs)
		if len(host.GPUs) == m.GPUs && slices.Equal(kinds, []string{kind}) {
			return &l.Machines[i], nil
		}
		known = append(known, fmt.Sprintf("%d x %s", m.GPUs, kind))
	}
	found := "no GPU"
	if len(kinds) > 0 {
		found = fmt.Sprintf("%d x %s", len(host.GPUs), strings.Join(kinds, " or "))
	}
	return nil, session.Unfit("nothing was checked: healthcheck has limits for %s, and found %s; HEALTHCHECK_LIMITS names a file of others",
		strings.Join(known, " and "), found)
}

func describeGPU(arch string, cus int) string { return fmt.Sprintf("%s (%d CUs)", arch, cus) }
