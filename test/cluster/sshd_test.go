package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"transferbench/internal/testenv"
)

// site is two compute hosts, known to ssh as node0 and node1, and a login host. Its network reaches nothing else.
type site struct {
	*testenv.Network
	t   *testing.T
	ssh string
}

const computeHosts, loginHost = 2, 2

func newSite(t *testing.T) site {
	t.Helper()
	network := testenv.NewNetwork(t, computeHosts+1)
	bin, dir := filepath.Join(testenv.Conda(t, "openssh", "openssh"), "bin"), t.TempDir()
	write := func(name, format string, args ...any) string {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
		return path
	}
	key := filepath.Join(dir, "key")
	testenv.Run(t, exec.Command(filepath.Join(bin, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key))
	passwd := write("passwd", "tester:*:1000:1000::%s:/bin/sh\n", dir)
	server := write("sshd_config", "Port 2222\nHostKey %s\nAuthorizedKeysFile %[1]s.pub\nStrictModes no\nPidFile none\n", key)
	aliases := ""
	for host := range computeHosts {
		aliases += fmt.Sprintf("Host node%d\nHostName %s\n", host, network.Address(host))
		// As an ordinary user that only it knows of, sshd needs nothing set up on this machine.
		const asTester = `mount --bind "$0" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@"`
		line := network.On(host, "unshare", "--mount", "sh", "-c", asTester, passwd, filepath.Join(bin, "sshd"), "-D", "-e", "-f", server)
		testenv.Start(t, nil, line).Await("Server listening")
	}
	client := write("ssh_config", "%sHost *\nUser tester\nPort 2222\nIdentityFile %s\nIdentityAgent none\nLogLevel ERROR\n"+
		"StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n", aliases, key)
	s := site{network, t, filepath.Join(bin, "ssh") + " -F " + client}
	t.Cleanup(func() {
		for pid := range s.processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
		}
	})
	return s
}

// launch runs the launch command on the login host.
func (s site) launch(args ...string) *testenv.Process {
	line := s.On(loginHost, append([]string{testenv.Binary(s.t), "launch", "--ssh", s.ssh}, args...)...)
	return testenv.Start(s.t, nil, line)
}

// processes returns the command line of every process on the site's hosts.
func (s site) processes() map[int]string {
	all := map[int]string{}
	for host := range computeHosts + 1 {
		for field := range strings.FieldsSeq(testenv.Run(s.t, exec.Command("ip", "netns", "pids", s.Namespace(host)))) {
			pid, _ := strconv.Atoi(field)
			if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); len(line) > 0 {
				all[pid] = strings.ReplaceAll(string(line), "\x00", " ")
			}
		}
	}
	return all
}

// benchmarks lists the launchers, supervisors and ranks that are running.
func (s site) benchmarks() (pids []int) {
	for pid, line := range s.processes() {
		if strings.HasPrefix(line, testenv.Binary(s.t)) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// rank finds a rank's process, and the value of a variable in it.
func (s site) rank(rank int, variable string) (pid int, value string) {
	for _, pid := range s.benchmarks() {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if text := "\x00" + string(env); strings.Contains(text, fmt.Sprintf("\x00TB_RANK=%d\x00", rank)) {
			_, value, _ = strings.Cut(text, "\x00"+variable+"=")
			value, _, _ = strings.Cut(value, "\x00")
			return pid, value
		}
	}
	require.FailNow(s.t, "no such rank", "rank %d", rank)
	return 0, ""
}

// awaitQuiet waits until no more than some benchmarks are running.
func (s site) awaitQuiet(others int) {
	s.t.Helper()
	testenv.Until(s.t, func() bool { return len(s.benchmarks()) <= others })
}
