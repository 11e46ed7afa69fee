package coordinator

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/fnv"
	"slices"
	"strconv"

	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

// agree makes sure that all ranks were given the same test.
func (r *Runner) agree(ctx context.Context, test *Test) error {
	if r.group.Size() == 1 {
		return nil
	}
	settings := []collective.Setting{
		{Name: "the number of transfers", Value: strconv.Itoa(len(test.Transfers))},
		{Name: "--keep-going", Value: strconv.FormatBool(test.KeepGoing)},
		{Name: "USE_INTERACTIVE", Value: strconv.FormatBool(test.Pause != nil)},
	}
	for _, v := range test.Options.Variables() {
		if !v.Local {
			settings = append(settings, collective.Setting{Name: v.Name, Value: v.Value()})
		}
	}
	if err := collective.Agree(ctx, r.group, collective.StageCheck, settings); err != nil {
		return err
	}

	digests, err := collective.Gather(ctx, r.group, collective.StageCheck, func(context.Context) ([]byte, error) {
		return digest(test.Transfers), nil
	})
	if err != nil || !slices.ContainsFunc(digests, func(d []byte) bool { return !bytes.Equal(d, digests[0]) }) {
		return err
	}
	// Only now is it worth spelling every transfer out, to name the one that differs.
	settings = nil
	for i := range test.Transfers {
		settings = append(settings, collective.Setting{Name: "transfer " + strconv.Itoa(i), Value: test.Transfers[i].Entry()})
	}
	return collective.Agree(ctx, r.group, collective.StageCheck, settings)
}

func digest(transfers []transfer.Transfer) []byte {
	hash := fnv.New64a()
	var encoded []byte
	put := func(values ...int) {
		for _, value := range values {
			encoded = binary.AppendVarint(encoded, int64(value))
		}
	}
	putRoute := func(r *transfer.Route) {
		e, sub := &r.Executor, -1
		if e.HasSub {
			sub = e.Sub
		}
		put(int(e.Kind), e.Index, e.Rank, sub, e.Slot, e.SubSlot, len(r.Sources), len(r.Destinations))
		for _, memories := range [][]transfer.Memory{r.Sources, r.Destinations} {
			for _, m := range memories {
				put(int(m.Kind), m.Index, m.Rank)
			}
		}
	}
	for i := range transfers {
		t := &transfers[i]
		encoded = encoded[:0]
		put(t.SubExecutors, int(t.Bytes))
		putRoute(&t.Route)
		if t.PingPong != nil {
			put(t.PingPong.Laps)
			putRoute(&t.PingPong.Reply)
		}
		hash.Write(encoded)
	}
	return hash.Sum(nil)
}
