package mpi

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"transferbench/internal/testenv"
)

// compiles has an MPI's own compiler wrapper check conditions against its header.
func compiles(t *testing.T, compiler string, conditions ...string) {
	t.Helper()
	source := "#include <mpi.h>\n"
	for _, condition := range append(conditions,
		fmt.Sprint("MPI_THREAD_SERIALIZED == ", threadSerialized),
		fmt.Sprint("MPI_MAX_ERROR_STRING <= ", maxErrorString),
		fmt.Sprint("sizeof(MPI_Request) <= ", handleBytes),
		fmt.Sprint("sizeof(MPI_Comm) <= ", handleBytes),
		fmt.Sprint("sizeof(MPI_Status) <= ", statusBytes),
		"MPI_SUCCESS == 0",
	) {
		source += fmt.Sprintf("_Static_assert(%s, %[1]q);\n", condition)
	}
	command := exec.Command(testenv.NeedProgram(t, compiler), "-fsyntax-only", "-c", "-x", "c", "-")
	command.Stdin = strings.NewReader(source)
	testenv.Run(t, command)
}

func TestConstantsMatchMPICH(t *testing.T) {
	a := mpichABI()
	compiles(t, "mpicc.mpich",
		fmt.Sprint("MPI_COMM_WORLD == ", a.commWorld),
		fmt.Sprint("MPI_BYTE == ", a.byteType),
		fmt.Sprint("MPI_BOR == ", a.bitwiseOr),
		fmt.Sprint("MPI_ERRORS_RETURN == ", a.errorsReturn),
		fmt.Sprint("MPI_ANY_SOURCE == ", a.anySource))
}

func TestConstantsMatchOpenMPI(t *testing.T) {
	compiles(t, "mpicc.openmpi", fmt.Sprint("MPI_ANY_SOURCE == ", openMPIAnySource))
}
