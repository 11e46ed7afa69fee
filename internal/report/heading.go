package report

import (
	"fmt"
	"io"
	"strings"

	"transferbench/pkg/collective"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// The release of TransferBench whose output this is.
const (
	compatibleVersion = "1.70"
	compatiblePatch   = "00"
)

// CSVHeading precedes the tests in CSV mode. It does not describe their rows, but parsers skip it by its text.
const CSVHeading = "Test#,Transfer#,NumBytes,Src,Exe,Dst,CUs,BW(GB/s),Time(ms),SrcAddr,DstAddr"

// WideRule is the line under the banner.
func WideRule() string { return strings.Repeat("=", 109) }

// Banner names the program and how its ranks are connected.
func Banner(w io.Writer, version, commit string, mode collective.Mode) {
	ranks := "Multi-node via sockets"
	switch mode {
	case collective.ModeSingle:
		ranks = "Single-node mode"
	case collective.ModeMPI:
		ranks = "Multi-node via MPI"
	default:
	}
	fmt.Fprintf(w, "TransferBench v%s.%s (go-%s:%s) (with MPI+NIC+POD support) (%s)\n%s\n",
		compatibleVersion, compatiblePatch, version, commit, ranks, WideRule())
}

// CommonSettings prints the block of general variables. The host gives the XCC table its shape.
func CommonSettings(w io.Writer, display Display, vars []settings.Var, options *transfer.Options, host *topology.Host) {
	if display.HideSettings {
		return
	}
	if display.CSV {
		fmt.Fprintf(w, "EnvVar,Value,Description,(TransferBench Client v%s Backend v%s)\n", compatiblePatch, compatibleVersion)
	} else {
		fmt.Fprintln(w, "[Common]                              (Suppress by setting HIDE_ENV=1)")
	}
	for _, v := range vars {
		writeSetting(w, display, v)
		if v.Name == "USE_SINGLE_STREAM" && len(options.GFX.XCCTable) > 0 {
			writeXCCTable(w, options.GFX.XCCTable, host.GPUs)
		}
	}
	fmt.Fprintln(w)
}

// Settings prints the block of a preset's own variables.
func Settings(w io.Writer, display Display, heading string, vars []settings.Var) {
	if display.HideSettings {
		return
	}
	if !display.CSV {
		fmt.Fprintf(w, "[%s]\n", heading)
	}
	for _, v := range vars {
		writeSetting(w, display, v)
	}
	fmt.Fprintln(w)
}

func writeSetting(w io.Writer, display Display, v settings.Var) {
	switch value, description := v.Row(); {
	case v.Silent:
	case display.CSV:
		fmt.Fprintf(w, "%-20s,%12s,%s\n", v.Name, value, description)
	default:
		fmt.Fprintf(w, "%-20s = %12s : %s\n", v.Name, value, description)
	}
}

func writeXCCTable(w io.Writer, table []int, gpus []topology.GPU) {
	margin := strings.Repeat(" ", 36) + ":"
	fmt.Fprintf(w, "%s Preferred XCC Table (XCC_PREF_TABLE)\n%[1]s         ", margin)
	for gpu := range gpus {
		fmt.Fprintf(w, " %3d", gpu)
	}
	fmt.Fprintln(w, " (#XCCs)")
	for gpu := range gpus {
		fmt.Fprintf(w, "%s GPU %3d ", margin, gpu)
		for _, xcc := range table[min(gpu*len(gpus), len(table)):min((gpu+1)*len(gpus), len(table))] {
			fmt.Fprintf(w, " %3d", xcc)
		}
		fmt.Fprintf(w, " %3d\n", gpus[gpu].XCCs)
	}
}

// DryRun lists transfers without running them. Those for more ranks than there are keep their prefixes.
func DryRun(w io.Writer, transfers []transfer.Transfer, ranked bool) {
	for i := range transfers {
		for _, route := range transfers[i].Routes() {
			route.EachRank(func(rank int) { ranked = ranked || rank != 0 })
		}
	}
	fmt.Fprintf(w, "Transfers to be executed (dry-run):\n%s\n", strings.Repeat("=", 80))
	for i := range transfers {
		t := &transfers[i]
		fmt.Fprintf(w, "Transfer %5d: (%s)", i, t.Format(ranked))
		if t.PingPong != nil {
			fmt.Fprintf(w, "+%d(%s)", t.PingPong.Laps, t.PingPong.Reply.Format(ranked))
		}
		fmt.Fprintln(w)
	}
	if len(transfers) == 0 {
		fmt.Fprintln(w, "<none>")
	}
}
