// Package pod lets the GPUs of one rank use the memory of another: anywhere in a pod through fabric handles,
// and on one machine through file descriptors.
//
// The owner lends a buffer and sends the ticket to the user, who borrows it. Every borrower has to free its
// mapping before the owner frees the buffer; the coordinator puts an exchange between the two.
package pod

import "transferbench/pkg/topology"

// ID is equal on the hosts of one pod.
type ID struct {
	Physical [16]byte
	Virtual  uint32
}

// Number gives each rank's pod a number from 0, in the order of their first ranks. A nil ID gets topology.Unknown.
func Number(ids []*ID) []int {
	numbers, known := make([]int, len(ids)), map[ID]int{}
	for rank, id := range ids {
		if id == nil {
			numbers[rank] = topology.Unknown
			continue
		}
		if _, ok := known[*id]; !ok {
			known[*id] = len(known)
		}
		numbers[rank] = known[*id]
	}
	return numbers
}
