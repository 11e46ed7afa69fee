package collective

import (
	"fmt"
	"path/filepath"
	"slices"

	"transferbench/internal/hostlist"
	"transferbench/pkg/settings"
)

// Job steps of Slurm get a port each, from a range below the kernel's ephemeral ports.
const slurmFirstPort, slurmPorts, slurmPortsPerJob = 20000, 9000, 61

// MPILibraries returns the names under which each family of MPI is looked for.
func MPILibraries(lookup settings.Lookup) (openMPI, mpich []string) {
	var library string
	if _ = settings.Read(lookup, libraryVariable(&library)); library != "" { // any text will do
		return []string{library}, []string{library}
	}
	// Open MPI 4 and 5 share a library name but cannot stand in for each other. The launcher of 5 says where its own is.
	return slices.Compact([]string{filepath.Join(lookup.Get("OMPI_LIBDIR_LOC"), "libmpi.so.40"), "libmpi.so.40"}),
		[]string{"libmpich.so.12", "libmpi.so.12", "libmpi_cray.so.12"}
}

// launcher reads what the process's launcher announced. The order matters: mpirun inside a Slurm allocation
// passes on the variables of the step that started its daemons.
func (e *environment) launcher() Config {
	openMPI, mpich := MPILibraries(e.Lookup)
	// A batch script has SLURM_NTASKS and SLURM_PROCID too, but only the tasks of srun have a step.
	srun := e.has("SLURM_STEP_NUM_TASKS")
	switch {
	case e.has("OMPI_COMM_WORLD_SIZE"):
		return e.announced(ModeMPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", openMPI)
	case e.has("PMI_SIZE") && (!srun || e.has("MPI_LOCALNRANKS")):
		return e.announced(ModeMPI, "PMI_RANK", "PMI_SIZE", mpich)
	case srun && e.has("TB_MPI_LIBRARY"):
		return e.announced(ModeMPI, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", openMPI)
	case srun:
		return e.announced(ModeSockets, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", nil)
	case e.has("PMIX_RANK"):
		return Config{Mode: ModeMPI, Rank: e.integer("PMIX_RANK", 0, MaxRanks-1), MPILibraries: append(openMPI, mpich...)}
	case e.has("PMI_ID"):
		return Config{Mode: ModeMPI, Rank: e.integer("PMI_ID", 0, MaxRanks-1), MPILibraries: mpich}
	}
	return Config{Size: 1}
}

func (e *environment) announced(mode Mode, rankName, sizeName string, libraries []string) Config {
	size := e.integer(sizeName, 1, MaxRanks)
	if size == 1 {
		return Config{Size: 1}
	}
	return Config{Mode: mode, Rank: e.integer(rankName, 0, size-1), Size: size, Launched: true, MPILibraries: libraries}
}

// slurmStep finds rank 0 on the step's first node. The token is no secret; it keeps steps that share a port apart.
func (e *environment) slurmStep() SocketConfig {
	const maxID = 1<<32 - 1
	job, step := e.integer("SLURM_JOB_ID", 0, maxID), e.integer("SLURM_STEP_ID", 0, maxID)
	nodes, err := hostlist.Expand(e.Get("SLURM_STEP_NODELIST"), MaxRanks)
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

// integer reads one of a launcher's variables. One that is unset or wrong counts as low.
func (e *environment) integer(name string, low, high int) int {
	value := low
	if err := settings.Read(e.Lookup, settings.Int(name, &value, settings.Between(low, high), "")); err != nil {
		e.fail(err)
		return low
	}
	return value
}
