package executor

import (
	"cmp"
	"context"
	"fmt"

	"transferbench/internal/gpu"
	"transferbench/internal/kernel"
)

const (
	// A chunk is a whole number of cache lines, and each stage has a record with its barrier.
	chunkAlignment, stageBytes = 128, 16
	// The kernel keeps two stores in flight, and memory is only kept busy by several times as many loads.
	leastStages    = 8
	bestChunkBytes = 16 << 10
)

// tdm shapes the bulk-copy kernel: the blocks of a transfer take turns at chunks, each through a ring of shared memory.
type tdm struct {
	*Setup
	sharedBytes, chunkBytes, stages int
}

func newTDM(_ context.Context, setup *Setup) (Executor, error) {
	t := tdm{Setup: setup, sharedBytes: cmp.Or(setup.Options.TDM.SharedBytes, setup.Host().GPUs[setup.Device.Index].SharedBytes)}
	t.chunkBytes = min(bestChunkBytes, (t.sharedBytes/leastStages-stageBytes)/chunkAlignment*chunkAlignment)
	if t.chunkBytes <= 0 {
		return nil, fmt.Errorf("TDM_LDS_BYTES=%d is too small for a ring: it needs %d", t.sharedBytes, leastStages*(chunkAlignment+stageBytes))
	}
	t.stages = t.sharedBytes / (t.chunkBytes + stageBytes)
	return newKernels(setup, t, setup.Options.TDM.BlockOrder)
}

func (t tdm) parts(job *Job) ([]kernel.Part, error) {
	parts := make([]kernel.Part, job.Workers(t.Options.Data.BlockBytes))
	team := kernel.Team{Size: len(parts), Waves: 1, Unroll: 1}
	for member := range parts {
		parts[member] = team.Part(member, job.From, job.To, 0, job.Bytes)
	}
	return parts, nil
}

func (t tdm) tileBytes() int64 { return int64(t.chunkBytes) }

func (t tdm) launch(parts []kernel.Part, args kernel.TransferArgs) (kernel.ID, gpu.Launch) {
	return kernel.Bulk, gpu.Launch{
		Copies: 1, Blocks: len(parts), Threads: t.Options.TDM.BlockSize, SharedBytes: t.sharedBytes,
		Args: kernel.Bytes(&kernel.BulkArgs{TransferArgs: args, ChunkBytes: uint32(t.chunkBytes), Stages: uint32(t.stages)}),
	}
}
