package collective

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func configFrom(assignments string) (Config, error) {
	env := map[string]string{}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		env[name] = value
	}
	return ConfigFromEnv(func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	})
}

const (
	batch = "SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0 "
	srun  = "SLURM_JOB_ID=7 SLURM_STEP_ID=1 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=2 SLURM_STEP_NODELIST=gpu[08-09],x "
)

func TestTheLauncherDecidesTheMode(t *testing.T) {
	for env, want := range map[string]Config{
		"":                       {Size: 1},
		"TB_NUM_RANKS= TB_RANK=": {Size: 1},
		batch:                    {Size: 1},
		"OMPI_COMM_WORLD_SIZE=1": {Size: 1},
		"OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_RANK=2":         {Mode: ModeMPI, Rank: 2, Size: 3},
		"PMI_SIZE=3 PMI_RANK=1 TB_NUM_RANKS=1":                  {Mode: ModeMPI, Rank: 1, Size: 3},
		"PMIX_RANK=5":                                           {Mode: ModeMPI, Rank: 5},
		"TB_NUM_RANKS=2":                                        {Mode: ModeSockets, Size: 2},
		"PMI_SIZE=3 PMI_RANK=1 TB_NUM_RANKS=3 TB_MASTER_ADDR=a": {Mode: ModeSockets, Rank: 1, Size: 3},
		srun:                                 {Mode: ModeSockets, Rank: 2, Size: 4},
		srun + "PMI_SIZE=4 PMI_RANK=2":       {Mode: ModeSockets, Rank: 2, Size: 4},
		srun + "PMIX_RANK=2":                 {Mode: ModeSockets, Rank: 2, Size: 4},
		srun + "TB_MPI_LIBRARY=libmpi.so.40": {Mode: ModeMPI, Rank: 2, Size: 4},
		srun + "PMI_SIZE=8 PMI_RANK=5 MPI_LOCALNRANKS=2":       {Mode: ModeMPI, Rank: 5, Size: 8},
		srun + "OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_RANK=5": {Mode: ModeMPI, Rank: 5, Size: 8},
	} {
		got, err := configFrom(env)
		require.NoError(t, err, env)
		assert.Equal(t, want, Config{Mode: got.Mode, Rank: got.Rank, Size: got.Size}, env)
	}
}

func TestSocketSettings(t *testing.T) {
	config, err := configFrom("TB_NUM_RANKS=2 TB_RANK=1 TB_MASTER_ADDR=[::1] TB_TOKEN=t TB_TIMEOUT=1.5")
	require.NoError(t, err)
	assert.Equal(t, SocketConfig{Address: "::1", Port: 29500, Token: "t"}, config.Sockets)
	assert.Equal(t, 1500*time.Millisecond, config.Timeout)
	assert.Equal(t, 120*time.Second, config.JoinTimeout)

	spelt, err := configFrom("TB_TIMEOUT=90s TB_JOIN_TIMEOUT=5m")
	require.NoError(t, err)
	assert.Equal(t, []time.Duration{90 * time.Second, 5 * time.Minute}, []time.Duration{spelt.Timeout, spelt.JoinTimeout})

	first, err := configFrom(srun)
	require.NoError(t, err)
	second, err := configFrom(srun + "SLURM_STEP_ID=2")
	require.NoError(t, err)
	assert.True(t, first.Launched)
	assert.False(t, config.Launched)
	assert.Equal(t, "gpu08", first.Sockets.Address)
	assert.NotEqual(t, first.Sockets.Port, second.Sockets.Port)
	assert.NotEqual(t, first.Sockets.Token, second.Sockets.Token)
}

func TestBadVariablesAreNamed(t *testing.T) {
	for env, want := range map[string]string{
		"TB_NUM_RANKS=0":                       "TB_NUM_RANKS=0",
		"TB_NUM_RANKS=-2":                      "TB_NUM_RANKS=-2",
		"TB_NUM_RANKS=two":                     "TB_NUM_RANKS=two",
		"TB_NUM_RANKS=2 TB_RANK=2":             "TB_RANK=2: must be 0 to 1",
		"TB_NUM_RANKS=2 TB_RANK=1":             "TB_MASTER_ADDR",
		"TB_RANK=1":                            "TB_RANK=1 needs TB_NUM_RANKS",
		"TB_NUM_RANKS=2 TB_MASTER_PORT=70000":  "TB_MASTER_PORT=70000",
		"TB_NUM_RANKS=2 PMI_SIZE=3 PMI_RANK=0": "the launcher started 3",
		"TB_TIMEOUT=0":                         "TB_TIMEOUT=0",
		"TB_JOIN_TIMEOUT=NaN":                  "TB_JOIN_TIMEOUT=NaN",
	} {
		_, err := configFrom(env)
		assert.ErrorContains(t, err, want, env)
	}
}
