package sysfs

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestList(t *testing.T) {
	assert.Equal(t, []int{0, 1, 2, 8, 10, 11}, List("0-2,8,10-11"))
	assert.Empty(t, List(""))
}

func TestNumber(t *testing.T) {
	for text, want := range map[string]float64{"2.5 GT/s PCIe": 2.5, "32768K": 32768, "-1": -1, "Unknown": 0, "": 0} {
		assert.InDelta(t, want, Number(text), 0, text)
	}
}

func TestNumberedIsInNumericOrder(t *testing.T) {
	dir := At(fstest.MapFS{"a/node10": {}, "a/node2": {}, "a/nodes": {}, "a/7": {}}, "a")
	assert.Equal(t, []int{2, 10}, dir.Numbered("node"))
	assert.Empty(t, dir.Sub("absent").Numbered("node"))
}
