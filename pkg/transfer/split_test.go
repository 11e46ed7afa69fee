package transfer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestSplit(t *testing.T) {
	assert.Equal(t, []Span{{0, 349440}, {349440, 349440}, {698880, 349696}}, Split(1048576, 3, 256))
	assert.Equal(t, []Span{{0, 256}, {256, 256}, {512, 488}}, Split(1000, 3, 256))
	assert.Equal(t, []Span{{0, 256}, {256, 256}}, Split(512, 4, 256))
}

func TestSplitCoversEachByteOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := Transfer{Bytes: 4 * rapid.Int64Range(1, 1<<36).Draw(t, "floats"), SubExecutors: rapid.IntRange(1, 500).Draw(t, "count")}
		block := 4 * rapid.Int64Range(1, 1<<12).Draw(t, "block")
		spans := Split(whole.Bytes, whole.SubExecutors, block)
		assert.Len(t, spans, whole.Workers(block))
		var end int64
		for _, span := range spans {
			assert.Equal(t, end, span.Offset)
			assert.Positive(t, span.Bytes)
			assert.Zero(t, span.Offset%block)
			end += span.Bytes
		}
		assert.Equal(t, whole.Bytes, end)
	})
}
