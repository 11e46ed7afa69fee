package testenv

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Launcher is a way to start the ranks of a job.
type Launcher string

// The launchers. All keep to the loopback interface.
const (
	Sockets  Launcher = "sockets"
	OpenMPI4 Launcher = "openmpi4" // Debian's; newer releases of Debian have 5
	OpenMPI5 Launcher = "openmpi5" // conda-forge's
	MPICH    Launcher = "mpich"    // Debian's
)

// Launchers lists them all.
func Launchers() []Launcher { return []Launcher{Sockets, OpenMPI4, OpenMPI5, MPICH} }

// Job describes a run of several processes.
type Job struct {
	// Launcher is Sockets by default. Only rank 0 prints results, unless Env has TB_SINGLE_LOG=0.
	Launcher Launcher
	Ranks    int
	// Program is Binary by default.
	Program string
	Args    []string
	// Env has NAME=value for all ranks, and RankEnv more for some.
	Env     []string
	RankEnv map[int][]string
	// Network, under Sockets, puts each rank on the host of its number.
	Network *Network
	// Wrap, if set, rewrites the command line of a rank.
	Wrap func(rank int, line []string) []string
}

// Running is a job that has been started. Whatever is left of it is killed when the test ends.
type Running struct {
	// Processes has one per rank under Sockets, and otherwise only the launcher.
	Processes []*Process
	tb        testing.TB
	ranks     int
	dir       string
}

// Run runs the job to its end.
func (j Job) Run(tb testing.TB) *Running {
	tb.Helper()
	r := j.Start(tb)
	r.Statuses()
	return r
}

// Start starts the job.
func (j Job) Start(tb testing.TB) *Running {
	tb.Helper()
	if j.Program == "" {
		j.Program = Binary(tb)
	}
	r := &Running{tb: tb, ranks: j.Ranks, dir: tb.TempDir()}
	tb.Cleanup(func() {
		for _, rank := range r.Alive() {
			_ = syscall.Kill(r.pid(rank), syscall.SIGKILL) // it may just have ended
		}
	})
	if cmp.Or(j.Launcher, Sockets) == Sockets {
		env := j.socketEnv(tb)
		for rank := range j.Ranks {
			r.Processes = append(r.Processes, Start(tb, append(env, fmt.Sprint("TB_RANK=", rank)), j.line(r, rank)))
		}
		return r
	}
	line := j.Launcher.Command(tb)
	for rank := range j.Ranks {
		line = slices.Concat(line, []string{"-np", "1"}, j.line(r, rank), []string{":"})
	}
	r.Processes = []*Process{Start(tb, []string{"TMPDIR=" + r.dir}, line[:len(line)-1])}
	return r
}

func (j Job) socketEnv(tb testing.TB) []string {
	address := "127.0.0.1"
	if j.Network != nil {
		address = j.Network.Address(0)
	}
	return append(SocketEnv(j.Ranks, address, FreePort(tb)), "TB_SINGLE_LOG=1")
}

// SocketEnv returns the variables, but for TB_RANK, of a job whose rank 0 listens on one address only.
func SocketEnv(ranks int, address string, port int) []string {
	return []string{fmt.Sprint("TB_NUM_RANKS=", ranks), "TB_MASTER_ADDR=" + address, "TB_BIND_ADDR=" + address, fmt.Sprint("TB_MASTER_PORT=", port)}
}

// FreePort reserves a loopback port until the test ends. The socket that holds it does not listen,
// so a listener that asks for this very port may share it, and the kernel gives it to nobody else.
func FreePort(tb testing.TB) int {
	tb.Helper()
	holder, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, syscall.Close(holder)) })
	require.NoError(tb, syscall.SetsockoptInt(holder, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	require.NoError(tb, syscall.Bind(holder, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(holder)
	require.NoError(tb, err)
	return address.(*syscall.SockaddrInet4).Port
}

// line makes a rank write down its process ID before it becomes the program.
func (j Job) line(r *Running, rank int) []string {
	line := append([]string{j.Program}, j.Args...)
	if j.Wrap != nil {
		line = j.Wrap(rank, line)
	}
	if j.Network != nil {
		line = j.Network.On(rank, line...)
	}
	return slices.Concat([]string{"env", r.mark(rank)}, j.Env, j.RankEnv[rank], []string{"sh", "-c", `echo $$ >"$TEST_PID_FILE"; exec "$@"`, "sh"}, line)
}

// Command returns the start of an MPI launcher's command line, to be followed by -np.
func (l Launcher) Command(tb testing.TB) []string {
	tb.Helper()
	const openMPI = "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader"
	switch l {
	case OpenMPI4:
		return append([]string{NeedProgram(tb, "mpirun.openmpi")}, strings.Fields(openMPI+" --mca oob_tcp_if_include lo")...)
	case OpenMPI5: // it cannot be told to use only the loopback, so it is given nothing else
		NeedRoot(tb)
		isolate := []string{"unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}
		return slices.Concat(isolate, []string{filepath.Join(Conda(tb, "openmpi5", "openmpi=5"), "bin", "mpirun")}, strings.Fields(openMPI))
	default:
		return []string{"env", "UCX_TLS=self,sm", NeedProgram(tb, "mpiexec.mpich"), "-launcher", "fork", "-iface", "lo"}
	}
}

// Statuses waits for the exit status of each of Processes.
func (r *Running) Statuses() []int {
	var statuses []int
	for _, p := range r.Processes {
		statuses = append(statuses, p.Status())
	}
	return statuses
}

// Output is what all of Processes have written so far, one after another.
func (r *Running) Output() string {
	var all strings.Builder
	for _, p := range r.Processes {
		all.WriteString(p.Output())
	}
	return all.String()
}

// Signal sends a signal to one rank, once it has started.
func (r *Running) Signal(rank int, signal syscall.Signal) {
	r.tb.Helper()
	Until(r.tb, func() bool { return r.pid(rank) != 0 })
	require.Contains(r.tb, r.Alive(), rank, r.Output())
	require.NoError(r.tb, syscall.Kill(r.pid(rank), signal))
}

// AwaitBusy waits until a rank has done some more work.
func (r *Running) AwaitBusy(rank int) {
	r.tb.Helper()
	AwaitBusy(r.tb, r.pid(rank))
}

// Alive lists the ranks that still have a process.
func (r *Running) Alive() []int {
	var alive []int
	for rank := range r.ranks {
		// The mark tells the rank from a process that has been given its ID since.
		if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", r.pid(rank))); bytes.Contains(env, []byte(r.mark(rank)+"\x00")) {
			alive = append(alive, rank)
		}
	}
	return alive
}

func (r *Running) pidFile(rank int) string { return filepath.Join(r.dir, fmt.Sprint("rank", rank)) }
func (r *Running) mark(rank int) string    { return "TEST_PID_FILE=" + r.pidFile(rank) }

// pid is 0 until the rank has started.
func (r *Running) pid(rank int) int {
	text, _ := os.ReadFile(r.pidFile(rank))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}
