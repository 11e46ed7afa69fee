package executor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"transferbench/internal/host"
	"transferbench/pkg/nic"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// nicExecutor is one NIC's end of its jobs. Flow i of the endpoint is job i.
type nicExecutor struct {
	nic.Endpoint
	setup *Setup
}

// NewNIC prepares the active or the passive end of NIC transfers. The executor is a Connector.
func NewNIC(ctx context.Context, setup *Setup) (Executor, error) {
	e := &nicExecutor{setup: setup}
	flows := make([]nic.Flow, len(setup.Jobs))
	for i := range setup.Jobs {
		job := &setup.Jobs[i]
		flows[i] = e.flow(job)
		e.warnOfLoopback(job)
	}
	var err error
	if e.Endpoint, err = nic.Open(ctx, e.settings(), flows); err != nil {
		return nil, e.blame(ctx, err)
	}
	return e, nil
}

func (e *nicExecutor) settings() nic.Settings {
	s := e.setup
	return nic.Settings{
		Transport: s.Host().NICTransport, NIC: e.nic(s.Device).Name, Passive: s.Passive,
		Options: s.Options.NIC, Repeats: s.Options.SubIterations, Timeout: s.Timeout,
	}
}

func (e *nicExecutor) nic(device transfer.Device) *topology.NIC {
	return &e.setup.Cluster[device.Rank].NICs[device.Index]
}

// writes reports whether the job is an RDMA write, whose active NIC is beside the source, rather than a read.
func writes(job *Job) bool { return job.Active.Rank == job.Sources[0].Rank }

func (e *nicExecutor) besideSource(job *Job) bool { return writes(job) != e.setup.Passive }

func (e *nicExecutor) sameHost(job *Job) bool {
	return job.Active.Rank == job.Far.Rank || e.setup.Cluster.SameMachine(job.Active.Rank, job.Far.Rank)
}

func (e *nicExecutor) flow(job *Job) nic.Flow {
	flow := nic.Flow{
		Address:  job.To[0],
		Lanes:    transfer.Split(job.Bytes, job.SubExecutors, e.setup.Options.Data.BlockBytes),
		Source:   e.besideSource(job),
		SameHost: e.sameHost(job),
	}
	memory := job.Destinations[0]
	if flow.Source {
		memory, flow.Address = job.Sources[0], job.From[0]
	}
	if memory.Kind.OnGPU() {
		flow.DMABuf = func() (int, int64, error) { return e.setup.GPUs.Device(memory.Index).DMABuf(flow.Address, job.Bytes) }
	}
	return flow
}

func (e *nicExecutor) warnOfLoopback(job *Job) {
	s := e.setup
	if name := e.nic(s.Device).Name; !s.Passive && s.Host().NICTransport == topology.TCP && e.sameHost(job) && !strings.HasSuffix(name, ":lo") {
		s.Warn(job.Index, "TCP within one host goes over loopback, so its figure says nothing about "+name)
	}
}

// blame turns an error of the endpoint into one for each job that it concerns. Cancellation is no job's fault.
func (e *nicExecutor) blame(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return err
	}
	failures, someOnly := errors.AsType[nic.FlowErrors](err)
	var errs []error
	for i := range e.setup.Jobs {
		job, cause := &e.setup.Jobs[i], err
		if someOnly {
			cause = failures[i]
		}
		if cause != nil {
			errs = append(errs, job.Fail(fmt.Errorf("%s: %w", e.describe(job), cause)))
		}
	}
	return errors.Join(errs...)
}

// describe says which side of a job this is, and names both NICs in the direction of the data.
func (e *nicExecutor) describe(job *Job) string {
	side, from, to := "destination", job.Active, job.Far
	if e.besideSource(job) {
		side = "source"
	}
	if !writes(job) {
		from, to = to, from
	}
	name := func(device transfer.Device) string {
		return fmt.Sprintf("%s of rank %d (%s)", e.nic(device).Name, device.Rank, e.setup.Cluster[device.Rank].Name)
	}
	return fmt.Sprintf("%s side of %s to %s", side, name(from), name(to))
}

func (e *nicExecutor) Offers() []Offer {
	offers := make([]Offer, len(e.setup.Jobs))
	for i := range offers {
		offers[i] = Offer{Transfer: e.setup.Jobs[i].Index, Passive: e.setup.Passive, Address: e.Address(i)}
	}
	return offers
}

func (e *nicExecutor) Connect(ctx context.Context, peer func(transferIndex int) []byte) error {
	peers := make([][]byte, len(e.setup.Jobs))
	for i := range peers {
		peers[i] = peer(e.setup.Jobs[i].Index)
	}
	return e.blame(ctx, e.Endpoint.Connect(ctx, peers))
}

func (e *nicExecutor) Tasks() []host.Task {
	var tasks []host.Task
	for _, worker := range e.Workers() {
		run := func(ctx context.Context) error { return e.blame(ctx, worker(ctx)) }
		tasks = append(tasks, host.Task{Node: e.nic(e.setup.Device).Node, Run: run})
	}
	return tasks
}

func (e *nicExecutor) Collect(sample *Sample) error {
	if !e.setup.Passive {
		sample.Executor = e.Times(sample.Jobs)
	}
	return nil
}
