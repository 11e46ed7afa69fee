package coordinator_test

import (
	"context"
	"fmt"
	"log"

	"transferbench/pkg/collective"
	"transferbench/pkg/coordinator"
	"transferbench/pkg/transfer"
)

// This copies 1 MiB within the first NUMA node, on a group of one rank.
func Example() {
	node := transfer.Memory{Kind: transfer.HostPinned}
	copyOnCPU := transfer.Transfer{
		Route: transfer.Route{
			Sources:      []transfer.Memory{node},
			Executor:     transfer.Executor{Device: transfer.Device{Kind: transfer.CPU}},
			Destinations: []transfer.Memory{node},
		},
		SubExecutors: 1,
		Bytes:        1 << 20,
	}
	err := collective.Run(context.Background(), collective.Config{}, func(ctx context.Context, group *collective.Group) error {
		runner, err := coordinator.Open(ctx, group, coordinator.Config{SkipGPUs: true})
		if err != nil {
			return err
		}
		defer runner.Close(ctx)

		options := transfer.DefaultOptions(&runner.Cluster()[0])
		result, err := runner.Run(ctx, coordinator.Test{Transfers: []transfer.Transfer{copyOnCPU}, Options: options})
		if err != nil {
			return err
		}
		measured := result.Transfers[0]
		fmt.Println(measured.Bytes, "bytes,", len(measured.SamplesNs), "samples, checked on the", measured.Validation)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 1048576 bytes, 10 samples, checked on the host
}
