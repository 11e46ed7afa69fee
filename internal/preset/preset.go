// Package preset holds the built-in benchmarks: each builds tests from the topology and summarises their results.
//
// A preset is a file and a row in All. It declares its variables on a Setup and returns a Program, which measures
// and prints through a Bench in straight-line code. The rest is written once, around the program: it is rehearsed
// with made-up results, which gives refusals before any output, the total for progress, and the dry run; and a
// program written for one host is run for every host at once.
package preset

import (
	"context"
	"errors"
	"slices"
	"time"

	"transferbench/internal/session"
	"transferbench/pkg/collective"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
)

// Preset is a built-in benchmark.
type Preset struct {
	Name, Summary string

	// heading tops the block of the preset's variables. Without one, no settings are shown.
	heading string
	// perHost marks a program that knows one host. With several ranks, each gets a run of it.
	perHost bool
	// A preset has a program or, if it runs kernels of its own instead of transfers, a probe.
	program func(*Setup) Program
	probe   func(*Setup) Probe
}

// Program builds a preset's tests and prints its tables. It runs more than once, and on every rank:
// it must not change what it was declared with, and must take all its decisions from the Bench.
type Program func(*Bench) error

// Probe drives the session by itself.
type Probe func(context.Context, *session.Session) error

// All lists the presets by name.
func All() []Preset {
	return []Preset{
		{Name: "a2a", Summary: "Copies between all pairs of GPUs at once",
			heading: "AllToAll Related", program: declareA2A},
		{Name: "a2a_latency", Summary: "Times round trips between all pairs of GPUs at once",
			heading: "Latency Related", program: declareA2ALatency, perHost: true},
		{Name: "a2a_n", Summary: "Copies between all pairs of GPUs at once, through their nearest NICs",
			heading: "AllToAll Network Related", program: declareA2AN, perHost: true},
		{Name: "a2asweep", Summary: "Finds the block size, unroll and CU count that suit a2a",
			heading: "AllToAll Related", program: declareA2ASweep, perHost: true},
		{Name: "bmasweep", Summary: "Compares DMA with batched DMA for copies to many GPUs",
			heading: "BMA Sweep Related", program: declareBMASweep, perHost: true},
		{Name: "empty", Summary: "Times the launch of kernels that do nothing",
			heading: "EmptyKernel Related", probe: declareEmpty},
		{Name: "gfxsweep", Summary: "Finds the best kernel options for a GFX transfer",
			heading: "GFX Sweep Related", program: declareGFXSweep},
		{Name: "hbm", Summary: "Finds how fast each GPU reads its own memory",
			heading: "HBM Bandwidth Related", probe: declareHBM},
		{Name: "healthcheck", Summary: "Holds memory, host links and GPU links to fixed limits",
			program: declareHealthcheck, perHost: true},
		{Name: "nica2a", Summary: "Copies between all NICs at once, in planes and groups",
			heading: "NIC A2A Related", program: declareNICA2A},
		{Name: "nicp2p", Summary: "Copies from every NIC to every other",
			heading: "P2P Network Related", program: declareNICP2P},
		{Name: "nicrings", Summary: "Copies round one ring of ranks for each NIC",
			heading: "NIC-Rings Related", program: declareNICRings},
		{Name: "one2all", Summary: "Copies from one GPU to every subset of the others",
			heading: "One-To-All Related", program: declareOne2All, perHost: true},
		{Name: "one2all_latency", Summary: "Times round trips from each GPU to all others at once",
			heading: "Latency Related", program: declareOne2AllLatency, perHost: true},
		{Name: "p2p", Summary: "Copies between each pair of NUMA nodes and GPUs, one pair at a time",
			heading: "P2P Related", program: declareP2P, perHost: true},
		{Name: "p2p_latency", Summary: "Times round trips between each pair of NUMA nodes and GPUs, one pair at a time",
			heading: "Latency Related", program: declareP2PLatency, perHost: true},
		{Name: "poda2a", Summary: "Copies between all GPUs of a pod at once, in groups",
			heading: "AllToAll Related", program: declarePodA2A},
		{Name: "podp2p", Summary: "Copies between each pair of GPUs of a pod",
			heading: "P2P Related", program: declarePodP2P},
		{Name: "ring_latency", Summary: "Times round trips between the neighbours of rings of GPUs at once",
			heading: "Latency Related", program: declareRingLatency},
		{Name: "rings", Summary: "Copies round rings of GPUs, on a host or across a pod",
			heading: "Rings Related", program: declareRings},
		{Name: "rsweep", Summary: "Stresses a host with random sets of transfers",
			heading: "Sweep Related", program: declareRSweep, perHost: true},
		{Name: "scaling", Summary: "Copies from one GPU to each device with more and more CUs",
			heading: "Scaling Related", program: declareScaling, perHost: true},
		{Name: "schmoo", Summary: "Reads, writes and copies locally and remotely with more and more CUs",
			heading: "Schmoo Related", program: declareSchmoo, perHost: true},
		{Name: "smoketest", Summary: "Checks that DMA and GFX copies deliver the right data",
			heading: "smoketest-preset Related", program: declareSmoketest},
		{Name: "sweep", Summary: "Stresses a host with every set of transfers, in order",
			heading: "Sweep Related", program: declareSweep, perHost: true},
		{Name: "tdmsweep", Summary: "Finds the best options for a TDM transfer",
			heading: "TDM Sweep Related", program: declareTDMSweep},
		{Name: "wallclock", Summary: "Compares the clocks of the compute dies of each GPU",
			heading: "WallClock Related", probe: declareWallclock},
	}
}

// Lookup finds a preset by its exact name.
func Lookup(name string) (Preset, bool) {
	presets := All()
	if i := slices.IndexFunc(presets, func(p Preset) bool { return p.Name == name }); i >= 0 {
		return presets[i], true
	}
	return Preset{}, false
}

// Job is the preset's work for a session.
func (p Preset) Job() session.Job {
	return session.Job{Name: p.Name, Variables: p.variables(make(topology.Cluster, 1)), Run: p.Run}
}

// variables declares the preset's own, with the defaults that they have on a cluster.
func (p Preset) variables(cluster topology.Cluster) []settings.Var {
	unset := func(string) (string, bool) { return "", false }
	s := &Setup{Session: &session.Session{Config: session.Config{Env: unset}, General: session.NewGeneral(), Cluster: cluster}}
	if p.probe != nil {
		p.probe(s)
	} else {
		p.program(s)
	}
	return s.vars
}

// Run reads the preset's variables, shows them, and measures. All ranks call it.
func (p Preset) Run(ctx context.Context, s *session.Session) error {
	if p.probe != nil {
		return p.runProbe(ctx, s)
	}
	job, err := p.prepare(ctx, s)
	if err != nil {
		return err
	}
	if p.heading != "" {
		s.EchoCommon()
	}
	if err := s.Echo(ctx, p.heading, job.setup.vars...); err != nil {
		return err
	}
	return job.perform(ctx)
}

// DryRun lists the tests that Run would run, with the time and memory that they would take.
func (p Preset) DryRun(ctx context.Context, s *session.Session) error {
	if p.probe != nil {
		return session.Unfit("%s runs kernels of its own instead of transfers, so there are no tests to list", p.Name)
	}
	job, err := p.prepare(ctx, s)
	if err != nil {
		return err
	}
	return job.list()
}

func (p Preset) runProbe(ctx context.Context, s *session.Session) error {
	setup := &Setup{Session: s}
	probe := p.probe(setup)
	if err := setup.read(ctx); err != nil {
		return err
	}
	if err := s.Echo(ctx, p.heading, setup.vars...); err != nil {
		return err
	}
	return probe(ctx, s)
}

func (p Preset) prepare(ctx context.Context, s *session.Session) (j *job, err error) {
	if s.Bytes == 0 {
		return nil, errors.New("a preset needs a size above 0; only a file or cmdline sweeps over sizes")
	}
	setup := &Setup{Session: s}
	if setup.started, err = sharedClock(ctx, s.Group); err != nil {
		return nil, err
	}
	return &job{setup: setup, program: p.program(setup), perHost: p.perHost}, setup.read(ctx)
}

// sharedClock gives all ranks the time on rank 0, so that what depends on time is decided alike.
func sharedClock(ctx context.Context, group *collective.Group) (time.Time, error) {
	ns, err := collective.Broadcast(ctx, group, collective.StageCheck, func(context.Context) (int64, error) {
		return time.Now().UnixNano(), nil
	})
	return time.Unix(0, ns), err
}
