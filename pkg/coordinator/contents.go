package coordinator

import (
	"context"
	"errors"

	"transferbench/internal/memory"
	"transferbench/internal/pattern"
	"transferbench/pkg/transfer"
)

// regions lists the owned buffers that pass a filter, each with what it holds after a correct transfer.
func (a *attempt) regions(filter func(*buffer) bool) (buffers []*buffer, regions []memory.Region) {
	for _, b := range a.buffers {
		if !b.owned || !filter(b) {
			continue
		}
		data := pattern.New(&a.Options.Data, a.attempts, b.Transfer)
		content := data.Source(b.Position)
		if b.flag {
			content = pattern.Zero()
		} else if b.Destination {
			content = data.Sum(len(a.Transfers[b.Transfer].Sources))
		}
		buffers = append(buffers, b)
		regions = append(regions, memory.Region{Buffer: b.memory, Offset: a.Options.Data.ByteOffset, Pattern: content})
	}
	return buffers, regions
}

// write fills the sources, and poisons the destinations, that pass a filter.
func (a *attempt) write(ctx context.Context, filter func(*buffer) bool) error {
	buffers, regions := a.regions(filter)
	for i, b := range buffers {
		if b.receivesData() {
			regions[i].Pattern = regions[i].Pattern.Poison()
		}
	}
	return a.failEach(buffers, a.contents.Fill(ctx, regions))
}

func (a *attempt) compare(ctx context.Context, filter func(*buffer) bool) error {
	buffers, regions := a.regions(filter)
	wrong := a.contents.Check(ctx, regions, &a.Options.Data)
	for i, b := range buffers {
		b.Wrong = wrong[i]
	}
	return a.failEach(buffers, wrong)
}

func (a *attempt) failEach(buffers []*buffer, failures []error) error {
	for i, b := range buffers {
		failures[i] = a.fail(b, failures[i])
	}
	return errors.Join(failures...)
}

// fill gives the sources their data. Destinations are written too where that first maps their pages,
// which must not happen while the clock runs, and where they will not be poisoned later.
func (a *attempt) fill(ctx context.Context) error {
	err := a.write(ctx, func(b *buffer) bool {
		return !b.receivesData() || b.place.Kind == transfer.GPUManaged || !b.memory.Placed()
	})
	if err != nil {
		return err
	}
	err = a.eachBuffer(ctx, func(b *buffer) error {
		if !b.owned {
			return nil
		}
		err := a.allocator.VerifyPlacement(ctx, b.memory)
		if b.memory.Doubt != "" {
			a.doubt(b.Transfer, b.memory.Doubt)
		}
		return err
	})
	if err != nil || !a.Options.Data.ValidateSource {
		return err
	}
	return a.compare(ctx, func(b *buffer) bool { return !b.Destination })
}

// poison makes sure that only work done from now on can pass validation.
// Managed memory is left alone, because touching it would move its pages, unless every pass is to be checked.
func (a *attempt) poison(ctx context.Context) error {
	return a.write(ctx, func(b *buffer) bool {
		return b.receivesData() && (b.place.Kind != transfer.GPUManaged || a.Options.Data.Validate > 0)
	})
}

func (a *attempt) validate(ctx context.Context) error {
	return a.compare(ctx, (*buffer).receivesData)
}
