package hip

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAJoinedFabricHasAnIdentity(t *testing.T) {
	joined := fabricInfo{version: unreported, physicalPod: [16]byte{1}, virtualPod: 4, stateOf16: stateReady}
	id, err := joined.identity()
	require.NoError(t, err)
	assert.EqualValues(t, 4, id.Virtual)

	for name, spoil := range map[string]func(*fabricInfo){
		"later version":     func(f *fabricInfo) { f.version = 2 },
		"no virtual pod":    func(f *fabricInfo) { f.virtualPod = unreported },
		"zero physical pod": func(f *fabricInfo) { f.physicalPod = [16]byte{} },
		"placeholder pod":   func(f *fabricInfo) { f.physicalPod = [16]byte(bytes.Repeat([]byte{0x99}, 16)) },
		"unknown fabric":    func(f *fabricInfo) { f.fabricType = fabricUnknown },
		// The tenth local accelerator lies where the short layout has its state.
		"only configured":          func(f *fabricInfo) { f.stateOf16, f.stateOf8 = 1, stateActive },
		"short layout, not active": func(f *fabricInfo) { f.beyond = untouched },
	} {
		info := joined
		spoil(&info)
		_, err := info.identity()
		assert.Error(t, err, name)
	}
}
