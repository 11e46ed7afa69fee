package output

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

// Place is where a command runs: what output paths refer to.
type Place struct {
	// Host and Job replace %h and %j.
	Host, Job string
	// Stdout receives an output whose path is "-".
	Stdout io.Writer
}

// Format is a kind of output file.
type Format struct {
	Name string
	// Mark matches the start of a file that an earlier run wrote. No other file is overwritten.
	Mark *regexp.Regexp
	// Atomic keeps the earlier content until the new is complete, for a file that is read at any moment.
	Atomic bool
}

// stdout is the path of standard output.
const stdout = "-"

// markBytes is how far into a file its mark may lie.
const markBytes = 512

// File is an output that no other run can write to until it is closed.
type File struct {
	io.Writer
	file *os.File
	// replace is the path to rename the finished content to, if it is not written in place.
	replace string
}

// Create claims a path for an output. It fails, leaving the file as it was, if the path cannot be written,
// if another run is writing to it, or if it holds anything but an earlier output of the same format.
func (p Place) Create(pattern string, format Format) (*File, error) {
	if pattern == stdout {
		return &File{Writer: p.Stdout}, nil
	}
	path, err := p.expand(pattern)
	if err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, a named pipe that nobody reads would hold the run for ever.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, fmt.Errorf("cannot write the %s: %w", format.Name, err)
	}
	f := &File{Writer: file, file: file}
	if err := f.claim(format); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot write the %s to %s: %w", format.Name, path, err), file.Close())
	}
	return f, nil
}

func (p Place) expand(pattern string) (string, error) {
	if p.Job == "" && strings.Contains(strings.ReplaceAll(pattern, "%%", ""), "%j") {
		return "", fmt.Errorf("%s: %%j stands for a scheduler's job, and this is not one", pattern)
	}
	name := strings.NewReplacer("/", "_").Replace
	return strings.NewReplacer("%%", "%", "%h", name(p.Host), "%j", name(p.Job)).Replace(pattern), nil
}

func (f *File) claim(format Format) error {
	info, err := f.file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err // a pipe or device holds nothing that could be lost
	}
	// Some cluster file systems have no locks; only a lock that is held says that there is another writer.
	if err := unix.Flock(int(f.file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return errors.New("another run or output is writing to it; %h or %j in the name gives each its own")
	}
	start, err := readStart(f.file.Name())
	if err != nil {
		return err
	}
	if len(start) > 0 && !format.Mark.Match(start) {
		return errors.New("the file exists and is not an earlier one; remove it or choose another name")
	}
	if !format.Atomic {
		return f.file.Truncate(0)
	}
	if f.replace, err = filepath.EvalSymlinks(f.file.Name()); err != nil {
		return err
	}
	return unix.Access(filepath.Dir(f.replace), unix.W_OK)
}

func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	start, err := io.ReadAll(io.LimitReader(file, markBytes))
	return start, errors.Join(err, file.Close())
}

// Fill writes the whole content and closes the file.
func (f *File) Fill(write func(io.Writer) error) error {
	if f.replace != "" {
		return errors.Join(replace(f.replace, write), f.Close())
	}
	return errors.Join(buffered(f, write), f.Close())
}

// Close gives the path up. A network file system may report a full disk only now.
func (f *File) Close() error {
	file := f.file
	if file == nil {
		return nil
	}
	f.file = nil
	return file.Close()
}

func replace(path string, write func(io.Writer) error) error {
	next, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	if err := errors.Join(buffered(next, write), next.Chmod(0o644), next.Close()); err != nil {
		return errors.Join(err, os.Remove(next.Name()))
	}
	return os.Rename(next.Name(), path)
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(w, 1<<16)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}
