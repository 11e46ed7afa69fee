package coordinator

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"transferbench/internal/executor"
	"transferbench/pkg/transfer"
)

// listFlags lists the buffers of a ping-pong. Position 0 is the ping's and 1 the pong's. Both ends use each destination.
func (a *attempt) listFlags(index int) {
	routes := a.Transfers[index].Routes()
	bytes := (a.Options.PingPong.FlagBytes + 3) / 4 * 4
	for position, r := range routes {
		writer, reader := r.Executor.Device, routes[1-position].Executor.Device
		for _, place := range r.Sources {
			a.listBuffer(Buffer{Transfer: index, Position: position}, place, bytes, writer)
		}
		a.listBuffer(Buffer{Transfer: index, Position: position, Destination: true}, r.Destinations[0], bytes, writer, reader)
	}
}

// pingPongSetups describes this rank's ends: one executor for all on CPUs and GPUs, and one for each NIC and role.
func (a *attempt) pingPongSetups() []*executor.Setup {
	addresses := map[Buffer]uintptr{}
	for _, b := range a.buffers {
		if b.flag {
			addresses[Buffer{Transfer: b.Transfer, Position: b.Position, Destination: b.Destination}] = b.Address
		}
	}
	var setups []*executor.Setup
	setupOf := func(device transfer.Device, passive bool) *executor.Setup {
		at := slices.IndexFunc(setups, func(s *executor.Setup) bool { return s.Device == device && s.Passive == passive })
		if at < 0 {
			at, setups = len(setups), append(setups, a.newSetup(device, passive))
			setups[at].PingPong = true
		}
		return setups[at]
	}
	for _, index := range a.plan.PingPongs {
		t := &a.Transfers[index]
		active, far, _ := t.Devices(a.cluster) // the plan has checked both routes
		for position, r := range t.Routes() {
			device, _, _ := r.Devices(a.cluster)
			if device.Rank != a.group.Rank() {
				continue
			}
			end := &executor.End{
				Device: device, Answers: position == 1,
				Source: addresses[Buffer{Transfer: index, Position: position}],
				Outbox: addresses[Buffer{Transfer: index, Position: position, Destination: true}],
				Inbox:  addresses[Buffer{Transfer: index, Position: 1 - position, Destination: true}],
			}
			owner, passive := transfer.Device{Kind: transfer.CPU, Rank: device.Rank}, false
			if device.Kind.IsNIC() {
				owner, passive = device, end.Answers
			}
			setup := setupOf(owner, passive)
			setup.Jobs = append(setup.Jobs, executor.Job{Index: index, Transfer: *t, Active: active, Far: far, End: end})
		}
	}
	return setups
}

// lapDigits is the precision, in bits, of the median and the 99th percentile: about 0.1%.
const lapDigits = 11

// lapCounts is the times of any number of laps, in bounded memory.
type lapCounts struct {
	counts map[time.Duration]int64
	total  int64
	worst  time.Duration
}

func (c *lapCounts) add(laps []time.Duration) {
	if c.counts == nil {
		c.counts = map[time.Duration]int64{}
	}
	for _, lap := range laps {
		dropped := max(bits.Len64(uint64(lap))-lapDigits, 0)
		c.counts[lap>>dropped<<dropped]++
		c.worst = max(c.worst, lap)
	}
	c.total += int64(len(laps))
}

// percentile is the least time that at least that many laps in a hundred did not exceed.
func (c *lapCounts) percentile(percent int64) time.Duration {
	var seen int64
	for _, lap := range slices.Sorted(maps.Keys(c.counts)) {
		if seen += c.counts[lap]; 100*seen >= percent*c.total {
			return lap
		}
	}
	return c.worst
}

// roundTrips is the figures of one ping-pong, as they travel from the rank that timed it.
type roundTrips struct {
	Transfer int
	Lap      transfer.Timing
	Latency  transfer.Latency
}

func (a *attempt) roundTrips(e *localExecutor) []roundTrips {
	var all []roundTrips
	for j := range e.setup.Jobs {
		if job, laps := &e.setup.Jobs[j], &e.laps[j]; !job.End.Answers {
			all = append(all, roundTrips{
				Transfer: job.Index,
				Lap:      transfer.Timing{MeanNs: e.jobs[j].sum / float64(a.clock.iterations), SamplesNs: slices.Clone(e.jobs[j].samples)},
				Latency:  transfer.Latency{MedianNs: float64(laps.percentile(50)), P99Ns: float64(laps.percentile(99)), WorstNs: float64(laps.worst)},
			})
		}
	}
	return all
}

// coarseClock is the doubt about laps that begin and end within one tick, as on GPUs whose clock moves once a microsecond.
const coarseClock = "the clock is too coarse to time single laps: trust the mean, not the median or the percentile"

func addRoundTrips(result *transfer.Result, reports []report) {
	for rank := range reports {
		for _, trips := range reports[rank].RoundTrips {
			t := &result.Transfers[trips.Transfer]
			t.Timing, t.Latency = trips.Lap, &trips.Latency
			// A lap ends only when the right flag has arrived, whatever ALWAYS_VALIDATE says.
			t.Validation = transfer.CheckedOnHost
			if t.Device.Kind.OnGPU() {
				t.Validation = transfer.CheckedOnDevice
			}
			if trips.Latency.MedianNs == 0 {
				reports[rank].Doubts = append(slices.Clip(reports[rank].Doubts), doubt{trips.Transfer, coarseClock})
			}
		}
	}
}
