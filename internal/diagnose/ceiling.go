package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"transferbench/internal/record"
	"transferbench/pkg/topology"
)

const (
	// Healthy hardware reaches 60 to 95% of its ceiling. Less than ceilingShare is a finding.
	ceilingShare = 0.5
	// A transfer that would take less than shortestNs at the ceiling mostly measures its own start.
	shortestNs = 50e3
	// overshoot is by how much a figure may pass a ceiling before the ceiling is taken to be untrue.
	overshoot = 1.05

	ceilingAdvice = "what slows all of them alike: link speeds, IOMMU and ACS settings, power profile, firmware, and for NICs the MTU and flow control"
	pcieAdvice    = "the device's seating, riser and slot (lspci -vv shows what each side of the link can do), and the slot's BIOS settings"
)

// compareWithCeiling catches what no comparison between parts can: that all of them are slow.
func (s *search) compareWithCeiling(ctx context.Context) error {
	s.keepBusRates()
	if s.expected > s.ceiling*overshoot { // the data went through a cache, or another link than the one reported
		s.ceiling = 0
	}
	if s.ceiling > 0 && !s.longEnough() {
		s.leaveOut("%s against its ceiling: SIZE is too small to reach it", s.kind)
	}
	if !s.heldToCeiling() || s.expected == 0 || s.expected >= ceilingShare*s.ceiling {
		return nil
	}
	best := slices.MaxFunc(s.trials, func(a, b *trial) int { return cmp.Compare(a.GBps, b.GBps) })
	t := &trial{from: best.from, to: best.to, harder: true}
	if err := s.measureAndLearn(ctx, []*trial{t}); err != nil {
		return err
	}
	s.keepBusRates()
	if t.GBps >= ceilingShare*s.ceiling {
		s.note("%s: %s as measured, but %s alone and with more sub-executors or queue pairs", s.kind, formatRate(s.expected), formatRate(t.GBps))
		return nil
	}
	s.blameAll(max(s.expected, t.GBps), best)
	return nil
}

func (s *search) longEnough() bool {
	first := s.groups[0].stations[0].part
	return float64(s.bytes(Probe{Kind: s.kind, From: first}, s.Bytes)) >= s.ceiling*shortestNs
}

// heldToCeiling is false for TCP, which the CPUs limit long before a fast NIC does.
func (s *search) heldToCeiling() bool {
	overTCP := s.kind == NICLink && s.cluster[s.groups[0].stations[0].part.Rank].NICTransport == topology.TCP
	return s.ceiling > 0 && s.longEnough() && !overTCP
}

func (s *search) blameAll(measured float64, t *trial) {
	text := fmt.Sprintf("%s, expected at least %s of a ceiling of %s", formatRate(measured), formatRate(ceilingShare*s.ceiling), formatRate(s.ceiling))
	sign := sign{text, measured, ceilingShare * s.ceiling, record.GBps, t}
	g, part := s.groups[0], t.from.part
	switch {
	case len(s.groups) > 1 || !g.withinHost:
		s.report(s.accuse(fmt.Sprintf("fabric, every %s (%s)", part.Kind, s.model), string(s.kind), ceilingAdvice, sign))
	case len(g.stations) > 1:
		subject := fmt.Sprintf("%s, all %d %ss", s.name(hostOf(part.Rank)), len(g.stations), part.Kind)
		s.report(s.accuse(subject, string(s.kind), ceilingAdvice, sign), hostOf(part.Rank))
	default:
		s.report(s.accuse(s.name(part), string(s.kind), partAdvice[s.kind], sign), part)
	}
}

func (s *search) keepBusRates() {
	if !s.kind.crossesPCIe() || !s.longEnough() {
		return
	}
	for _, e := range s.ends() {
		s.busRates[e.part] = max(s.busRates[e.part], e.best)
	}
}

// linkGBps is what a PCIe link carries in one direction, after line coding.
func linkGBps(speed float64, width int) float64 {
	coding := 128.0 / 130
	switch {
	case speed <= 5:
		coding = 8.0 / 10
	case speed >= 64:
		coding = 242.0 / 256
	}
	return speed * float64(width) * coding / 8
}

func trainedGBps(link topology.PCI) float64 { return linkGBps(link.Speed, link.Width) }

// capableGBps is 0 for the widths that virtual devices make up.
func capableGBps(link topology.PCI) float64 {
	const widest = 32
	if link.MaxWidth > widest {
		return 0
	}
	return linkGBps(link.MaxSpeed, link.MaxWidth)
}

// inspectPCIe reports the links that have trained below what their devices can do.
func (d *diagnosis) inspectPCIe() {
	type fault struct {
		kind PartKind
		link topology.PCI
	}
	degraded := filter(slices.Concat(d.parts(GPU), d.parts(NIC)), d.degraded)
	for _, alike := range groupBy(degraded, func(p Part) fault {
		link := d.pci(p)
		link.Address = ""
		return fault{p.Kind, link}
	}) {
		if hosts := len(groupBy(alike, rankOf)); hosts > 1 && hosts >= len(d.machines) {
			d.report(d.pcieFinding(fmt.Sprintf("fabric, %d %ss on all %d hosts", len(alike), alike[0].Kind, hosts), alike[0]))
			continue
		}
		for _, p := range alike {
			d.report(d.pcieFinding(d.name(p), p), p)
		}
	}
}

// degraded believes what a link reports only if no figure contradicts it:
// an idle GPU lowers its link to save power, and a virtual machine may report anything.
func (d *diagnosis) degraded(p Part) bool {
	trained := trainedGBps(d.pci(p))
	rate, measured := d.busRates[p]
	return trained > 0 && trained < capableGBps(d.pci(p)) && rate <= trained*overshoot && (measured || p.Kind == NIC && d.nic(p).Active)
}

func (d *diagnosis) pcieFinding(subject string, p Part) record.Finding {
	link := d.pci(p)
	return record.Finding{
		Check:    "PCIe link",
		Message:  fmt.Sprintf("%s: PCIe link: %g GT/s x%d, expected %g GT/s x%d", subject, link.Speed, link.Width, link.MaxSpeed, link.MaxWidth),
		Measured: trainedGBps(link), Expected: capableGBps(link), Unit: record.GBps,
		Advice: pcieAdvice, Reproduce: fmt.Sprintf("sudo lspci -vv -s %s | grep -E 'Lnk(Cap|Sta):'  # on %s", link.Address, d.cluster[p.Rank].Name),
	}
}
