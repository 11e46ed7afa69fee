package topology_test

import (
	"fmt"
	"log"
	"os"

	"transferbench/pkg/topology"
)

func ExampleDiscover() {
	cpus, err := topology.AllowedCPUs()
	if err != nil {
		log.Fatal(err)
	}
	host, err := topology.Discover(os.DirFS("/"), cpus, false)
	if err != nil {
		log.Fatal(err)
	}
	onNodes := 0
	for _, node := range host.Nodes {
		onNodes += len(node.CPUs)
	}
	fmt.Println("every allowed CPU is on a node:", onNodes == len(cpus))
	// Output: every allowed CPU is on a node: true
}
