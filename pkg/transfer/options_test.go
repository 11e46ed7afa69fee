package transfer_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

func readOptions(assignments ...string) (transfer.Options, error) {
	values := map[string]string{}
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		values[name] = value
	}
	options := transfer.DefaultOptions(&topology.Host{})
	err := settings.Read(func(name string) (string, bool) { return values[name], true }, options.Variables()...)
	return options, err
}

func TestVariablesSetOptions(t *testing.T) {
	options, err := readOptions("NUM_ITERATIONS=1K", "NIC_CHUNK_BYTES=4G", "BLOCK_BYTES=4KB", "USE_SINGLE_STREAM=no",
		"FILL_PATTERN=0xA1b2C3", "CU_MASK=12-10,5,11", "GFX_SE_TYPE=1", "GFX_KERNEL=-1", "FILL_COMPRESS=50,,50")
	require.NoError(t, err)
	assert.Equal(t, 1024, options.Iterations)
	assert.Equal(t, int64(4<<30), options.NIC.ChunkBytes)
	assert.Equal(t, int64(4096), options.Data.BlockBytes)
	assert.False(t, options.SingleStream)
	assert.Equal(t, []byte{0xC3, 0xB2, 0xA1}, options.Data.FillPattern)
	assert.Equal(t, []int{5, 10, 11, 12}, options.GFX.CUMask)
	assert.True(t, options.GFX.WaveSubExecutors)
	assert.Equal(t, transfer.AutoKernel, options.GFX.Kernel)
	assert.Equal(t, []int{50, 50}, options.Data.FillCompress)

	var written []string
	for _, v := range options.Variables() {
		written = append(written, v.Name+"="+v.Value())
	}
	assert.Subset(t, written, []string{"FILL_PATTERN=A1B2C3", "CU_MASK=5,10-12"})
	again, err := readOptions(written...)
	require.NoError(t, err)
	assert.Equal(t, options, again)
}

func TestVariablesRefuse(t *testing.T) {
	for _, assignment := range []string{
		"NUM_ITERATIONS=ten", "NUM_SUBITERATIONS=-1", "NUM_WARMUPS=-1", "BLOCK_BYTES=-4", "BLOCK_BYTES=6", "BYTE_OFFSET=2",
		"FILL_PATTERN=ABC", "FILL_PATTERN=XY", "FILL_PATTERN=0x", "FILL_COMPRESS=50,40", "FILL_COMPRESS=110,-10", "FILL_COMPRESS=50,10,10,10,10,10",
		"GFX_BLOCK_ORDER=3", "GFX_BLOCK_SIZE=0", "GFX_BLOCK_SIZE=96", "GFX_KERNEL=2", "GFX_SE_TYPE=2", "GFX_TEMPORAL=4", "GFX_UNROLL=0",
		"GFX_UNROLL=9", "GFX_WAVE_ORDER=7", "GFX_WORD_SIZE=3", "CU_MASK=-1", "CU_MASK=0-99999", "CU_MASK=a", "XCC_PREF_TABLE=0,-1",
		"TDM_BLOCK_SIZE=48", "TDM_LDS_BYTES=-1", "IB_PORT_NUMBER=256", "IP_ADDRESS_FAMILY=5", "ROCE_VERSION=3", "NIC_CHUNK_BYTES=0",
		"NIC_CQ_POLL_BATCH=0", "NIC_SERVICE_LEVEL=16", "NIC_TRAFFIC_CLASS=256", "PNP_FLAG_BUFFER=0", "PNP_SPIN_LIMIT=0",
	} {
		_, err := readOptions(assignment)
		assert.ErrorContains(t, err, assignment+": ")
	}
}

func TestValidateHoldsOptionsSetInCode(t *testing.T) {
	options := transfer.DefaultOptions(&topology.Host{Runtime: topology.Runtime{Vendor: topology.NVIDIA}})
	require.NoError(t, options.Validate())
	options.GFX.Unroll = 12
	assert.ErrorContains(t, options.Validate(), "GFX_UNROLL=12: must be one of")
}

// An option without a variable would be neither checked, nor compared between ranks, nor recorded.
func TestEveryOptionHasAVariable(t *testing.T) {
	var count func(reflect.Type) int
	count = func(group reflect.Type) (fields int) {
		if group.Kind() != reflect.Struct {
			return 1
		}
		for field := range group.Fields() {
			fields += count(field.Type)
		}
		return fields
	}
	assert.Len(t, new(transfer.Options).Variables(), count(reflect.TypeFor[transfer.Options]()))
}

func BenchmarkValidate(b *testing.B) {
	options := transfer.DefaultOptions(&topology.Host{})
	for b.Loop() {
		require.NoError(b, options.Validate())
	}
}
