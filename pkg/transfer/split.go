package transfer

import "slices"

// Span is a range of bytes within a transfer.
type Span struct{ Offset, Bytes int64 }

// Split shares bytes among sub-executors in whole blocks, as evenly as possible, larger shares last.
// It returns no empty span, so there are fewer spans than sub-executors when blocks run out.
func Split(bytes int64, subExecutors int, blockBytes int64) []Span {
	blocks := (bytes + blockBytes - 1) / blockBytes
	spans := make([]Span, min(int64(subExecutors), blocks))
	var offset int64
	for i := range spans {
		share := blocks / int64(len(spans)-i)
		spans[i] = Span{offset, min(bytes-offset, share*blockBytes)}
		offset += spans[i].Bytes
		blocks -= share
	}
	return spans
}

// WithSubExecutors returns copies of transfers that each have that many sub-executors.
func WithSubExecutors(transfers []Transfer, count int) []Transfer {
	transfers = slices.Clone(transfers)
	for i := range transfers {
		transfers[i].SubExecutors = count
	}
	return transfers
}
