package report

import (
	"cmp"
	"fmt"
	"io"

	"transferbench/pkg/coordinator"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

var memoryTypes = map[transfer.MemoryKind]string{
	transfer.HostPinned:      "CPU_PINNED",
	transfer.HostNearGPU:     "CPU_PINNED_CLOSEST",
	transfer.HostCoherent:    "CPU_COHERENT",
	transfer.HostNonCoherent: "CPU_NONCOHERENT",
	transfer.HostUncached:    "CPU_UNCACHED",
	transfer.HostUnpinned:    "CPU_UNPINNED",
	transfer.GPUDefault:      "GPU",
	transfer.GPUFineGrained:  "GPU_FINE",
	transfer.GPUUncached:     "GPU_UNCACHED",
	transfer.GPUManaged:      "GPU_MANAGED",
}

func byTransfer(buffers []coordinator.Buffer) map[int][]coordinator.Buffer {
	groups := map[int][]coordinator.Buffer{}
	for _, b := range buffers {
		groups[b.Transfer] = append(groups[b.Transfer], b)
	}
	return groups
}

// Buffers lists where a rank's buffers are, for someone about to attach a profiler.
func Buffers(w io.Writer, transfers []transfer.Transfer, buffers []coordinator.Buffer, cluster topology.Cluster) {
	fmt.Fprintln(w, "Memory prepared:")
	owned := byTransfer(buffers)
	for i := range transfers {
		t := &transfers[i]
		if len(owned[i]) == 0 {
			continue
		}
		device, _, _ := t.Devices(cluster) // a transfer with buffers has passed its checks
		fmt.Fprintf(w, "Transfer %03d: EXE=%s %s  %d bytes\n", i, t.Executor.Format(true), whereabouts(device, cluster), t.Bytes)
		for _, b := range owned[i] {
			role, memories := "SRC", t.Sources
			if b.Destination {
				role, memories = "DST", t.Destinations
			}
			m := memories[b.Position]
			fmt.Fprintf(w, "  %s[%d]: %#x  type=%-18s idx=%d NUMA=%d Rank=%d", role, b.Position, b.Address, memoryTypes[m.Kind], m.Index, m.Node(cluster), m.Rank)
			if m.Kind.OnGPU() {
				fmt.Fprintf(w, " BDF=%s", cluster[m.Rank].GPUs[m.Index].PCI.Address)
			}
			fmt.Fprintln(w)
		}
	}
}

func whereabouts(d transfer.Device, cluster topology.Cluster) string {
	switch host := &cluster[d.Rank]; {
	case d.Kind.OnGPU():
		return fmt.Sprintf("NUMA=%d BDF=%s", host.GPUs[d.Index].Node, host.GPUs[d.Index].PCI.Address)
	case d.Kind.IsNIC():
		return fmt.Sprintf("NUMA=%d BDF=%s", host.NICs[d.Index].Node, host.NICs[d.Index].PCI.Address)
	}
	return fmt.Sprintf("NUMA=%d", d.Index)
}

// Validations lists what the check of each destination found.
func Validations(w io.Writer, transfers []transfer.Transfer, buffers []coordinator.Buffer) {
	fmt.Fprintln(w, "Validation results:")
	owned := byTransfer(buffers)
	passed, failed := 0, 0
	for i := range transfers {
		verdicts := map[int]string{}
		for _, b := range owned[i] {
			switch {
			case !b.Destination:
			case b.Wrong != nil:
				verdicts[b.Position] = fmt.Sprintf("FAIL(%v)", b.Wrong)
				failed++
			default:
				verdicts[b.Position] = "PASS"
				passed++
			}
		}
		fmt.Fprintf(w, "  Transfer %03d:", i)
		for position := range transfers[i].Destinations {
			fmt.Fprintf(w, "  DST[%d]=%s", position, cmp.Or(verdicts[position], "SKIP(remote)"))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "  Summary: %d PASS  %d FAIL\n", passed, failed)
}
