package host

import (
	"slices"

	"golang.org/x/sys/unix"
)

// bind confines the calling thread to some CPUs, or leaves it alone if there are none.
func bind(cpus []int) error {
	var inherited unix.CPUSet
	if unix.SchedGetaffinity(0, &inherited) == nil {
		// Threads that a launcher crowded onto one core would stay there for milliseconds, unless they are first shut out of it.
		_ = setAffinity(slices.DeleteFunc(slices.Clone(cpus), inherited.IsSet))
	}
	return setAffinity(cpus)
}

func setAffinity(cpus []int) error {
	if len(cpus) == 0 {
		return nil
	}
	set := unix.NewCPUSet(slices.Max(cpus) + 1)
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return unix.SchedSetaffinityDynamic(0, set)
}
