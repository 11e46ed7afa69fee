// Package host gives access to the CPU side of a machine: NUMA memory, bound worker threads and vector loops.
package host

import "context"

// Task is work for one thread.
type Task struct {
	// Node is the position in Host.Nodes of the NUMA node to run on, or topology.Unknown for any.
	Node int
	Run  func(ctx context.Context) error
}
