package transfer

import (
	"transferbench/pkg/settings"
)

// PingPongOptions shapes latency measurements.
type PingPongOptions struct {
	// FlagBytes is the size of the buffer that flags are written to.
	FlagBytes int64
	// Stride is how many bytes the flag moves on with each lap.
	Stride int64
	// SpinLimit is the most polls spent waiting for one flag.
	SpinLimit int64
}

func defaultPingPongOptions() PingPongOptions {
	return PingPongOptions{FlagBytes: 1, SpinLimit: 1 << 26}
}

// Variables declares the variables of ping-pong.
func (o *PingPongOptions) Variables() []settings.Var {
	return []settings.Var{
		settings.Int("PNP_FLAG_BUFFER", &o.FlagBytes, settings.Between(1, 1<<32), "Bytes in the buffer that ping-pong flags are written to.").
			Echo("Writing ping-pong flags to a buffer of %v byte(s)"),
		settings.Int("PNP_SPIN_LIMIT", &o.SpinLimit, settings.AtLeast(1), "The most polls spent waiting for one flag.").
			Echo("Polling a flag at most %v times"),
		settings.Int("PNP_STRIDE", &o.Stride, settings.Between(0, 1<<32), "Bytes that the flag moves on with each lap, wrapping round its buffer.").
			Echo("Moving the flag %v byte(s) per lap"),
	}
}
