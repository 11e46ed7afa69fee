package collective

import (
	"context"
	"fmt"
)

// Gather is a Step in which each rank makes a value. Every rank gets all the values, in rank order.
//
// A []byte travels as it is, and the results must not be modified. Any other type travels as CBOR,
// which like JSON carries only exported fields. The values of all ranks together may take 1 GiB.
func Gather[T any](ctx context.Context, g *Group, stage Stage, work func(context.Context) (T, error)) ([]T, error) {
	own, payload, err := produce(ctx, g, stage, opGather, work)
	if err != nil {
		return nil, err
	}
	if g.transport == nil {
		return []T{own}, nil
	}
	bundle, err := g.consult(payload, pack)
	if err != nil {
		return nil, g.end(err)
	}
	payloads, err := unpack(bundle, g.size)
	if err != nil {
		return nil, g.end(err)
	}
	values := make([]T, g.size)
	for rank, payload := range payloads {
		if err := decodeValue(payload, &values[rank]); err != nil {
			return nil, g.end(fmt.Errorf("the value of rank %d: %w", rank, err))
		}
	}
	return values, nil
}

// Broadcast is a Step in which only rank 0 runs decide. Every rank gets its value, which travels as in Gather.
func Broadcast[T any](ctx context.Context, g *Group, stage Stage, decide func(context.Context) (T, error)) (T, error) {
	if g.self.rank != 0 {
		decide = nil
	}
	own, payload, err := produce(ctx, g, stage, opBroadcast, decide)
	if err != nil || g.transport == nil {
		return own, err
	}
	return receiveDecision[T](g, payload)
}

func receiveDecision[T any](g *Group, payload []byte) (value T, err error) {
	if payload, err = g.transport.broadcast(payload); err == nil {
		err = decodeValue(payload, &value)
	}
	if err != nil {
		return value, g.end(err)
	}
	return value, nil
}

// produce makes and encodes a value inside a step, so that a value that cannot be sent fails like any other work.
func produce[T any](ctx context.Context, g *Group, stage Stage, op operation, work func(context.Context) (T, error)) (T, []byte, error) {
	var value, zero T
	var payload []byte
	_, err := g.exchange(ctx, stage, op, 0, func(ctx context.Context) (err error) {
		if work == nil {
			return nil
		}
		if value, err = work(ctx); err == nil && g.transport != nil {
			payload, err = encodeValue(value)
		}
		return err
	})
	if err != nil {
		return zero, nil, err
	}
	return value, payload, nil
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
	if same, err := g.exchange(ctx, stage, opAgree, digest, nil); same || err != nil {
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
