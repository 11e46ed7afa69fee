package coordinator

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"transferbench/internal/host"
	"transferbench/internal/memory"
	"transferbench/internal/words"
	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

// check plans the test and makes room for it, or refuses it before anything is allocated.
func (a *attempt) check(ctx context.Context) error {
	if err := a.group.Step(ctx, collective.StageCheck, func(context.Context) error { return a.makePlan() }); err != nil {
		return err
	}
	var demand memory.Demand
	err := a.step(ctx, collective.StageAllocate, func(context.Context) (err error) {
		demand, err = a.allocator.Reserve(a.listBuffers())
		return err
	})
	if err != nil {
		return err
	}
	needs, err := share(ctx, a, collective.StageAllocate, binary.AppendVarint(nil, demand.Needed))
	if err != nil {
		return err
	}
	return a.exchange(ctx, collective.StageAllocate, func(context.Context) error { return a.fitHost(needs, demand) })
}

func (a *attempt) makePlan() (err error) {
	if a.KeepGoing {
		for i := range a.Transfers {
			if err := transfer.CheckTransfer(&a.Transfers[i], &a.Options, a.cluster); err != nil {
				a.failed[i] = &transfer.Failure{Rank: a.Transfers[i].Executor.Rank, Stage: collective.StageCheck.String(), Message: err.Error()}
			}
		}
	}
	if a.plan, err = transfer.NewPlan(a.Transfers, &a.Options, a.cluster, func(i int) bool { return a.failed[i] != nil }); err != nil {
		return err
	}
	threads, onCPUs := 0, []int(nil)
	for _, e := range a.plan.Executors {
		a.connects = a.connects || e.Device.Kind.IsNIC()
		for _, i := range e.Transfers {
			t := &a.Transfers[i]
			a.lends = a.lends || borrows(&t.Route)
			if e.Device.Kind == transfer.CPU && e.Device.Rank == a.group.Rank() {
				threads, onCPUs = threads+t.Workers(a.Options.Data.BlockBytes), append(onCPUs, i)
			}
		}
	}
	for _, i := range a.plan.PingPongs {
		ping, pong := &a.Transfers[i].Route, &a.Transfers[i].PingPong.Reply
		a.connects = a.connects || ping.Executor.Kind.IsNIC()
		a.lends = a.lends || borrows(ping) || borrows(pong) || ping.Executor.Kind.OnGPU() && ping.Executor.Rank != pong.Executor.Rank
	}
	if threads > host.MaxThreads {
		return fmt.Errorf("the test needs %d CPU threads on one rank; the limit is %d", threads, host.MaxThreads)
	}
	if a.pool.Starves(threads) {
		for _, i := range onCPUs {
			a.doubt(i, fmt.Sprintf("%d CPU threads take turns, because GOMAXPROCS is lower; raise it, or set Config.RaiseGOMAXPROCS", threads))
		}
	}
	if a.Options.SubIterations == 0 {
		a.boundSubIterations()
	}
	return nil
}

// borrows reports whether a GPU uses memory of another rank.
func borrows(r *transfer.Route) bool {
	remote := func(m transfer.Memory) bool { return m.Rank != r.Executor.Rank }
	return r.Executor.Kind.OnGPU() && (slices.ContainsFunc(r.Sources, remote) || slices.ContainsFunc(r.Destinations, remote))
}

// boundSubIterations turns endless sub-iterations into endless iterations, each short enough to be interrupted.
func (a *attempt) boundSubIterations() {
	const bytesPerIteration, mostSubIterations = 1 << 30, 1000
	largest := int64(1)
	for i := range a.Transfers {
		largest = max(largest, a.Transfers[i].Bytes)
	}
	a.Options.Iterations, a.Options.SubIterations = 0, int(min(max(bytesPerIteration/largest, 1), mostSubIterations))
}

// fitHost adds up what the ranks on this host are about to allocate, which the out-of-memory killer would do too.
func (a *attempt) fitHost(needs [][]byte, own memory.Demand) error {
	if own.Needed > own.Available {
		return fmt.Errorf("the test needs %s more host memory, and %s is available", words.Amount(own.Needed), words.Amount(own.Available))
	}
	var together int64
	for rank, encoded := range needs {
		// A rank that needs too much by itself says so itself.
		if need, _ := binary.Varint(encoded); a.cluster[rank].Name == a.local().Name && need <= own.Available {
			together += need
		}
	}
	if together > own.Available {
		return fmt.Errorf("the ranks on this host together need %s more memory, and %s is available", words.Amount(together), words.Amount(own.Available))
	}
	return nil
}
