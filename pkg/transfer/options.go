package transfer

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
)

// Options says how a test is run. Start from DefaultOptions.
//
// Variables gives each field's variable, its range, and whether it may differ between ranks.
type Options struct {
	// Iterations above 0 is a count, below 0 a number of seconds, and 0 runs until cancelled.
	Iterations int
	// SubIterations repeats each transfer within an iteration; 0 runs until cancelled.
	SubIterations int
	Warmups       int
	// RecordCUs keeps the compute units that each iteration of a kernel ran on.
	RecordCUs bool
	// UseEvents times GPU executors with device events instead of the host's clock.
	UseEvents bool
	// SingleStream runs all transfers of a GFX or TDM executor in one launch.
	SingleStream bool
	// DirectDMA drives DMA engines below the runtime's streams.
	DirectDMA bool

	Data     DataOptions
	GFX      GFXOptions
	TDM      TDMOptions
	NIC      NICOptions
	PingPong PingPongOptions
}

// DefaultOptions returns the defaults for a host's GPUs.
func DefaultOptions(host *topology.Host) Options {
	return Options{
		Iterations: 10, SubIterations: 1, Warmups: 3, UseEvents: true, SingleStream: true,
		Data: defaultDataOptions(), GFX: defaultGFXOptions(host), TDM: defaultTDMOptions(),
		NIC: defaultNICOptions(), PingPong: defaultPingPongOptions(),
	}
}

// Validate holds every option to its range. What depends on the hardware is left to Check.
func (o *Options) Validate() error { return settings.Check(o.Variables()...) }

// Variables declares the variable behind each option. Reading them sets the options.
func (o *Options) Variables() []settings.Var {
	return slices.Concat(o.RunVariables(), o.Data.Variables(), o.GFX.Variables(), o.TDM.Variables(),
		o.NIC.Variables(), o.PingPong.Variables())
}

// Changes lists, as NAME=value, the variables in which the options depart from others.
func (o *Options) Changes(from *Options) (changes []string) {
	if reflect.DeepEqual(o, from) { // as in nearly every test
		return nil
	}
	before := from.Variables()
	for i, v := range o.Variables() {
		if v.Value() != before[i].Value() {
			changes = append(changes, v.Name+"="+v.Value())
		}
	}
	return changes
}

// RunVariables declares the variables of iterations and timing.
func (o *Options) RunVariables() []settings.Var {
	return []settings.Var{
		settings.Int("NUM_ITERATIONS", &o.Iterations, settings.Between(-math.MaxInt32, math.MaxInt32),
			"Timed iterations per test. -n iterates for n seconds, and 0 until interrupted.").
			EchoFunc(func() string {
				return bySign(o.Iterations, fmt.Sprintf("Running %d second(s) per test", -o.Iterations),
					"Running until interrupted", "Running %v timed iteration(s)")
			}),
		settings.Int("NUM_SUBITERATIONS", &o.SubIterations, settings.Between(0, math.MaxInt32),
			"Repeats of each transfer within an iteration; times are divided by it. 0 repeats until interrupted.").
			EchoEach("Repeating each transfer until interrupted", "Running %v sub-iteration(s) per iteration"),
		settings.Int("NUM_WARMUPS", &o.Warmups, settings.AtLeast(0), "Untimed iterations before the timed ones.").
			Echo("Running %v warm-up iteration(s) per test"),
		settings.Flag("SHOW_ITERATIONS", &o.RecordCUs,
			"Show each timed iteration, the compute units it ran on, and the standard deviation.").
			EchoEach("Hiding per-iteration timing", "Showing per-iteration timing"),
		settings.Flag("USE_HIP_EVENTS", &o.UseEvents, "Time GPU executors with device events instead of the host's clock.").
			EchoEach("Timing GPU executors with the host's clock", "Timing GPU executors with device events"),
		settings.Flag("USE_HSA_DMA", &o.DirectDMA, "Drive DMA engines through HSA instead of HIP streams. AMD only.").
			EchoEach("Running DMA copies on streams", "Running DMA copies through HSA"),
		settings.Flag("USE_SINGLE_STREAM", &o.SingleStream,
			"Run all transfers of a G or T executor in one launch, instead of a stream and a launch for each.").
			EchoEach("Using one stream per transfer", "Using one stream per GFX device"),
	}
}

func bySign(n int, negative, zero, positive string) string {
	return []string{negative, zero, positive}[1+max(-1, min(n, 1))]
}
