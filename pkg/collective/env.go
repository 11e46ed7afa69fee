package collective

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"transferbench/pkg/settings"
)

// environment reads variables, and keeps the first error.
type environment struct {
	settings.Lookup
	err error
}

func (e *environment) has(name string) bool { return e.Get(name) != "" }

func (e *environment) fail(err error) { e.err = cmp.Or(e.err, err) }

func (e *environment) read(vars ...settings.Var) { e.fail(settings.Read(e.Lookup, vars...)) }

// Variables declares those that users set for ConfigFromEnv, with their defaults.
func Variables() []settings.Var {
	c := Config{Size: 1, Timeout: DefaultTimeout, JoinTimeout: DefaultJoinTimeout, Sockets: SocketConfig{Port: DefaultPort}}
	return slices.Concat(
		[]settings.Var{sizeVariable(&c.Size), rankVariable(&c.Rank, MaxRanks)},
		c.Sockets.variables(), []settings.Var{libraryVariable(new(string))}, c.timeoutVariables())
}

func sizeVariable(into *int) settings.Var {
	return settings.Int("TB_NUM_RANKS", into, settings.Between(1, MaxRanks), "The number of ranks. 2 or more connects them by sockets.")
}

func rankVariable(into *int, size int) settings.Var {
	return settings.Int("TB_RANK", into, settings.Between(0, size-1), "This process's rank.").Default("the launcher's, or `0`")
}

func libraryVariable(into *string) settings.Var {
	return settings.Text("TB_MPI_LIBRARY", into, "The name or path of the MPI library. Under srun, it selects MPI instead of sockets.")
}

func (s *SocketConfig) variables() []settings.Var {
	const maxPort = 65535
	return []settings.Var{
		addressVariable("TB_MASTER_ADDR", &s.Address, "The name or IP address of rank 0, which the other ranks need."),
		settings.Int("TB_MASTER_PORT", &s.Port, settings.Between(1, maxPort), "The port that rank 0 listens on."),
		settings.Text("TB_MASTER_IFACE", &s.Interface, "The interface whose address rank 0 advertises."),
		addressVariable("TB_BIND_ADDR", &s.Bind, "The address that rank 0 listens on.").Default("all"),
		settings.Text("TB_TOKEN", &s.Token, "A secret that all socket ranks must share."),
	}
}

// addressVariable takes an IPv6 address with or without its brackets.
func addressVariable(name string, into *string, help string) settings.Var {
	return settings.Custom(name, into, settings.Syntax[string]{
		Valid:  "text",
		Parse:  func(text string) (string, error) { return strings.Trim(text, "[]"), nil },
		Format: func(text string) string { return text },
	}, help)
}

func (c *Config) timeoutVariables() []settings.Var {
	seconds := settings.Syntax[time.Duration]{
		Valid:  "seconds, or a time like `2m`",
		Parse:  parseSeconds,
		Format: func(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) },
	}
	return []settings.Var{
		settings.Custom("TB_TIMEOUT", &c.Timeout, seconds, "How long a rank or a driver call may stay silent."),
		settings.Custom("TB_JOIN_TIMEOUT", &c.JoinTimeout, seconds, "How long to wait for all ranks to start."),
	}
}

// parseSeconds gives 0, which stands for the default, with an error.
func parseSeconds(text string) (time.Duration, error) {
	const longest = 1e9 * time.Second
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	if d, err := time.ParseDuration(text); err == nil && d >= tickInterval && d <= longest {
		return d, nil
	}
	return 0, fmt.Errorf("must be a number of seconds, at least %v, or a time like 90s or 2m", tickInterval.Seconds())
}

// ConfigFromEnv reads Variables and those of launchers through lookup, which is usually os.LookupEnv.
// It chooses sockets if TB_NUM_RANKS is 2 or more, MPI under mpirun or mpiexec, sockets under srun, and otherwise one rank.
//
// A bad timeout is left for Run to report when there are other ranks, so that they learn of it too.
func ConfigFromEnv(lookup settings.Lookup) (Config, error) {
	env := &environment{Lookup: lookup}
	config, size, rank := env.launcher(), 1, 0
	switch env.read(sizeVariable(&size)); {
	case env.err != nil:
	case size > 1:
		config = env.explicitRanks(config, size)
	case config.Mode == ModeSingle:
		if env.read(rankVariable(&rank, MaxRanks)); rank > 0 {
			env.fail(fmt.Errorf("TB_RANK=%d needs TB_NUM_RANKS of 2 or more", rank))
		}
	}
	if config.Mode == ModeSockets {
		config.Sockets = env.sockets(config)
	}
	if env.err != nil {
		return Config{}, env.err
	}
	config.Timeout, config.JoinTimeout = DefaultTimeout, DefaultJoinTimeout
	if env.read(config.timeoutVariables()...); config.Mode == ModeSingle {
		return config, env.err
	}
	config.invalid = env.err
	return config, nil
}

func (e *environment) explicitRanks(launched Config, size int) Config {
	if !e.has("TB_RANK") && launched.Size > 1 && launched.Size != size {
		e.fail(fmt.Errorf("TB_NUM_RANKS is %d but the launcher started %d ranks", size, launched.Size))
	}
	config := Config{Mode: ModeSockets, Rank: launched.Rank, Size: size, Launched: launched.Size == size}
	e.read(rankVariable(&config.Rank, size))
	return config
}

func (e *environment) sockets(config Config) SocketConfig {
	s := SocketConfig{Port: DefaultPort}
	if e.Get("SLURM_STEP_NUM_TASKS") == strconv.Itoa(config.Size) {
		s = e.slurmStep()
	}
	if e.read(s.variables()...); config.Rank != 0 && s.Address == "" {
		e.fail(errors.New("TB_MASTER_ADDR must give rank 0's name or address on every other rank"))
	}
	return s
}
