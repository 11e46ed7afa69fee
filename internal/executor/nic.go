package executor

import (
	"context"
	"errors"
	"fmt"

	"transferbench/internal/host"
	"transferbench/pkg/nic"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// nicExecutor is one NIC's end of its jobs. Flow i of the endpoint is job i.
type nicExecutor struct {
	nicSide
	nic.Endpoint
}

// newNIC prepares the active or the passive end of NIC transfers. The executor is a Connector.
func newNIC(ctx context.Context, setup *Setup) (Executor, error) {
	e := &nicExecutor{nicSide: nicSide{setup}}
	flows := make([]nic.Flow, len(e.Jobs))
	for i := range e.Jobs {
		flows[i] = e.flow(&e.Jobs[i])
	}
	var err error
	if e.Endpoint, err = nic.Open(ctx, e.settings(), flows); err != nil {
		return nil, e.blameFlows(ctx, err)
	}
	e.warnOfLoopback()
	return e, nil
}

func (e *nicExecutor) flow(job *Job) nic.Flow {
	flow := nic.Flow{
		Lanes:    transfer.Split(job.Bytes, job.SubExecutors, e.Options.Data.BlockBytes),
		Source:   e.besideSource(job),
		SameHost: e.sameHost(job),
	}
	memory, address := job.Destinations[0], job.To[0]
	if flow.Source {
		memory, address = job.Sources[0], job.From[0]
	}
	flow.Address = address
	if memory.Kind.OnGPU() {
		flow.DMABuf = func() (int, int64, error) { return e.GPUs.Device(memory.Index).DMABuf(address, job.Bytes) }
	}
	return flow
}

// blameFlows turns an error of the endpoint into one for each job that it concerns.
func (e *nicExecutor) blameFlows(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	failures, someOnly := errors.AsType[nic.FlowErrors](err)
	var errs []error
	for i := range e.Jobs {
		if someOnly {
			err = failures[i]
		}
		errs = append(errs, e.blame(ctx, &e.Jobs[i], err))
	}
	return errors.Join(errs...)
}

func (e *nicExecutor) Offers() []Offer { return e.offers(e.Address) }

func (e *nicExecutor) Connect(ctx context.Context, peer func(transferIndex int) []byte) error {
	peers := make([][]byte, len(e.Jobs))
	for i := range peers {
		peers[i] = peer(e.Jobs[i].Index)
	}
	return e.blameFlows(ctx, e.Endpoint.Connect(ctx, peers))
}

func (e *nicExecutor) Tasks() []host.Task {
	var tasks []host.Task
	for _, worker := range e.Workers() {
		tasks = append(tasks, e.task(func(ctx context.Context) error { return e.blameFlows(ctx, worker(ctx)) }))
	}
	return tasks
}

func (e *nicExecutor) Collect(sample *Sample) error {
	if !e.Passive {
		sample.Executor = e.Times(sample.Jobs)
	}
	return nil
}

// nicSide is what the executors of NIC transfers and of NIC ping-pongs have in common.
type nicSide struct{ *Setup }

func (s nicSide) nic(device transfer.Device) *topology.NIC {
	return &s.Cluster[device.Rank].NICs[device.Index]
}

func (s nicSide) settings() nic.Settings {
	return nic.Settings{
		Transport: s.Host().NICTransport, NIC: s.nic(s.Device).Name, Passive: s.Passive,
		Options: s.Options.NIC, Repeats: s.Options.SubIterations, Timeout: s.Timeout,
	}
}

// writes reports whether the job is a write, whose active NIC is beside the source, rather than a read.
func writes(job *Job) bool { return job.Active.Rank == job.Sources[0].Rank }

func (s nicSide) besideSource(job *Job) bool { return writes(job) != s.Passive }

func (s nicSide) sameHost(job *Job) bool {
	return job.Active.Rank == job.Far.Rank || s.Cluster.SameMachine(job.Active.Rank, job.Far.Rank)
}

func (s nicSide) warnOfLoopback() {
	name := s.nic(s.Device).Name
	if s.Passive || s.Host().NICTransport != topology.TCP || name == nic.Loopback {
		return
	}
	for i := range s.Jobs {
		if s.sameHost(&s.Jobs[i]) {
			s.Warn(s.Jobs[i].Index, "TCP within one host goes over loopback, so its figure says nothing about "+name)
		}
	}
}

func (s nicSide) task(run func(context.Context) error) host.Task {
	return host.Task{Node: s.nic(s.Device).Node, Run: run}
}

func (s nicSide) offers(address func(job int) []byte) []Offer {
	offers := make([]Offer, len(s.Jobs))
	for i := range offers {
		offers[i] = Offer{Transfer: s.Jobs[i].Index, Passive: s.Passive, Address: address(i)}
	}
	return offers
}

// blame says on which side of a job an error arose, and names both NICs in the direction of the data.
// Cancellation is no job's fault.
func (s nicSide) blame(ctx context.Context, job *Job, err error) error {
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	side, from, to := "destination", job.Active, job.Far
	if s.besideSource(job) {
		side = "source"
	}
	if !writes(job) {
		from, to = to, from
	}
	name := func(device transfer.Device) string {
		return fmt.Sprintf("%s of rank %d (%s)", s.nic(device).Name, device.Rank, s.Cluster[device.Rank].Name)
	}
	return job.Fail(fmt.Errorf("%s side of %s to %s: %w", side, name(from), name(to), err))
}
