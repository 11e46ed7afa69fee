package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"transferbench/internal/executor"
	"transferbench/internal/gpu"
	"transferbench/internal/memory"
	"transferbench/pkg/collective"
	"transferbench/pkg/pod"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// buffer is a source or destination that this rank owns, or that its GPU borrows from another.
type buffer struct {
	Buffer
	place   transfer.Memory
	request memory.Request
	owned   bool
	sharing topology.Sharing
	// users are the devices that read or write it. At most one is on another rank.
	users []transfer.Device
	// flag marks a buffer of a ping-pong. It starts as zeros, and its ends check it as they go.
	flag bool

	memory   *memory.Buffer
	borrowed gpu.Memory
}

func (b *buffer) receivesData() bool { return b.Destination && !b.flag }

// fail names the buffer in an error, if there is one, and blames its transfer.
func (a *attempt) fail(b *buffer, err error) error {
	if err == nil {
		return nil
	}
	role := "source"
	if b.Destination {
		role = "destination"
	}
	return &executor.JobError{Index: b.Transfer, Err: fmt.Errorf("%s %d (%s): %w", role, b.Position, b.place.Format(len(a.cluster) > 1), err)}
}

// listBuffers finds this rank's buffers, and returns the requests that the allocator is to serve.
func (a *attempt) listBuffers() []memory.Request {
	for i := range a.Transfers {
		if a.failed[i] != nil {
			continue
		}
		t := &a.Transfers[i]
		if t.PingPong != nil {
			a.listFlags(i)
			continue
		}
		for position, place := range t.Sources {
			a.listBuffer(Buffer{Transfer: i, Position: position}, place, t.Bytes, t.Executor.Device)
		}
		for position, place := range t.Destinations {
			a.listBuffer(Buffer{Transfer: i, Position: position, Destination: true}, place, t.Bytes, t.Executor.Device)
		}
	}
	var requests []memory.Request
	for _, b := range a.buffers {
		if b.owned {
			requests = append(requests, b.request)
		}
	}
	return requests
}

// borrower is the GPU, if any, that uses the memory from another rank.
func borrower(place transfer.Memory, users []transfer.Device) (transfer.Device, bool) {
	for _, user := range users {
		if user.Kind.OnGPU() && user.Rank != place.Rank {
			return user, true
		}
	}
	return transfer.Device{}, false
}

func (a *attempt) listBuffer(name Buffer, place transfer.Memory, bytes int64, users ...transfer.Device) {
	rank := a.group.Rank()
	remote, lent := borrower(place, users)
	if place.Rank != rank && (!lent || remote.Rank != rank) {
		return
	}
	b := &buffer{Buffer: name, place: place, owned: place.Rank == rank, users: slices.Clone(users), flag: a.Transfers[name.Transfer].PingPong != nil}
	b.request = memory.Request{Kind: place.Kind, Index: place.Index, Bytes: bytes + a.Options.Data.ByteOffset}
	if lent {
		b.sharing = a.cluster.Sharing(place.Rank, remote.Rank)
	}
	if !place.Kind.OnGPU() {
		b.request.Index = place.Node(a.cluster)
	}
	// Pinning is slow, and changes nothing unless a GPU is to use the memory.
	if place.Kind == transfer.HostPinned || place.Kind == transfer.HostNearGPU {
		b.request.Kind = transfer.HostUnpinned
		if slices.ContainsFunc(users, func(user transfer.Device) bool { return user.Kind.OnGPU() }) {
			b.request.Kind = transfer.HostPinned
		}
	}
	a.buffers = append(a.buffers, b)
}

// loan is a ticket for a buffer, as it travels to the borrower.
type loan struct {
	Transfer, Position int
	Destination        bool
	Ticket             pod.Ticket
}

// allocate gives every buffer of this rank an address.
func (a *attempt) allocate(ctx context.Context) error {
	var loans []loan
	err := a.step(ctx, collective.StageAllocate, func(ctx context.Context) error {
		return a.eachBuffer(ctx, func(b *buffer) (err error) {
			if !b.owned {
				return nil
			}
			if b.request.Kind == transfer.HostPinned {
				a.pool.ExpectTouch(b.request.Bytes)
			}
			if b.sharing == topology.NoSharing {
				b.memory, err = a.allocator.Take(ctx, b.request)
			} else {
				lent := loan{Transfer: b.Transfer, Position: b.Position, Destination: b.Destination}
				b.memory, lent.Ticket, err = a.lend(ctx, b)
				loans = append(loans, lent)
			}
			if err != nil {
				return err
			}
			b.Address = b.memory.Address() + uintptr(a.Options.Data.ByteOffset)
			return a.enablePeer(b)
		})
	})
	if err != nil || !a.lends {
		return err
	}
	return a.borrow(ctx, loans)
}

// eachBuffer stops at the first failure, unless the test keeps going and wants to know of them all.
func (a *attempt) eachBuffer(ctx context.Context, work func(*buffer) error) error {
	var failures []error
	for _, b := range a.buffers {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := a.fail(b, work(b)); err != nil {
			if failures = append(failures, err); !a.KeepGoing {
				break
			}
		}
	}
	return errors.Join(failures...)
}

func (a *attempt) lend(ctx context.Context, b *buffer) (*memory.Buffer, pod.Ticket, error) {
	lent, ticket, err := a.lender.Lend(ctx, a.runtime.Device(b.place.Index), b.request.Kind, b.request.Bytes, b.sharing)
	if err != nil {
		return nil, ticket, err
	}
	return &memory.Buffer{Request: b.request, Memory: lent}, ticket, nil
}

func (a *attempt) enablePeer(b *buffer) error {
	for _, user := range b.users {
		if user.Kind.OnGPU() && b.place.Kind.OnGPU() && user.Rank == b.place.Rank && user.Index != b.place.Index {
			if err := a.reusing.Device(user.Index).EnablePeer(b.place.Index); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *attempt) borrow(ctx context.Context, own []loan) error {
	all, err := share(ctx, a, collective.StageShare, own)
	if err != nil {
		return err
	}
	return a.step(ctx, collective.StageShare, func(ctx context.Context) error {
		tickets := map[Buffer]pod.Ticket{}
		for _, loans := range all {
			for _, l := range loans {
				tickets[Buffer{Transfer: l.Transfer, Position: l.Position, Destination: l.Destination}] = l.Ticket
			}
		}
		return a.eachBuffer(ctx, func(b *buffer) (err error) {
			if b.owned {
				return nil
			}
			user, _ := borrower(b.place, b.users)
			device := a.runtime.Device(user.Index)
			if b.borrowed, err = pod.Borrow(ctx, device, tickets[b.Buffer], a.config.Timeout); err == nil {
				b.Address = b.borrowed.Address() + uintptr(a.Options.Data.ByteOffset)
			}
			return err
		})
	})
}
