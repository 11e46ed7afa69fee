package transfer_test

import (
	"fmt"
	"log"

	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// A line is parsed, expanded and checked against a description of the hardware, without touching any.
func Example() {
	node := topology.Node{CPUs: []int{0, 1, 2, 3}, MemoryBytes: 64 << 30}
	cluster := topology.Cluster{{Name: "node07", Nodes: []topology.Node{node, node}}}
	options := transfer.DefaultOptions(&cluster[0])

	for _, text := range []string{"1 2 (C0->C0->C*)", "1 2 (C0->C5->C0)"} {
		line, err := transfer.Parse(text)
		if err != nil {
			log.Fatal(err)
		}
		transfers, err := line.Expand(cluster, 1<<20)
		if err != nil {
			log.Fatal(err)
		}
		_, err = transfer.Check(transfers, &options, cluster)
		fmt.Println(transfer.FormatLine(transfers), err)
	}
	// Output:
	// -2 (R0C0->R0C0->R0C0 2 1048576)(R0C0->R0C0->R0C1 2 1048576) <nil>
	// -1 (R0C0->R0C5->R0C0 2 1048576) transfer 0 (C0->C5->C0): executor: there is no NUMA node 5: found 2
}
