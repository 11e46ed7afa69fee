package pod_test

import (
	"fmt"

	"transferbench/pkg/pod"
)

// Ranks 0 and 3 are in one pod, rank 1 is in another, and rank 2 in none.
func Example() {
	first, second := pod.ID{Physical: [16]byte{0xa1}}, pod.ID{Physical: [16]byte{0xa1}, Virtual: 7}
	fmt.Println(pod.Number([]*pod.ID{&first, &second, nil, &first}))
	// Output: [0 1 -1 0]
}
