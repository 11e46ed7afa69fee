// This program uses transferbench as a library, from a module of its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"sync"
	"time"

	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

func main() {
	before := runtime.NumGoroutine()

	var jobs sync.WaitGroup
	for range 2 {
		jobs.Go(func() {
			result, err := measure(context.Background(), func(*coordinator.Test) {})
			check(err)
			var checked []string
			for _, r := range result.Transfers {
				checked = append(checked, fmt.Sprint(r.Transfer.Format(true), " ", r.Validation))
			}
			fmt.Println("two jobs at once:", checked)
		})
	}
	jobs.Wait()

	ctx, cancel := context.WithCancel(context.Background())
	result, err := measure(ctx, func(test *coordinator.Test) {
		test.Options.Iterations, test.Options.Warmups = 0, 0
		test.Pause = func(context.Context, coordinator.Pause) error {
			time.AfterFunc(2*time.Second, cancel)
			return nil
		}
	})
	fmt.Printf("an endless test: cancelled %v, partial %v\n", errors.Is(err, context.Canceled), result != nil && result.Partial)

	fmt.Println("shared memory:", share("written by the owner"))

	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > before && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println("goroutines left:", runtime.NumGoroutine()-before)
}

// measure copies within the first NUMA node of each of two ranks, and returns what rank 0 got.
func measure(ctx context.Context, adjust func(*coordinator.Test)) (result *transfer.Result, err error) {
	line, err := transfer.Parse("2 1 (R0C0->R0C0->R0C0) (R1C0->R1C0->R1C0)")
	check(err)
	errs := collective.RunAll(ctx, collective.InProcess(2), func(ctx context.Context, group *collective.Group) error {
		runner, err := coordinator.Open(ctx, group, coordinator.Config{SkipGPUs: true})
		if err != nil {
			return err
		}
		defer runner.Close(ctx)
		test := coordinator.Test{Options: transfer.DefaultOptions(&runner.Cluster()[0])}
		if test.Transfers, err = line.Expand(runner.Cluster(), 1<<20); err != nil {
			return err
		}
		adjust(&test)
		own, err := runner.Run(ctx, test)
		if group.Rank() == 0 {
			result = own
		}
		return err
	})
	return result, errs[0]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
