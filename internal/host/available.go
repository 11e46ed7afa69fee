package host

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"transferbench/internal/sysfs"
)

// cgroupFiles is where one version of cgroups keeps its memory figures.
type cgroupFiles struct {
	// controller is how /proc/self/cgroup names the hierarchy.
	controller, mount string
	limit, usage      string
	// statPrefix marks the lines of memory.stat that include child groups.
	statPrefix string
}

var cgroupVersions = []cgroupFiles{
	{"", "sys/fs/cgroup", "memory.max", "memory.current", ""},
	{"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
}

// Available returns how many more bytes the process can use: what the host has available, or less
// if a cgroup that it is in is nearer its limit. The file system is rooted at "/".
func Available(root fs.FS) (int64, error) {
	kibibytes, ok := figure(sysfs.At(root, "proc").Text("meminfo"), "MemAvailable:")
	if !ok {
		return 0, errors.New("read the available host memory: /proc/meminfo has no MemAvailable")
	}
	available := kibibytes << 10

	for line := range strings.Lines(sysfs.At(root, "proc/self").Text("cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		for _, version := range cgroupVersions {
			if slices.Contains(strings.Split(controllers, ","), version.controller) {
				available = version.narrow(root, path.Join("/", group), available)
			}
		}
	}
	return available, nil
}

// narrow lowers a number of bytes to the headroom of a group and of each of its ancestors.
// A container may see its own group at the mount point, so groups that are missing are skipped.
func (c cgroupFiles) narrow(root fs.FS, group string, bytes int64) int64 {
	dir := sysfs.At(root, c.mount, group)
	if limit, err := strconv.ParseInt(dir.Text(c.limit), 10, 64); err == nil {
		usage, _ := strconv.ParseInt(dir.Text(c.usage), 10, 64)
		if limit-usage < bytes {
			// The page cache counts as used, but gives way.
			stat := dir.Text("memory.stat")
			active, _ := figure(stat, c.statPrefix+"active_file")
			inactive, _ := figure(stat, c.statPrefix+"inactive_file")
			bytes = min(bytes, max(limit-usage+active+inactive, 0))
		}
	}
	if group == "/" {
		return bytes
	}
	return c.narrow(root, path.Dir(group), bytes)
}

// figure finds the number that follows a name at the start of a line.
func figure(text, name string) (int64, bool) {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == name {
			n, err := strconv.ParseInt(fields[1], 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}
