package preset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// memoryKinds is the kinds that a memory variable numbers.
type memoryKinds []transfer.MemoryKind

func gpuKinds() memoryKinds {
	return memoryKinds{transfer.GPUDefault, transfer.GPUFineGrained, transfer.GPUUncached, transfer.GPUManaged}
}

func cpuKinds() memoryKinds {
	return memoryKinds{transfer.HostPinned, transfer.HostCoherent, transfer.HostNonCoherent, transfer.HostUncached, transfer.HostUnpinned}
}

// legend numbers the kinds: 0=default, 1=fine-grained, ...
func (kinds memoryKinds) legend() string {
	entries := make([]string, len(kinds))
	for i, kind := range kinds {
		adjective, _, _ := strings.Cut(kind.Name(), " ")
		entries[i] = fmt.Sprintf("%d=%s", i, adjective)
	}
	return strings.Join(entries, ", ")
}

func (kinds memoryKinds) variable(name string, into *transfer.MemoryKind, help string) settings.Var {
	valid := settings.Between(0, len(kinds)-1)
	return settings.Custom(name, into, settings.Syntax[transfer.MemoryKind]{
		Valid: kinds.legend(),
		Parse: func(text string) (transfer.MemoryKind, error) {
			if n, err := settings.ParseInt(text); err == nil && valid.Check(n) == nil {
				return kinds[n], nil
			}
			return 0, errors.New("must be one of " + kinds.legend())
		},
		Format: func(kind transfer.MemoryKind) string { return strconv.Itoa(slices.Index(kinds, kind)) },
	}, help).EchoFunc(func() string { return fmt.Sprintf("Using %s memory (%s)", into.Name(), kinds.legend()) })
}

// offered is a kind of memory if a host's GPU runtime has it, and else the plain kind in the same place.
func offered(host *topology.Host, kind transfer.MemoryKind) transfer.MemoryKind {
	switch {
	case strings.ContainsRune(firstGPU(host).Can.MemoryKinds, rune(kind)):
		return kind
	case kind.OnGPU():
		return transfer.GPUDefault
	}
	return transfer.HostPinned
}

func (s *Setup) cpuMemory(into *transfer.MemoryKind) {
	*into = transfer.HostPinned
	s.add(cpuKinds().variable("CPU_MEM_TYPE", into, "The kind of host memory."))
}

// gpuMemory declares a kind of GPU memory. On GPUs that lack the preferred kind, the default is the plain one.
func (s *Setup) gpuMemory(name string, into *transfer.MemoryKind, preferred transfer.MemoryKind) {
	*into = preferred
	var fine bool
	s.add(gpuKinds().variable(name, into, "The kind of GPU memory."),
		settings.Flag("USE_FINE_GRAIN", &fine, "The older way to choose, without `"+name+"`: 0 is default memory, 1 fine-grained or uncached.").
			NoEcho().Default("unset"))
	s.derive(func() {
		switch {
		case s.Given(name):
			return
		case s.Given("USE_FINE_GRAIN") && !fine:
			*into = transfer.GPUDefault
		case fine && preferred == transfer.GPUDefault:
			*into = transfer.GPUFineGrained
		}
		*into = offered(s.host(), *into)
	})
}
