package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"transferbench/internal/record"
	"transferbench/pkg/topology"
)

// trait is something that all hosts of a cluster should have alike.
type trait struct {
	name, advice string
	// command shows the trait of one host.
	command string
}

// sighting is a trait of one part. One without text is left out.
type sighting struct {
	part Part
	text string
	// amount is set where more is better. Having more than the others is no fault.
	amount float64
	// detail is added to a finding.
	detail string
}

const softwareAdvice = "the host's image and packages, and whether it has been rebooted since the last upgrade"

// compareHosts reports what a host has, or lacks, that the others do not. It measures nothing.
func (d *diagnosis) compareHosts() {
	compare := func(t trait, see func(*topology.Host) sighting) {
		sightings := make([]sighting, len(d.cluster))
		for rank := range d.cluster {
			sightings[rank] = see(&d.cluster[rank])
			sightings[rank].part = hostOf(rank)
		}
		d.compare(t, sightings)
	}
	compare(trait{"GPUs", "dmesg and lspci for a GPU that has fallen off the bus, and the variables that hide GPUs", "transferbench"}, d.seeGPUs())
	compare(trait{"GPU driver", softwareAdvice, "transferbench doctor"}, func(h *topology.Host) sighting {
		return sighting{text: h.Runtime.DriverVersion}
	})
	compare(trait{"GPU runtime", softwareAdvice, "transferbench doctor"}, func(h *topology.Host) sighting {
		return sighting{text: h.Runtime.Version}
	})
	compare(trait{"kernel", softwareAdvice, "uname -r"}, func(h *topology.Host) sighting { return sighting{text: h.Kernel} })
	compare(trait{"NUMA nodes", "the BIOS setting for nodes per socket or sub-NUMA clustering", "lscpu"}, func(h *topology.Host) sighting {
		return sighting{text: strconv.Itoa(len(h.Nodes))}
	})
	compare(trait{"memory", "for a DIMM that has been mapped out (dmidecode -t memory, the BMC's log)", "free -g"}, d.seeMemory())
	compare(trait{"pod", "the fabric manager and the GPUs' fabric state", "transferbench"}, seePod)
	for _, rail := range d.rails() {
		advice := "the NIC's cable and switch port, dmesg for its driver, and lspci if it is missing"
		d.compare(trait{"rail " + rail.name, advice, "transferbench"}, collect(rail.nics, d.seeNIC))
	}
}

func (d *diagnosis) seeGPUs() func(*topology.Host) sighting {
	fullest := slices.MaxFunc(d.cluster, func(a, b topology.Host) int { return len(a.GPUs) - len(b.GPUs) })
	expected := collect(fullest.GPUs, gpuAddress)
	return func(h *topology.Host) sighting {
		models := collect(groupBy(h.GPUs, func(gpu topology.GPU) string { return gpu.Name }), func(alike []topology.GPU) string {
			return fmt.Sprintf("%d x %s", len(alike), alike[0].Name)
		})
		seen := sighting{text: cmp.Or(strings.Join(models, " and "), "none"), amount: float64(len(h.GPUs))}
		own := collect(h.GPUs, gpuAddress)
		missing := filter(expected, func(address string) bool { return !slices.Contains(own, address) })
		if len(own) > 0 && len(missing) > 0 && len(own)+len(missing) == len(expected) {
			seen.detail = "; none at " + strings.Join(missing, ", ")
		}
		return seen
	}
}

// seeMemory overlooks the little by which firmware and kernels differ, which is less than any DIMM.
func (d *diagnosis) seeMemory() func(*topology.Host) sighting {
	const slack, gibibyte = 0.02, 1 << 30
	total := func(h topology.Host) (bytes float64) {
		for _, node := range h.Nodes {
			bytes += float64(node.MemoryBytes)
		}
		return bytes
	}
	usual := median(collect(d.cluster, total))
	return func(h *topology.Host) sighting {
		bytes := total(*h)
		if math.Abs(bytes-usual) < slack*usual {
			bytes = usual
		}
		return sighting{text: formatNumber(bytes/gibibyte) + " GiB", amount: bytes}
	}
}

func seePod(h *topology.Host) sighting {
	switch {
	case len(h.GPUs) == 0:
		return sighting{}
	case h.Pod == topology.Unknown:
		return sighting{text: "none"}
	}
	return sighting{text: "one", amount: 1}
}

func (d *diagnosis) seeNIC(p Part) sighting {
	switch {
	case p.Kind != NIC:
		return sighting{part: p, text: "no NIC", amount: -1}
	case !d.nic(p).Active:
		return sighting{part: p, text: "down"}
	}
	return sighting{part: p, text: "up (" + d.nicClass(p).model + ")", amount: 1 + d.nic(p).RateGbps}
}

// compare takes what most parts have for the norm or, between equally many, what is more.
func (d *diagnosis) compare(t trait, sightings []sighting) {
	camps := groupBy(filter(sightings, func(s sighting) bool { return s.text != "" }), func(s sighting) string { return s.text })
	if len(camps) < 2 {
		return
	}
	precedence := func(a, b []sighting) int { return cmp.Or(len(b)-len(a), cmp.Compare(b[0].amount, a[0].amount)) }
	slices.SortStableFunc(camps, precedence)
	norm := camps[0]
	if precedence(norm, camps[1]) == 0 {
		message := fmt.Sprintf("hosts differ: %s: %s on %d, %s on %d; cannot tell which is at fault",
			t.name, norm[0].text, len(norm), camps[1][0].text, len(camps[1]))
		d.report(record.Finding{Check: t.name, Message: message, Advice: t.advice, Reproduce: t.command + "  # on each host"})
		return
	}
	for _, camp := range camps[1:] {
		if camp[0].amount > norm[0].amount {
			d.note("%s: %s on %d of %d, such as %s, but %s on most", t.name, camp[0].text, len(camp), len(sightings), d.name(camp[0].part), norm[0].text)
			continue
		}
		for _, odd := range camp {
			d.report(record.Finding{
				Check:   t.name,
				Message: fmt.Sprintf("%s: %s: %s, expected %s as on %d of %d%s", d.name(odd.part), t.name, odd.text, norm[0].text, len(norm), len(sightings), odd.detail),
				Advice:  t.advice, Reproduce: t.command + "  # on " + d.cluster[odd.part.Rank].Name,
			}, odd.part)
		}
	}
}
