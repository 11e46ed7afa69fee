package export

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/verdict"
)

// PrometheusMark is how a file of metrics starts.
const PrometheusMark = "# HELP transferbench_"

var figureMetrics = []struct {
	unit       record.Unit
	name, help string
	// scale converts to Prometheus's base unit.
	scale record.Number
}{
	{record.GBps, "bandwidth_bytes_per_second", "Mean bandwidth; a copied byte counts once.", 1e9},
	{record.Nanoseconds, "latency_seconds", "Mean time of a round trip or a launch.", 1e-9},
}

// Prometheus writes the verdicts on one result, and its figures, as gauges for the node exporter's textfile collector.
// What was not measured has no series.
func Prometheus(w io.Writer, verdicts ...*verdict.Verdict) error {
	result := verdicts[0].Result
	m := metrics{bufio.NewWriter(w), result.Run.Preset}
	m.family("passed", "1 if the run, or its check against limits, passed.")
	for _, v := range verdicts {
		passed := record.Number(0)
		if v.Outcome == verdict.Pass {
			passed = 1
		}
		m.sample("passed", passed, "verdict", string(v.Basis))
	}
	if !result.Run.Started.IsZero() {
		m.family("started_timestamp_seconds", "When the run started.")
		m.sample("started_timestamp_seconds", record.Number(result.Run.Started.Unix()))
	}
	for _, metric := range figureMetrics {
		m.family(metric.name, metric.help)
		for _, c := range result.Cells {
			if c.Unit == metric.unit && c.Value.Known() {
				source, destination := ends(&result.Run, c)
				m.sample(metric.name, c.Value*metric.scale, "figure", c.Name, "key", c.Key, "source_host", source.Host,
					"source_device", source.Device, "destination_host", destination.Host, "destination_device", destination.Device)
			}
		}
	}
	return m.Flush()
}

type metrics struct {
	*bufio.Writer
	preset string
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (m metrics) family(name, help string) {
	fmt.Fprintf(m, "%s%s %s\n# TYPE transferbench_%[2]s gauge\n", PrometheusMark, name, help)
}

// sample takes labels as names and values in turn.
func (m metrics) sample(name string, value record.Number, labels ...string) {
	fmt.Fprintf(m, `transferbench_%s{preset="%s"`, name, labelEscaper.Replace(oneLine(m.preset)))
	for i := 0; i < len(labels); i += 2 {
		fmt.Fprintf(m, `,%s="%s"`, labels[i], labelEscaper.Replace(oneLine(labels[i+1])))
	}
	fmt.Fprintf(m, "} %s\n", exact(value))
}
