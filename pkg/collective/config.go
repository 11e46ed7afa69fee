package collective

import (
	"cmp"
	"os"
	"time"
)

// Mode is how ranks reach each other.
type Mode uint8

// The modes.
const (
	ModeSingle Mode = iota
	ModeInProcess
	ModeSockets
	ModeMPI
)

func (m Mode) String() string {
	return [...]string{"single", "in-process", "sockets", "mpi"}[m]
}

// Defaults and limits of a Config.
const (
	DefaultTimeout     = 30 * time.Second
	DefaultJoinTimeout = 120 * time.Second
	DefaultPort        = 29500
	MaxRanks           = 1 << 16
)

// Config says how one rank joins its group. The zero value is a group of one.
type Config struct {
	Mode Mode
	// Rank and Size place this rank. Under MPI they are what the launcher announced, which the library
	// must confirm; a Size of 0 leaves both to the library.
	Rank, Size int
	// Launched is set if one launcher started all the ranks, and so merges their output.
	Launched bool
	// Host names this rank's machine in errors. The default is its host name.
	Host string
	// Version must be the same in all processes.
	Version string
	// Timeout bounds a peer's silence, and JoinTimeout the wait for all to arrive.
	Timeout, JoinTimeout time.Duration

	Sockets SocketConfig
	// MPILibraries are the names or paths to load MPI from, in order of preference.
	MPILibraries []string

	// Log, if set, is told how joining is going.
	Log func(line string)
	// Report, if set, is given the error that Run is about to return, before the other ranks are let go: once one exits,
	// an MPI launcher kills the rest. If shared is true then rank 0 has the same error, and other ranks can keep quiet.
	// An MPI job that lost a rank cannot be left, so Run aborts it after Report, which ends the process.
	Report func(err error, shared bool)

	// invalid is a bad setting that does not prevent joining, so that the other ranks can be told of it.
	invalid error
	process *process
}

// SocketConfig is where rank 0 listens.
type SocketConfig struct {
	// Address is rank 0's name or IP address. Rank 0 itself only advertises it, and can do without.
	Address string
	Port    int
	// Interface is the one whose address rank 0 advertises when Address is empty.
	Interface string
	// Bind is the address that rank 0 listens on. The default is all of them.
	Bind string
	// Token must be the same on all ranks. It is never sent.
	Token string
}

func (c Config) withDefaults() Config {
	if c.Mode == ModeSingle {
		c.Rank, c.Size = 0, 1
	}
	if c.Host == "" {
		c.Host, _ = os.Hostname() // errors can do without a host
	}
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	c.JoinTimeout = cmp.Or(c.JoinTimeout, DefaultJoinTimeout)
	c.Sockets.Port = cmp.Or(c.Sockets.Port, DefaultPort)
	if c.Log == nil {
		c.Log = func(string) {}
	}
	return c
}

func (c Config) self() member { return member{c.Rank, c.Host} }
