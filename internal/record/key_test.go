package record_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	. "transferbench/internal/testenv/recordtest"
	"transferbench/pkg/transfer"
)

func keys(t *testing.T, tests ...[]transfer.Transfer) (list []string) {
	t.Helper()
	for _, cell := range (Run{Cluster: Cluster(4, 8), Tests: tests}).Result(t).Cells {
		if cell.Kind == record.OfTransfer {
			list = append(list, cell.Key)
		}
	}
	return list
}

// Stored baselines hold these very keys.
func TestKeysNeverChange(t *testing.T) {
	there, back := Copy(0, 0, 1), Copy(0, 1, 0)
	assert.Equal(t, []string{
		"R0G0->R0G0->R0G1 x8 268435456B",
		"R0G0->R0G0->R0G1 x8 268435456B #2",
		"N->R0G0->R0G1+N->R0G1->R0G0 1000laps",
		"R0G0->R0G0->R0G1 x8 268435456B of2:fe6e6997",
		"R0G1->R0G1->R0G0 x8 268435456B of2:fe6e6997",
	}, keys(t, append(Alone(there, there, PingPong(0, 1)), []transfer.Transfer{there, back})...))
}

func TestKeysTellCompanyApart(t *testing.T) {
	link := Send(0, 0, 1, 0)
	companies := [][]transfer.Transfer{
		{},
		{Send(1, 0, 0, 0)},
		{Send(2, 0, 3, 0)},
		{Send(2, 0, 1, 0)},
		{Send(0, 0, 2, 0)},
		{Send(0, 1, 1, 1)},
		AllToAll(1, 8)[0],
	}
	seen := map[string]bool{}
	for _, company := range companies {
		seen[keys(t, append([]transfer.Transfer{link}, company...))[0]] = true
	}
	assert.Len(t, seen, len(companies))
}

func TestKeysSurviveOrder(t *testing.T) {
	tests := slices.Concat(AllToAll(2, 3), NICPairs(3, 2), Alone(Copy(0, 0, 1)))
	forward := keys(t, tests...)
	slices.Reverse(tests)
	for _, test := range tests {
		slices.Reverse(test)
	}
	assert.ElementsMatch(t, forward, keys(t, tests...))
}

func TestCompanySurvivesRenumberedRanks(t *testing.T) {
	one := keys(t, []transfer.Transfer{Send(0, 0, 1, 0), Send(2, 0, 1, 0)})
	other := keys(t, []transfer.Transfer{Send(3, 0, 0, 0), Send(1, 0, 0, 0)})
	assert.Equal(t, record.Unranked(one[0]), record.Unranked(other[0]))
}

func TestKeysNameSweptOptionsButNotSearchedCounts(t *testing.T) {
	var result record.Result
	w, options := record.NewWriter(result.Add), transfer.DefaultOptions(&Cluster(1, 1)[0])
	require.NoError(t, w.Run(record.Run{}, &options))
	options.Iterations = 50
	require.NoError(t, w.Settings(map[string]string{"NUM_ITERATIONS": "50"}, &options))
	measured := &transfer.Result{Transfers: []transfer.TransferResult{{Transfer: Copy(0, 0, 1)}}}
	swept := options
	swept.GFX.Unroll, swept.GFX.BlockSize = 2, 512
	require.NoError(t, w.Interim(1, &swept, measured))
	require.NoError(t, w.Test(1, &swept, measured))
	require.NoError(t, w.Search(2, &options, measured))

	require.Len(t, result.Cells, 2)
	assert.Equal(t, "R0G0->R0G0->R0G1 x8 268435456B GFX_BLOCK_SIZE=512 GFX_UNROLL=2", result.Cells[0].Key)
	assert.Equal(t, "R0G0->R0G0->R0G1 x0 268435456B", result.Cells[1].Key)
	assert.Equal(t, 8, result.Cells[1].SubExecutors)
	assert.Equal(t, "50", result.Run.Settings["NUM_ITERATIONS"])
}

func TestPlacesOfPaths(t *testing.T) {
	run := record.Run{Ranks: record.Ranks(Cluster(2, 2))}
	nics := &[2]record.Place{{Rank: 0, Hardware: record.NIC, Index: 1}, {Rank: 1, Hardware: record.NIC}}
	for _, c := range []struct {
		cell         record.Cell
		shape, where string
		reach        record.Reach
	}{
		{record.Cell{Path: "R0G1->R0D1.2->R0D0"}, "G*->D*->D*", "node00 GPU 1 (0000:15:00.0) -> CPU 0", record.WithinHost},
		{record.Cell{Path: "N->R1C0->R1H0R1C0"}, "N->C*->H*C*", "node01 CPU 0", record.WithinDevice},
		{record.Cell{Path: "R0C0->R0N1B.0->R1C1", NICs: nics}, "C*->N*->C*",
			"node00 CPU 0 -> NIC 1 mlx5_1 (0000:19:00.0) -> node01 NIC 0 mlx5_0 (0000:09:00.0) -> CPU 1", record.AcrossRanks},
		{record.Cell{Path: "N->R0C0->R0C0+N->R0G1->R0C0"}, "N->C*->C*+N->G*->C*", "node00 CPU 0 -> GPU 1 (0000:15:00.0)", record.WithinHost},
		{record.Cell{Path: "R1T0"}, "T*", "node01 GPU 0 (0000:05:00.0)", record.WithinDevice},
		{record.Cell{Path: "R1"}, "", "node01", record.WithinDevice},
		{record.Cell{Path: "R7G9->R7G9->N"}, "G*->G*->N", "rank 7 GPU 9", record.WithinDevice},
	} {
		assert.Equal(t, c.shape, c.cell.Shape())
		assert.Equal(t, c.where, run.Where(&c.cell))
		assert.Equal(t, c.reach, c.cell.Reach(), c.cell.Path)
	}
}
