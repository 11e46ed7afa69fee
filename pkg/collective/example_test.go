package collective_test

import (
	"context"
	"errors"
	"fmt"

	"transferbench/pkg/collective"
)

func Example() {
	configs := collective.InProcess(3)
	for rank := range configs {
		configs[rank].Host = fmt.Sprint("node", rank)
	}
	errs := collective.RunAll(context.Background(), configs, func(ctx context.Context, g *collective.Group) error {
		squares, err := collective.Gather(ctx, g, collective.StageStart, func(context.Context) (int, error) {
			return g.Rank() * g.Rank(), nil
		})
		if err != nil {
			return err
		}
		if g.Rank() == 0 {
			fmt.Println(squares)
		}
		return g.Step(ctx, collective.StageAllocate, func(context.Context) error {
			if g.Rank() == 2 {
				return errors.New("out of memory")
			}
			return nil
		})
	})
	for _, err := range errs {
		fmt.Println(err)
	}
	// Output:
	// [0 1 4]
	// rank 2 (node2): allocate: out of memory
	// rank 2 (node2): allocate: out of memory
	// rank 2 (node2): allocate: out of memory
}
