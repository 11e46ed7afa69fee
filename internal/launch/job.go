// Package launch starts one rank per listed host over ssh.
//
// On each host ssh starts a supervisor, which is this same program. It takes its order from standard input, so that no
// login shell can mangle an argument and no command line shows the token. It then owns exactly one child, the rank,
// which it stops when the launcher says so, hangs up or falls silent.
package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"transferbench/internal/hostlist"
	"transferbench/pkg/collective"
)

const (
	maxHosts = 4096
	// SuperviseCommand is the argument that makes the program call Supervise.
	SuperviseCommand = "launch-supervise"
)

// Job is what to launch.
type Job struct {
	// Hosts has the ssh destination of each rank.
	Hosts []string
	// Env has NAME=value for every rank.
	Env  []string
	Args []string
	// Program is the path of transferbench on every host.
	Program string
	// Dir is the ranks' working directory, on hosts that have it.
	Dir string
	// SSH is the ssh client and its options.
	SSH []string
}

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// Parse reads a list of hosts and the variables that follow it.
func Parse(hosts string, variables []string) (Job, error) {
	names, err := hostlist.Expand(hosts, maxHosts)
	if err != nil {
		return Job{}, err
	}
	for _, name := range names {
		if strings.HasPrefix(name, "-") || strings.Contains(name, "=") {
			return Job{}, fmt.Errorf("%q is not a host; the hosts come first, then the variables", name)
		}
	}
	for _, variable := range variables {
		switch assignment.FindString(variable) {
		case "":
			return Job{}, fmt.Errorf("%q is not NAME=value; put the benchmark's arguments after --", variable)
		case "TB_RANK=", "TB_NUM_RANKS=":
			return Job{}, fmt.Errorf("%s cannot be set: the list of hosts decides the ranks", variable)
		}
	}
	return Job{Hosts: names, Env: variables}, nil
}

// plan is a job with everything decided.
type plan struct {
	Job
	timeout time.Duration
}

func (j Job) plan(ctx context.Context) (plan, error) {
	defaults := []string{fmt.Sprint("TB_NUM_RANKS=", len(j.Hosts)), "TB_SINGLE_LOG=1", "TB_TOKEN=" + rand.Text()}
	if _, given := j.lookup("TB_MASTER_ADDR"); !given {
		address, err := j.masterAddress(ctx)
		if err != nil {
			return plan{}, err
		}
		defaults = append(defaults, "TB_MASTER_ADDR="+address)
	}
	j.Env = append(defaults, j.Env...)
	config, err := collective.ConfigFromEnv(j.lookup)
	return plan{j, cmp.Or(config.Timeout, collective.DefaultTimeout)}, err
}

func (j Job) lookup(name string) (string, bool) {
	for _, variable := range slices.Backward(j.Env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// masterAddress sees through an alias in ssh's configuration, and through a name that only this machine can resolve.
// A name that means the loopback here, as a machine's own often does, is left for each host to resolve.
func (j Job) masterAddress(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, collective.DefaultTimeout)
	defer cancel()
	query := exec.CommandContext(ctx, j.SSH[0], slices.Concat(j.SSH[1:], []string{"-G", j.Hosts[0]})...)
	var complaint strings.Builder
	query.Stderr = &complaint
	settings, err := query.Output()
	if err != nil {
		return "", fmt.Errorf("asking %s about %s: %w %s", j.SSH[0], j.Hosts[0], err, strings.TrimSpace(complaint.String()))
	}
	name := j.Hosts[0]
	for line := range strings.Lines(string(settings)) {
		if value, ok := strings.CutPrefix(line, "hostname "); ok {
			name = strings.TrimSpace(value)
		}
	}
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", name) // the hosts may know a name that this machine does not
	if i := slices.IndexFunc(addresses, netip.Addr.IsGlobalUnicast); i >= 0 {
		return addresses[i].Unmap().String(), nil
	}
	return name, nil
}

// sshLine never prompts, and gives up on a host that is silent for the timeout. Options in SSH come first, and so win.
func (p plan) sshLine(rank int) []string {
	seconds := int(math.Ceil(p.timeout.Seconds()))
	return slices.Concat(p.SSH, []string{
		"-T", "-oBatchMode=yes", fmt.Sprint("-oConnectTimeout=", max(seconds, 10)), fmt.Sprint("-oServerAliveInterval=", (seconds+2)/3),
		p.Hosts[rank], quote(p.Program, SuperviseCommand),
	})
}

func (p plan) order(rank int) order {
	return order{Env: slices.Concat([]string{fmt.Sprint("TB_RANK=", rank)}, p.Env), Args: p.Args, Dir: p.Dir, Timeout: p.timeout}
}

// DryRun prints each rank's ssh command and, as a comment, what that would run. It connects to no host.
func (j Job) DryRun(ctx context.Context, out io.Writer) error {
	p, err := j.plan(ctx)
	if err != nil {
		return err
	}
	for rank := range p.Hosts {
		shown := slices.DeleteFunc(p.order(rank).Env, func(variable string) bool { return strings.HasPrefix(variable, "TB_TOKEN=") })
		if _, err := fmt.Fprintf(out, "%s  # %s\n", quote(p.sshLine(rank)...), quote(slices.Concat(shown, []string{p.Program}, p.Args)...)); err != nil {
			return err
		}
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote writes words so that sh and csh both read them back.
func quote(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(word) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
