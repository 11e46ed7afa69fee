package collective

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type sample struct {
	Name  string
	Units [][]uint16
}

// sampleOf gives rank 0 an empty set, and later ranks more than a CBOR decoder takes by default.
func sampleOf(rank int) sample {
	s := sample{"not UTF-8 \xff", [][]uint16{{}, make([]uint16, rank*140_000)}}
	for i := range s.Units[1] {
		s.Units[1][i] = uint16(i + rank)
	}
	return s
}

// shareValues checks every kind of exchange, here and under MPI.
func shareValues(ctx context.Context, g *Group) error {
	bytesOf := func(rank int) []byte { return bytes.Repeat([]byte{byte(rank)}, rank<<20) }
	samples, err := Gather(ctx, g, StageResults, func(context.Context) (sample, error) { return sampleOf(g.Rank()), nil })
	if err != nil {
		return err
	}
	raw, err := Gather(ctx, g, StageResults, func(context.Context) ([]byte, error) { return bytesOf(g.Rank()), nil })
	if err != nil {
		return err
	}
	for rank := range g.Size() {
		if !assert.ObjectsAreEqual(sampleOf(rank), samples[rank]) || !bytes.Equal(bytesOf(rank), raw[rank]) {
			return fmt.Errorf("the value of rank %d is damaged", rank)
		}
	}
	for length := range 10 { // on both sides of what fits in a ballot
		want := []byte("\x00\xff2345678")[:length]
		got, err := Broadcast(ctx, g, StageIterate, func(context.Context) ([]byte, error) { return want, nil })
		if err != nil || !bytes.Equal(want, got) {
			return errors.Join(err, fmt.Errorf("rank 0 sent %q, not %q", want, got))
		}
	}
	decision, err := Broadcast(ctx, g, StageIterate, func(context.Context) (int, error) { return 42 + g.Rank(), nil })
	if err == nil && decision != 42 {
		return fmt.Errorf("rank 0 decided 42, not %d", decision)
	}
	return errors.Join(err, Agree(ctx, g, StageCheck, []Setting{{"A", "1"}}))
}

func TestValuesOfAnySizeArriveWhole(t *testing.T) {
	require.NoError(t, Run(t.Context(), Config{}, shareValues))
	eachTransport(t, func(t *testing.T, configs []Config) { assert.NoError(t, sameError(t, configs, shareValues)) })
}

func TestAValueThatCannotBeSentFailsOnAllRanks(t *testing.T) {
	err := sameError(t, inProcess(t, 2), func(ctx context.Context, g *Group) error {
		_, err := Gather(ctx, g, StageResults, func(context.Context) (any, error) { return []any{0, func() {}}[g.Rank()], nil })
		assert.NoError(t, g.Err())
		return err
	})
	assert.ErrorContains(t, err, "rank 1 (node1): results: cbor")
}

func TestAgreeNamesTheDifference(t *testing.T) {
	reference := []Setting{{"NUM_ITERATIONS", "10"}, {"transfer 0", "C0->C0->C0"}}
	for want, odd := range map[string][]Setting{
		`NUM_ITERATIONS is "5" here but "10" on rank 0`:           {{"NUM_ITERATIONS", "5"}, reference[1]},
		`transfer 0 is missing here but "C0->C0->C0" on rank 0`:   reference[:1],
		`transfer 1 is "x" here but missing on rank 0`:            {reference[0], reference[1], {"transfer 1", "x"}},
		`it has NUM_ITERATIONS1="0" where rank 0 has NUM_ITERATI`: {{"NUM_ITERATIONS1", "0"}, reference[1]},
	} {
		err := sameError(t, inProcess(t, 3), func(ctx context.Context, g *Group) error {
			before := g.Exchanges()
			if err := Agree(ctx, g, StageCheck, reference); err != nil {
				return err
			}
			assert.Equal(t, before+1, g.Exchanges())
			return Agree(ctx, g, StageCheck, [][]Setting{reference, reference, odd}[g.Rank()])
		})
		assert.ErrorContains(t, err, "rank 2 (node2): check: "+want)
	}
}
