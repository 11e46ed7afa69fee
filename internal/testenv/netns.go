package testenv

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// Network is a few hosts on one switch: network namespaces that reach each other and nothing else.
// Each host has a loopback and an eth0.
type Network struct {
	tb   testing.TB
	name string
}

// NewNetwork makes up to 250 hosts, which last as long as the test.
func NewNetwork(tb testing.TB, hosts int) *Network {
	tb.Helper()
	NeedRoot(tb)
	NeedProgram(tb, "ip")
	n := &Network{tb, "tb-" + rand.Text()[:8]}
	n.addNamespace(n.name)
	n.ip(n.name, "link add switch0 up type bridge")
	for host := range hosts {
		n.addNamespace(n.Namespace(host))
		n.ip(n.name, fmt.Sprintf("link add %s up master switch0 type veth peer name eth0 netns %s", port(host), n.Namespace(host)))
		n.ip(n.Namespace(host), "address add "+n.Address(host)+"/24 dev eth0", "link set eth0 up", "link set lo up")
	}
	return n
}

// Address is a host's IPv4 address.
func (n *Network) Address(host int) string { return fmt.Sprintf("198.51.100.%d", host+1) }

// Namespace is a host's name for `ip netns`.
func (n *Network) Namespace(host int) string { return fmt.Sprintf("%s-%d", n.name, host) }

// On returns a command line that runs another on a host.
func (n *Network) On(host int, command ...string) []string {
	return append([]string{"ip", "netns", "exec", n.Namespace(host)}, command...)
}

// LimitSend caps what a host sends at a rate in the words of tc, such as "200mbit".
func (n *Network) LimitSend(host int, rate string) { n.limit(n.Namespace(host), "eth0", rate) }

// LimitReceive caps what a host receives.
func (n *Network) LimitReceive(host int, rate string) { n.limit(n.name, port(host), rate) }

// Cut silently drops all packets to and from a host. Its link stays up.
func (n *Network) Cut(host int) { n.ip(n.name, "link set "+port(host)+" nomaster") }

func port(host int) string { return fmt.Sprint("port", host) }

func (n *Network) limit(namespace, device, rate string) {
	Run(n.tb, exec.Command("tc", "-n", namespace, "qdisc", "replace", "dev", device, "root", "tbf", "rate", rate, "burst", "256kb", "latency", "50ms"))
}

func (n *Network) addNamespace(name string) {
	if output, err := exec.Command("ip", "netns", "add", name).CombinedOutput(); err != nil {
		Unavailable(n.tb, "cannot make a network namespace: "+string(output))
	}
	n.tb.Cleanup(func() { Run(n.tb, exec.Command("ip", "netns", "delete", name)) })
}

func (n *Network) ip(namespace string, commands ...string) {
	batch := exec.Command("ip", "-n", namespace, "-batch", "-")
	batch.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	Run(n.tb, batch)
}
