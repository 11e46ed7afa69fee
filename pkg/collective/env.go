package collective

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"transferbench/internal/hostlist"
)

const (
	maxPort    = 65535
	maxSeconds = 1e9
	// Job steps of Slurm get a port each, from a range below the kernel's ephemeral ports.
	slurmFirstPort, slurmPorts, slurmPortsPerJob = 20000, 9000, 61
)

// Variable describes an environment variable for a help text.
type Variable struct{ Name, Help string }

// Variables lists the variables of ConfigFromEnv that users set.
func Variables() []Variable {
	return []Variable{
		{"TB_NUM_RANKS", "Number of ranks; 2 or more connects them by sockets"},
		{"TB_RANK", "This process's rank, from 0 (default: the launcher's, or 0)"},
		{"TB_MASTER_ADDR", "Name or IP address of rank 0; the other ranks need it"},
		{"TB_MASTER_PORT", "Port that rank 0 listens on (default 29500)"},
		{"TB_MASTER_IFACE", "Interface whose address rank 0 advertises"},
		{"TB_BIND_ADDR", "Address that rank 0 listens on (default: all)"},
		{"TB_TOKEN", "Secret that all socket ranks must share"},
		{"TB_MPI_LIBRARY", "Name or path of the MPI library; under srun, selects MPI instead of sockets"},
		{"TB_TIMEOUT", "Seconds that a rank or a driver call may stay silent (default 30)"},
		{"TB_JOIN_TIMEOUT", "Seconds to wait for all ranks to start (default 120)"},
	}
}

// ConfigFromEnv reads Variables and those of launchers through lookup, which is usually os.LookupEnv.
// It chooses sockets if TB_NUM_RANKS is 2 or more, MPI under mpirun or mpiexec, sockets under srun, and otherwise one rank.
//
// A bad timeout is left for Run to report when there are other ranks, so that they learn of it too.
func ConfigFromEnv(lookup func(name string) (string, bool)) (Config, error) {
	env := &environment{lookup: lookup}
	config := env.launcher()
	if size := env.integer("TB_NUM_RANKS", 1, MaxRanks, 1); size > 1 {
		config = env.explicitRanks(config, size)
	}
	if config.Mode == ModeSingle && env.integer("TB_RANK", 0, MaxRanks-1, 0) > 0 {
		env.fail(fmt.Errorf("TB_RANK=%s needs TB_NUM_RANKS of 2 or more", env.text("TB_RANK")))
	}
	if config.Mode == ModeSockets {
		config.Sockets = env.sockets(config)
	}
	if env.err != nil {
		return Config{}, env.err
	}
	config.Timeout = env.seconds("TB_TIMEOUT", DefaultTimeout)
	config.JoinTimeout = env.seconds("TB_JOIN_TIMEOUT", DefaultJoinTimeout)
	if config.Mode == ModeSingle {
		return config, env.err
	}
	config.invalid = env.err
	return config, nil
}

// environment reads variables, and keeps the first error. An empty variable counts as unset.
type environment struct {
	lookup func(string) (string, bool)
	err    error
}

func (e *environment) text(name string) string {
	value, _ := e.lookup(name)
	return strings.TrimSpace(value)
}

func (e *environment) has(name string) bool { return e.text(name) != "" }

func (e *environment) fail(err error) { e.err = cmp.Or(e.err, err) }

func (e *environment) integer(name string, low, high, unset int) int {
	if !e.has(name) {
		return unset
	}
	value, err := strconv.Atoi(e.text(name))
	if err != nil || value < low || value > high {
		e.fail(fmt.Errorf("%s=%s: want a whole number from %d to %d", name, e.text(name), low, high))
		return unset
	}
	return value
}

func (e *environment) seconds(name string, unset time.Duration) time.Duration {
	if !e.has(name) {
		return unset
	}
	if value, err := strconv.ParseFloat(e.text(name), 64); err == nil && value >= tickInterval.Seconds() && value <= maxSeconds {
		return time.Duration(value * float64(time.Second))
	}
	e.fail(fmt.Errorf("%s=%s: want a number of seconds, at least %v", name, e.text(name), tickInterval.Seconds()))
	return unset
}

// MPILibraries returns the names under which each family of MPI is looked for.
func MPILibraries(lookup func(name string) (string, bool)) (openMPI, mpich []string) {
	e := &environment{lookup: lookup}
	if library := e.text("TB_MPI_LIBRARY"); library != "" {
		return []string{library}, []string{library}
	}
	// Open MPI 4 and 5 share a library name but cannot stand in for each other. The launcher of 5 says where its own is.
	return slices.Compact([]string{filepath.Join(e.text("OMPI_LIBDIR_LOC"), "libmpi.so.40"), "libmpi.so.40"}),
		[]string{"libmpich.so.12", "libmpi.so.12", "libmpi_cray.so.12"}
}

// launcher reads what the process's launcher announced. The order matters: mpirun inside a Slurm allocation
// passes on the variables of the step that started its daemons.
func (e *environment) launcher() Config {
	openMPI, mpich := MPILibraries(e.lookup)
	// A batch script has SLURM_NTASKS and SLURM_PROCID too, but only the tasks of srun have a step.
	srun := e.has("SLURM_STEP_NUM_TASKS")
	switch {
	case e.has("OMPI_COMM_WORLD_SIZE"):
		return e.announced(ModeMPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", openMPI)
	case e.has("PMI_SIZE") && (!srun || e.has("MPI_LOCALNRANKS")):
		return e.announced(ModeMPI, "PMI_RANK", "PMI_SIZE", mpich)
	case srun && e.text("TB_MPI_LIBRARY") != "":
		return e.announced(ModeMPI, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", openMPI)
	case srun:
		return e.announced(ModeSockets, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", nil)
	case e.has("PMIX_RANK"):
		return Config{Mode: ModeMPI, Rank: e.integer("PMIX_RANK", 0, MaxRanks-1, 0), MPILibraries: append(openMPI, mpich...)}
	case e.has("PMI_ID"):
		return Config{Mode: ModeMPI, Rank: e.integer("PMI_ID", 0, MaxRanks-1, 0), MPILibraries: mpich}
	}
	return Config{Size: 1}
}

func (e *environment) announced(mode Mode, rankName, sizeName string, libraries []string) Config {
	size := e.integer(sizeName, 1, MaxRanks, 1)
	if size == 1 {
		return Config{Size: 1}
	}
	return Config{Mode: mode, Rank: e.integer(rankName, 0, size-1, 0), Size: size, Launched: true, MPILibraries: libraries}
}

func (e *environment) explicitRanks(launched Config, size int) Config {
	if !e.has("TB_RANK") && launched.Size > 1 && launched.Size != size {
		e.fail(fmt.Errorf("TB_NUM_RANKS is %d but the launcher started %d ranks", size, launched.Size))
	}
	return Config{Mode: ModeSockets, Rank: e.integer("TB_RANK", 0, size-1, launched.Rank), Size: size, Launched: launched.Size == size}
}

func (e *environment) sockets(config Config) SocketConfig {
	var step SocketConfig
	if e.text("SLURM_STEP_NUM_TASKS") == strconv.Itoa(config.Size) {
		step = e.slurmStep()
	}
	s := SocketConfig{
		Address:   cmp.Or(strings.Trim(e.text("TB_MASTER_ADDR"), "[]"), step.Address),
		Port:      e.integer("TB_MASTER_PORT", 1, maxPort, cmp.Or(step.Port, DefaultPort)),
		Interface: e.text("TB_MASTER_IFACE"),
		Bind:      strings.Trim(e.text("TB_BIND_ADDR"), "[]"),
		Token:     cmp.Or(e.text("TB_TOKEN"), step.Token),
	}
	if config.Rank != 0 && s.Address == "" {
		e.fail(errors.New("TB_MASTER_ADDR must give rank 0's name or address on every other rank"))
	}
	return s
}

// slurmStep finds rank 0 on the step's first node. The token is no secret; it keeps steps that share a port apart.
func (e *environment) slurmStep() SocketConfig {
	const maxID = 1<<32 - 1
	job, step := e.integer("SLURM_JOB_ID", 0, maxID, 0), e.integer("SLURM_STEP_ID", 0, maxID, 0)
	nodes, err := hostlist.Expand(e.text("SLURM_STEP_NODELIST"), MaxRanks)
	if err != nil {
		e.fail(fmt.Errorf("SLURM_STEP_NODELIST: %w", err))
		return SocketConfig{}
	}
	return SocketConfig{
		Address: nodes[0],
		Port:    slurmFirstPort + (job*slurmPortsPerJob+step)%slurmPorts,
		Token:   fmt.Sprintf("slurm step %d.%d", job, step),
	}
}
