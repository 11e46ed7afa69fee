package preset

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"transferbench/pkg/transfer"
)

// A replay is a configuration file that holds each test before it runs, in case the test brings the host down.
// The sweep matters more than its replay, so a file that cannot be written is only a warning.
type replay struct {
	bench *Bench
	file  *os.File
}

func openReplay(b *Bench, path string) *replay {
	r := &replay{bench: b}
	if !b.writesFiles {
		return r
	}
	if b.ranked() {
		path += ".R" + strconv.Itoa(b.rank())
	}
	// The default is in a folder that anyone can write to, so it may have been made a link or a pipe.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o644)
	if r.file = file; r.check(err) {
		b.Printf("Sweep configuration saved to: %s\n", path)
	}
	return r
}

func (r *replay) add(number int, transfers []transfer.Transfer) {
	if r.file != nil {
		_, err := fmt.Fprintf(r.file, "# Test %d\n%s\n", number, transfer.FormatLine(transfers))
		r.check(err)
	}
}

func (r *replay) close() {
	if r.file != nil {
		r.check(r.file.Close())
	}
}

func (r *replay) check(err error) bool {
	if err != nil {
		r.bench.Warn("The sweep is not being saved to SWEEP_FILE: %v", err)
	}
	return err == nil
}
