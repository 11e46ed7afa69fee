// Package sysfs reads the one-value files of /sys and /proc.
//
// Containers and sandboxes hide many of them, so a file that cannot be read gives a zero value instead of an error.
package sysfs

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Dir is a directory of a file system that is rooted at "/".
type Dir struct {
	root fs.FS
	path string
}

// At returns the directory with that path, which has no leading slash.
func At(root fs.FS, elements ...string) Dir { return Dir{root, path.Join(elements...)} }

// Sub returns a directory below this one.
func (d Dir) Sub(elements ...string) Dir {
	return At(d.root, d.path, path.Join(elements...))
}

// Has reports whether the directory has such an entry.
func (d Dir) Has(name string) bool {
	_, err := fs.Stat(d.root, path.Join(d.path, name))
	return err == nil
}

// Text returns a file's content without surrounding space.
func (d Dir) Text(name string) string {
	content, _ := fs.ReadFile(d.root, path.Join(d.path, name))
	return strings.TrimSpace(string(content))
}

// Link returns the target of a symbolic link.
func (d Dir) Link(name string) string {
	target, _ := fs.ReadLink(d.root, path.Join(d.path, name))
	return target
}

// Number returns the number that a file starts with.
func (d Dir) Number(name string) float64 { return Number(d.Text(name)) }

// Field returns the first value with that key in a file of "key: value" lines.
func (d Dir) Field(name, key string) string {
	for line := range strings.Lines(d.Text(name)) {
		if found, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(found) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Numbered returns, in ascending order, N of each entry that is named prefix + N.
func (d Dir) Numbered(prefix string) []int {
	entries, _ := fs.ReadDir(d.root, d.path)
	var numbers []int
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), prefix)
		if number, err := strconv.Atoi(suffix); ok && err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// PCIAddress returns the PCI function that the device behind a class link belongs to.
func (d Dir) PCIAddress(link string) string {
	for _, element := range slices.Backward(strings.Split(d.Link(link), "/")) {
		if pciAddress.MatchString(element) {
			return element
		}
	}
	return ""
}

var leadingNumber = regexp.MustCompile(`^-?\d+(\.\d+)?`)

// Number returns the number that a text such as "16.0 GT/s PCIe" starts with.
func Number(text string) float64 {
	number, _ := strconv.ParseFloat(leadingNumber.FindString(text), 64)
	return number
}

// List expands a list of CPUs or nodes such as "0-3,8".
func List(text string) []int {
	var members []int
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		first, err := strconv.Atoi(from)
		if err != nil {
			continue
		}
		last := first
		if isRange {
			last = int(Number(to))
		}
		for member := first; member <= last; member++ {
			members = append(members, member)
		}
	}
	return members
}
