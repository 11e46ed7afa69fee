package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"

	"transferbench/internal/executor"
	"transferbench/internal/guard"
	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

// localExecutor is an executor of this rank and what it has measured.
type localExecutor struct {
	executor.Executor
	setup *executor.Setup
	// connector is set if it has another end.
	connector executor.Connector
	// sample is of the latest iteration, which counts once every rank has finished it.
	sample executor.Sample
	time   series
	jobs   []series
	// cus has, for each job, those of each kept sample.
	cus  [][][]transfer.CU
	laps []lapCounts
}

// prepare fills the buffers, makes the executors and connects those that have another end.
func (a *attempt) prepare(ctx context.Context) error {
	err := a.step(ctx, collective.StageFill, a.fill)
	if err != nil {
		return err
	}
	var offers []executor.Offer
	err = a.step(ctx, collective.StageConnect, func(ctx context.Context) error {
		var failures []error
		for _, setup := range append(a.setups(), a.pingPongSetups()...) {
			made, err := executor.New(ctx, setup)
			if err != nil {
				if failures = append(failures, blameAll(setup, err)); !a.KeepGoing {
					break
				}
				continue
			}
			e := newLocalExecutor(made, setup)
			if a.executors = append(a.executors, e); e.connector != nil {
				offers = append(offers, e.connector.Offers()...)
			}
		}
		return errors.Join(failures...)
	})
	if err != nil || !a.connects {
		return err
	}
	return a.connect(ctx, offers)
}

func newLocalExecutor(made executor.Executor, setup *executor.Setup) *localExecutor {
	jobs := len(setup.Jobs)
	connector, _ := made.(executor.Connector)
	return &localExecutor{
		Executor: made, setup: setup, connector: connector,
		jobs: make([]series, jobs), cus: make([][][]transfer.CU, jobs), laps: make([]lapCounts, jobs),
		sample: executor.Sample{Jobs: make([]time.Duration, jobs), CUs: make([][]transfer.CU, jobs), Laps: make([][]time.Duration, jobs)},
	}
}

// blameAll lays a failure that names no transfer on all those of the executor.
func blameAll(setup *executor.Setup, err error) error {
	if job := (*executor.JobError)(nil); err == nil || errors.As(err, &job) {
		return err
	}
	failures := make([]error, len(setup.Jobs))
	for j := range setup.Jobs {
		failures[j] = setup.Jobs[j].Fail(err)
	}
	return errors.Join(failures...)
}

func (a *attempt) newSetup(device transfer.Device, passive bool) *executor.Setup {
	return &executor.Setup{
		Device: device, Passive: passive, Options: &a.Options, Cluster: a.cluster,
		GPUs: a.reusing, Timeout: a.config.Timeout, Warn: a.doubt,
	}
}

// setups describes this rank's executors: the active ones in the order of the plan, and the far ends of NIC transfers.
func (a *attempt) setups() []*executor.Setup {
	jobs := map[int]*executor.Job{}
	job := func(index int) *executor.Job {
		if jobs[index] == nil {
			t := &a.Transfers[index]
			active, far, _ := t.Devices(a.cluster) // the plan has checked it
			jobs[index] = &executor.Job{
				Index: index, Transfer: *t, Active: active, Far: far,
				From: make([]uintptr, len(t.Sources)), To: make([]uintptr, len(t.Destinations)),
			}
		}
		return jobs[index]
	}
	for _, b := range a.buffers {
		if b.receivesData() {
			job(b.Transfer).To[b.Position] = b.Address
		} else if !b.flag {
			job(b.Transfer).From[b.Position] = b.Address
		}
	}

	var setups []*executor.Setup
	add := func(device transfer.Device, passive bool) *executor.Setup {
		setups = append(setups, a.newSetup(device, passive))
		return setups[len(setups)-1]
	}
	rank, passive := a.group.Rank(), map[transfer.Device]*executor.Setup{}
	for _, planned := range a.plan.Executors {
		if planned.Device.Rank == rank {
			setup := add(planned.Device, false)
			for _, index := range planned.Transfers {
				setup.Jobs = append(setup.Jobs, *job(index))
			}
		}
		for _, index := range planned.Transfers {
			if j := jobs[index]; planned.Device.Kind.IsNIC() && j != nil && j.Far.Rank == rank {
				if passive[j.Far] == nil {
					passive[j.Far] = add(j.Far, true)
				}
				passive[j.Far].Jobs = append(passive[j.Far].Jobs, *j)
			}
		}
	}
	return setups
}

// connect takes one exchange for all addresses and one for all outcomes, however many queue pairs there are.
func (a *attempt) connect(ctx context.Context, own []executor.Offer) error {
	all, err := share(ctx, a, collective.StageConnect, own)
	if err != nil {
		return err
	}
	return a.step(ctx, collective.StageConnect, func(ctx context.Context) error {
		type end struct {
			transfer int
			passive  bool
		}
		addresses := map[end][]byte{}
		for _, offers := range all {
			for _, offer := range offers {
				addresses[end{offer.Transfer, offer.Passive}] = offer.Address
			}
		}
		// All at once, so that a peer that does not answer costs one timeout, however many NICs try it.
		connecting := slices.DeleteFunc(slices.Clone(a.executors), func(e *localExecutor) bool { return e.connector == nil })
		failures := guard.Each(len(connecting), func(i int) error {
			e := connecting[i]
			return e.connector.Connect(ctx, func(index int) []byte { return addresses[end{index, !e.setup.Passive}] })
		})
		for i, e := range connecting {
			failures[i] = blameAll(e.setup, failures[i])
		}
		return errors.Join(failures...)
	})
}
