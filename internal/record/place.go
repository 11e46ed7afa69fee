package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"transferbench/pkg/topology"
)

// Hardware is a kind of part.
type Hardware string

// The kinds of part. A CPU is a NUMA node.
const (
	CPU Hardware = "CPU"
	GPU Hardware = "GPU"
	NIC Hardware = "NIC"
)

// Place is the part behind a memory or an executor or, without Hardware, a whole rank.
type Place struct {
	Rank     int
	Hardware Hardware
	Index    int
}

// String names the part within its host: GPU 3.
func (p Place) String() string { return string(p.Hardware) + " " + strconv.Itoa(p.Index) }

// Places lists the parts that a figure depends on, from source to destination, each once.
func (c *Cell) Places() []Place {
	places := Places(c.Path)
	if sources, _, _ := strings.Cut(c.Path, "->"); c.NICs != nil {
		if at := strings.Count(sources, "R"); at < len(places) {
			places = slices.Replace(places, at, at+1, c.NICs[:]...)
		}
	}
	distinct := places[:0]
	for _, place := range places {
		if !slices.Contains(distinct, place) {
			distinct = append(distinct, place)
		}
	}
	return distinct
}

// Ends returns the two parts whose link a figure measures: the NICs, the executors of a ping-pong,
// or else the first and last part of its path. A figure of the whole run has none.
func (c *Cell) Ends() (from, to Place, ok bool) {
	if c.NICs != nil {
		return c.NICs[0], c.NICs[1], true
	}
	path := c.Path
	if out, back, isPingPong := strings.Cut(path, "+"); isPingPong {
		path = executorOf(out) + executorOf(back)
	}
	places := Places(path)
	if len(places) == 0 {
		return from, to, false
	}
	return places[0], places[len(places)-1], true
}

// Reach is how far a figure's bytes travel.
type Reach string

// The reaches: within one GPU or NUMA node, between the parts of one rank, and between ranks.
const (
	WithinDevice Reach = "device"
	WithinHost   Reach = "host"
	AcrossRanks  Reach = "cluster"
)

// Reach tells how far the cell's bytes travel.
func (c *Cell) Reach() Reach {
	switch places := c.Places(); {
	case len(places) < 2:
		return WithinDevice
	case slices.ContainsFunc(places, func(p Place) bool { return p.Rank != places[0].Rank }):
		return AcrossRanks
	}
	return WithinHost
}

// Shape is the cell's path without ranks, and with a star for each index: G*->D*->C*.
func (c *Cell) Shape() string {
	path, shape := c.Path, make([]byte, 0, 16)
	for i := 0; i < len(path); i++ {
		switch {
		case strings.HasPrefix(path[i:], "->"):
			shape = append(shape, "->"...)
		case path[i] == '+', path[i] == 'N' && (i == 0 || path[i-1] == '>' || path[i-1] == '+'):
			shape = append(shape, path[i])
		case path[i] == 'R':
			if letter := endOfNumber(path, i+1); letter > i+1 && letter < len(path) {
				shape, i = append(shape, path[letter], '*'), letter
			}
		}
	}
	return string(shape)
}

// Host returns the machine of a rank. That of a rank which the run does not list is empty but for a name.
func (r *Run) Host(rank int) *topology.Host {
	if rank < 0 || rank >= len(r.Ranks) {
		return &topology.Host{Name: "rank " + strconv.Itoa(rank)}
	}
	return &r.Ranks[rank].Host
}

// Part names the hardware at a place.
func (r *Run) Part(p Place) Part { return p.On(r.Host(p.Rank)) }

// On names the hardware at the place, given the host of its rank.
func (p Place) On(host *topology.Host) Part {
	part := Part{Rank: p.Rank, Host: host.Name}
	switch {
	case p.Hardware == GPU && p.Index < len(host.GPUs):
		part.Device, part.PCI = p.String(), host.GPUs[p.Index].PCI.Address
	case p.Hardware == NIC && p.Index < len(host.NICs):
		part.Device, part.PCI = p.String()+" "+host.NICs[p.Index].Name, host.NICs[p.Index].PCI.Address
	case p.Hardware != "":
		part.Device = p.String()
	}
	return part
}

// Where names the hosts and devices of a cell: node07 GPU 3 (0000:0c:00.0) -> GPU 5 (0000:9f:00.0).
func (r *Run) Where(c *Cell) string {
	places := c.Places()
	names := make([]string, len(places))
	for i, place := range places {
		part := r.Part(place)
		if i > 0 && place.Rank == places[i-1].Rank {
			part.Host = ""
		}
		names[i] = part.String()
	}
	return strings.Join(names, " -> ")
}

// String names a part for people: node07 GPU 3 (0000:0c:00.0).
func (p Part) String() string {
	if p.PCI == "" {
		return joinWords(p.Host, p.Device)
	}
	return fmt.Sprintf("%s (%s)", joinWords(p.Host, p.Device), p.PCI)
}
