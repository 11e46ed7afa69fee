// Package doctor says what the program finds on this host and where, and why each missing feature is missing.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"text/tabwriter"

	"transferbench/internal/backend"
	"transferbench/internal/dl"
	"transferbench/internal/host"
	"transferbench/internal/kernel"
	"transferbench/internal/rocm"
	"transferbench/pkg/nic"
	"transferbench/pkg/topology"
)

// Patient is the host, and how the program would go about it.
type Patient struct {
	// Root is the file system from "/".
	Root     fs.FS
	Backend  backend.Config
	Compiler rocm.CompilerSettings
	// OpenMPI and MPICH are the names of their libraries.
	OpenMPI, MPICH []string
}

type state string

const (
	found   state = "ok"
	missing state = "missing"
	// broken is what would make a run fail, rather than do without.
	broken state = "FAULT"
)

type finding struct {
	state           state
	subject, detail string
}

type section struct {
	heading string
	examine func(context.Context) []finding
}

// outcome is the detail if there is no error, and otherwise the reason.
func outcome(subject, detail string, err error) finding {
	if err != nil {
		return finding{missing, subject, err.Error()}
	}
	return finding{found, subject, detail}
}

// Examine prints each section as soon as it is known. Its error counts the faults; a missing feature is none.
func (p *Patient) Examine(ctx context.Context, out io.Writer) error {
	var sections []section
	for _, v := range backend.Vendors() {
		sections = append(sections, section{string(v.Name), func(ctx context.Context) []finding { return p.vendor(ctx, v) }})
	}
	sections = append(sections, section{"Kernels", p.kernels}, section{"Host", p.host}, section{"Network", p.network})
	faults := 0
	for _, section := range sections {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "\n%s\n", section.heading)
		for _, f := range section.examine(ctx) {
			fmt.Fprintf(table, "  %-7s\t%-18s\t%s\n", f.state, f.subject, strings.ReplaceAll(f.detail, "\n", "; "))
			if f.state == broken {
				faults++
			}
		}
		if err := errors.Join(table.Flush(), context.Cause(ctx)); err != nil {
			return err
		}
	}
	if faults > 0 {
		return fmt.Errorf("%d fault(s) above would stop a run", faults)
	}
	return nil
}

// library loads one, and says what needs it if it does not load.
func library(l backend.Library) finding {
	loaded, err := dl.Open(l.Files...)
	if err != nil {
		return finding{missing, l.Name, fmt.Sprintf("needed for %s: %v", l.Purpose, cmp.Or(l.Err, err))}
	}
	return finding{found, l.Name, loaded.Path()}
}

func (p *Patient) kernels(ctx context.Context) []finding {
	targets := kernel.Targets()
	findings := []finding{{found, "embedded targets", strings.Join(targets, " ")}}
	install, err := rocm.Find(p.Backend.ROCm)
	if err != nil {
		return findings
	}
	compiler, err := install.FindCompiler(ctx, p.Compiler, targets)
	if err != nil {
		return append(findings, finding{missing, "compiler", "needed only for `make kernels`: " + err.Error()})
	}
	detail := compiler.String()
	if unknown := slices.DeleteFunc(targets, func(t string) bool { return slices.Contains(compiler.Targets, t) }); len(unknown) > 0 {
		detail += "; it does not know " + strings.Join(unknown, " ")
	}
	return append(findings, finding{found, "compiler", detail})
}

func (p *Patient) host(ctx context.Context) []finding {
	cpus, err := topology.AllowedCPUs()
	if err != nil {
		return []finding{{broken, "NUMA nodes", err.Error()}}
	}
	machine, err := topology.Discover(p.Root, cpus, false)
	if err != nil {
		return []finding{{broken, "NUMA nodes", err.Error()}}
	}
	findings := []finding{{found, "NUMA nodes", fmt.Sprintf("%d, with %d CPU(s) that this process may use", len(machine.Nodes), len(cpus))}}
	for _, node := range machine.Nodes {
		findings = append(findings, outcome(fmt.Sprint("memory on node ", node.ID), "pages land there", tryNode(ctx, node)))
	}
	return findings
}

func tryNode(ctx context.Context, node topology.Node) error {
	const bytes = 4096
	if node.MemoryBytes == 0 {
		return errors.New("it has none, or the cpuset forbids it")
	}
	memory, err := host.Alloc(ctx, node.ID, bytes)
	if err != nil {
		return err
	}
	host.Touch(ctx, node.ID, memory.Address(), bytes)
	doubt, err := host.Placement(ctx, memory.Address(), bytes, node.ID)
	if doubt != "" {
		err = errors.New(doubt)
	}
	return errors.Join(err, memory.Free())
}

func (p *Patient) network(context.Context) []finding {
	findings := []finding{library(backend.Library{Name: "libibverbs", Purpose: "RDMA (TB_NIC_TRANSPORT=tcp does without)", Files: []string{"libibverbs.so.1"}})}
	if findings[0].state == found {
		findings = append(findings, p.rdmaDevices())
	}
	return append(findings,
		library(backend.Library{Name: "Open MPI", Purpose: "ranks under its mpirun", Files: p.OpenMPI}),
		library(backend.Library{Name: "MPICH", Purpose: "ranks under its mpiexec", Files: p.MPICH}))
}

func (p *Patient) rdmaDevices() finding {
	nics, _, err := nic.List(p.Root, nic.Config{})
	if err == nil && len(nics) == 0 {
		err = errors.New("/sys/class/infiniband has none: load the NIC's RDMA driver, or give the container its devices")
	}
	names := make([]string, len(nics))
	for i, device := range nics {
		if names[i] = device.Name; !device.Active {
			names[i] += " (down)"
		}
	}
	return outcome("RDMA devices", strings.Join(names, ", "), err)
}
