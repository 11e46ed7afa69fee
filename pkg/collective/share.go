package collective

import (
	"bytes"
	"context"
	"fmt"
)

// Gather is a Step in which each rank makes a value. Every rank gets all the values, in rank order.
//
// A []byte travels as it is. Any other type travels as CBOR, which like JSON carries only exported fields.
// The values of all ranks together may take 1 GiB. What they point to may be shared, and must not be modified.
func Gather[T any](ctx context.Context, g *Group, stage Stage, work func(context.Context) (T, error)) ([]T, error) {
	var own product[T]
	if _, err := g.exchange(ctx, stage, opGather, new(uint64), func(ctx context.Context) error { return own.make(ctx, g, work) }); err != nil {
		return nil, err
	}
	if g.transport == nil {
		return []T{own.value}, nil
	}
	bundle, err := g.consult(own.payload, pack)
	if err != nil {
		return nil, g.end(err)
	}
	payloads, err := unpack(bundle, g.size)
	if err != nil {
		return nil, g.end(err)
	}
	values := make([]T, g.size)
	for rank, payload := range payloads {
		if rank > 0 && bytes.Equal(payload, payloads[rank-1]) { // as it is for the ranks of one host
			values[rank] = values[rank-1]
		} else if err := decodeValue(payload, &values[rank]); err != nil {
			return nil, g.end(fmt.Errorf("the value of rank %d: %w", rank, err))
		}
	}
	return values, nil
}

// Broadcast is a Step in which only rank 0 runs decide. Every rank gets its value, which travels as in Gather.
func Broadcast[T any](ctx context.Context, g *Group, stage Stage, decide func(context.Context) (T, error)) (none T, _ error) {
	var own product[T]
	var word uint64
	tally, err := g.exchange(ctx, stage, opBroadcast, &word, func(ctx context.Context) (err error) {
		if g.self.rank == 0 {
			err = own.make(ctx, g, decide)
			word = wordOf(own.payload)
		}
		return err
	})
	if err != nil {
		return none, err
	}
	if g.transport == nil {
		return own.value, nil
	}
	payload := payloadOf(tally.Word)
	if len(payload) == 0 {
		if payload, err = g.transport.broadcast(own.payload); err != nil {
			return none, g.end(err)
		}
	}
	var decision T
	if err := decodeValue(payload, &decision); err != nil {
		return none, g.end(err)
	}
	return decision, nil
}

// product is a rank's value and, if it has peers, its encoding.
type product[T any] struct {
	value   T
	payload []byte
}

// make runs inside a step, so that a value that cannot be sent fails like any other work.
func (p *product[T]) make(ctx context.Context, g *Group, work func(context.Context) (T, error)) (err error) {
	if p.value, err = work(ctx); err == nil && g.transport != nil {
		p.payload, err = encodeValue(p.value)
	}
	return err
}

// Setting is a named value that must be the same on all ranks.
type Setting struct{ Name, Value string }

// Agree fails on all ranks if one's settings are not rank 0's, naming the setting, the rank and both values.
// When they are the same it is one exchange of a digest, however many there are.
func Agree(ctx context.Context, g *Group, stage Stage, settings []Setting) error {
	var digest uint64
	if g.transport != nil {
		digest = digestOf(func(add func(string)) {
			for _, s := range settings {
				add(s.Name)
				add(s.Value)
			}
		})
	}
	if tally, err := g.exchange(ctx, stage, opAgree, &digest, nil); err != nil || tally.sameWord() {
		return err
	}
	reference, err := Broadcast(ctx, g, stage, func(context.Context) ([]Setting, error) { return settings, nil })
	if err != nil {
		return err
	}
	return g.Step(ctx, stage, func(context.Context) error { return firstDifference(settings, reference) })
}

func firstDifference(own, reference []Setting) error {
	for i := range max(len(own), len(reference)) {
		switch {
		case i >= len(own):
			return fmt.Errorf("%s is missing here but %q on rank 0", reference[i].Name, reference[i].Value)
		case i >= len(reference):
			return fmt.Errorf("%s is %q here but missing on rank 0", own[i].Name, own[i].Value)
		case own[i].Name != reference[i].Name:
			return fmt.Errorf("it has %s=%q where rank 0 has %s=%q", own[i].Name, own[i].Value, reference[i].Name, reference[i].Value)
		case own[i].Value != reference[i].Value:
			return fmt.Errorf("%s is %q here but %q on rank 0; it must be the same on all ranks", own[i].Name, own[i].Value, reference[i].Value)
		}
	}
	return nil
}
