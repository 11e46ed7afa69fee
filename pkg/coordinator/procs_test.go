package coordinator

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/pkg/collective"
	"transferbench/pkg/transfer"
)

func TestGOMAXPROCSIsRaisedOnlyOnRequest(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	line, err := transfer.Parse("1 2 (C0->C0->C0)")
	require.NoError(t, err)
	for _, raise := range []bool{false, true} {
		require.NoError(t, collective.Run(t.Context(), collective.Config{}, func(ctx context.Context, g *collective.Group) error {
			r, err := Open(ctx, g, Config{SkipGPUs: true, RaiseGOMAXPROCS: raise})
			require.NoError(t, err)
			transfers, err := line.Expand(r.Cluster(), 4<<20)
			require.NoError(t, err)
			result, err := r.Run(ctx, Test{Transfers: transfers, Options: transfer.DefaultOptions(r.local())})
			require.NoError(t, err)

			assert.Equal(t, raise, runtime.GOMAXPROCS(0) > 1)
			if doubts := fmt.Sprint(result.Transfers[0].Doubts); raise {
				assert.NotContains(t, doubts, "GOMAXPROCS")
			} else {
				assert.Contains(t, doubts, "take turns")
			}
			return r.Close(ctx)
		}))
	}
}
