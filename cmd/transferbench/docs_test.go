package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/session"
	"transferbench/internal/testenv"
	"transferbench/pkg/collective"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

func readPage(t *testing.T, name string) (path, text string) {
	t.Helper()
	path = filepath.Join(testenv.Root(t), "docs", name)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return path, string(data)
}

func TestVariablesPageIsCurrent(t *testing.T) {
	g := session.NewGeneral()
	path, page := readPage(t, "variables.md")
	want := page
	for heading, table := range map[string]string{
		"Iterations and timing":         settings.Markdown(g.Options.RunVariables()...),
		"Sizes and sub-executor counts": settings.Markdown(g.SizeVariables()...),
		"Display":                       settings.Markdown(append(g.DisplayVariables(), jsonVariable(new(string)))...),
		"Data and validation":           settings.Markdown(g.Options.Data.Variables()...),
		"GPU kernel":                    settings.Markdown(g.Options.GFX.Variables()...),
		"Bulk-copy kernel":              settings.Markdown(g.Options.TDM.Variables()...),
		"NICs":                          settings.Markdown(g.Options.NIC.Variables()...),
		"Ping-pong":                     settings.Markdown(g.Options.PingPong.Variables()...),
		"Devices":                       settings.Markdown(g.MachineVariables()...),
		"Ranks":                         settings.Markdown(collective.Variables()...),
		"Debugging":                     settings.Markdown(g.DebugVariables()...),
	} {
		found := regexp.MustCompile(`(?m)^## ` + heading + `\n[^|]*((?:\|.*\n)+)`).FindStringSubmatchIndex(want)
		require.NotNil(t, found, heading)
		want = want[:found[2]] + table + want[found[3]:]
	}
	for _, v := range variables() {
		assert.Contains(t, want, "| `"+v.Name+"` |")
	}
	testenv.Golden(t, path, want)
}

func TestLanguagePageExpandsAsItSays(t *testing.T) {
	_, page := readPage(t, "language.md")
	gpus := func(count int) (host topology.Host) {
		for i := range count {
			host.GPUs = append(host.GPUs, topology.GPU{NICs: []int{i}})
		}
		return host
	}
	rows := regexp.MustCompile("(?m)^\\| `(\\d[^`]*)` \\| (`.*`) \\|$").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, rows)
	for _, row := range rows {
		cluster := topology.Cluster{gpus(2)}
		if strings.HasPrefix(row[2], "`R") {
			cluster = topology.Cluster{gpus(4), gpus(4)}
		}
		line, err := transfer.Parse(row[1])
		require.NoError(t, err)
		transfers, err := line.Expand(cluster, 4)
		require.NoError(t, err)
		var routes []string
		for _, tr := range transfers {
			routes = append(routes, "`"+tr.Format(len(cluster) > 1)+"`")
		}
		assert.Equal(t, row[2], strings.Join(routes, " "))
	}
}
