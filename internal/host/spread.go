package host

import "context"

const (
	// bytesPerThread is the least work that pays for waking a thread.
	bytesPerThread = 1 << 20
	// busiestSpread is enough threads to saturate the memory of a node.
	busiestSpread = 32
)

// part is a range of bytes.
type part struct{ start, end int }

// divide cuts bytes into parts for at most that many threads, so that no two fault in the same huge page.
func divide(bytes, threads int) []part {
	threads = max(1, min(threads, busiestSpread, bytes/bytesPerThread))
	share := int(roundUp(int64(bytes+threads-1)/int64(threads), hugePageBytes))
	var parts []part
	for start := 0; start < bytes; start += share {
		parts = append(parts, part{start, min(start+share, bytes)})
	}
	return parts
}

// Spread shares work on a number of bytes among this rank's cores of a node. Each call of work covers at most 1 MiB,
// from a multiple of that on. Of several errors it returns the one nearest the start.
// Little work is done by the caller itself.
func (p *Pool) Spread(ctx context.Context, node, bytes int, work func(start, end int) error) error {
	if bytes <= bytesPerThread {
		return work(0, bytes)
	}
	parts := divide(bytes, p.crew(node).cores)
	tasks, failures := make([]Task, len(parts)), make([]error, len(parts))
	for i, part := range parts {
		tasks[i] = Task{Node: node, Run: func(ctx context.Context) error {
			for start := part.start; start < part.end && failures[i] == nil; start += bytesPerThread {
				if failures[i] = context.Cause(ctx); failures[i] == nil {
					failures[i] = work(start, min(start+bytesPerThread, part.end))
				}
			}
			return nil
		}}
	}
	if err := p.Run(ctx, tasks); err != nil {
		return err
	}
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}
