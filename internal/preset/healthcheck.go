package preset

import (
	"fmt"
	"slices"

	"transferbench/internal/record"
	"transferbench/internal/session"
	"transferbench/pkg/settings"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

type healthcheck struct {
	limits  limits
	verbose bool
}

func declareHealthcheck(s *Setup) Program {
	p := &healthcheck{}
	var err error
	if p.limits, err = parseLimits(builtInLimits); err != nil {
		panic(err)
	}
	s.add(settings.Custom("HEALTHCHECK_LIMITS", &p.limits,
		settings.Syntax[limits]{Valid: "path", Parse: readLimits, Format: func(l limits) string { return l.path }},
		"A file of machines and their limits, to use instead of the built-in one.").Default("built in"),
		settings.Flag("VERBOSE", &p.verbose, "Print every figure beside its limit.").PerRank())
	// The limits hold for one way of measuring, whatever the general variables say.
	s.derive(func() { s.Options = transfer.DefaultOptions(s.host()) })
	return p.run
}

func (p *healthcheck) run(b *Bench) error {
	m, err := p.limits.find(b.host())
	if err != nil {
		return err
	}
	for gpu := range m.GPUs {
		if b.host().GPUs[gpu].Node == topology.Unknown {
			return session.Unfit("the system does not say which NUMA node is nearest GPU %d", gpu)
		}
	}
	stages := slices.Concat(hbmStages(b, m), hostStages(b, m), linkStages(b, m))
	for i := range stages {
		if err := stages[i].options.Validate(); err != nil {
			return fmt.Errorf("the limits for %s: %w", stages[i].check, err)
		}
	}
	b.keepGoing = true
	b.Printf("Disclaimer:\n==================================================================\n")
	if p.limits.path == "" {
		b.Printf("NOTE: These limits were published for TransferBench, and are not calibrated on our kernels\n")
	} else {
		b.Printf("NOTE: The limits are those of %s\n", p.limits.path)
	}
	b.Printf("      A low figure need not mean bad hardware: other work on the host slows it too\n\n")
	missed := 0
	for i := range stages {
		n, err := p.judge(b, &stages[i])
		if err != nil {
			return err
		}
		missed += n
	}
	if missed > 0 {
		return fmt.Errorf("healthcheck: %d figure(s) missed their limits", missed)
	}
	return nil
}

// judge runs a stage, prints its verdict, and returns how many readings missed the limit.
func (p *healthcheck) judge(b *Bench, s *stage) (int, error) {
	if gfx := &s.options.GFX; p.verbose && s.showsShape {
		b.Printf("[Blocksize: %d Unroll: %d TemporalMode: %d]\n", gfx.BlockSize, gfx.Unroll, gfx.Temporal)
	}
	if b.Printf("%-42s ", s.label); p.verbose {
		b.Printf("\n")
	}
	limit, dots := s.nominal*p.limits.Margin, 0
	var misses []string
	for _, readings := range s.tests {
		values, err := measureReadings(b, s.options, readings)
		if err != nil {
			return 0, err
		}
		for i, r := range readings {
			finding := r.finding(b, s.check, values[i], limit)
			b.Record(finding)
			if finding.Outcome == record.Fail {
				misses = append(misses, r.miss(values[i], limit))
			}
			if p.verbose {
				b.Printf("   %s: Measured %6.2f Limit %6.2f\n", r.subject()+either(r.isLink(), ": ", ""), values[i], limit)
			} else if r.gpus[0] == dots {
				b.Printf(".")
				dots++
			}
		}
	}
	if len(misses) == 0 {
		b.Printf("PASS\n")
		return 0, nil
	}
	b.Printf("FAIL (%d test(s))\n", len(misses))
	for _, miss := range misses {
		b.Printf(" %s\n", miss)
	}
	return len(misses), nil
}

func measureReadings(b *Bench, options transfer.Options, readings []reading) (figures, error) {
	var transfers []transfer.Transfer
	for _, r := range readings {
		transfers = append(transfers, r.transfers...)
	}
	result, err := b.MeasureWith(options, transfers...)
	if err != nil {
		return nil, err
	}
	all, sums := bandwidths(result), make(figures, len(readings))
	for i, r := range readings {
		sums[i], all = all[:len(r.transfers)].sum(), all[len(r.transfers):]
	}
	return sums, nil
}

func (r reading) isLink() bool { return len(r.gpus) == 2 }

func (r reading) subject() string {
	if r.isLink() {
		return fmt.Sprintf("GPU %02d to GPU %02d", r.gpus[0], r.gpus[1])
	}
	return fmt.Sprintf("GPU %02d", r.gpus[0])
}

func (r reading) miss(value figure, limit float64) string {
	return fmt.Sprintf("%s: %s%6.2f GB/s      Criteria: %6.2f GB/s", r.subject(), either(r.isLink(), "", "Measured: "), value, limit)
}

func (r reading) finding(b *Bench, check string, value figure, limit float64) record.Finding {
	f := record.Finding{Outcome: record.Pass, Check: check, Measured: value.value, Expected: limit, Unit: record.GBps}
	if value.state != measured || value.value < limit {
		f.Outcome = record.Fail
	}
	f.Message = fmt.Sprintf("%s: %.2f GB/s against a limit of %.2f", r.subject(), value, limit)
	if value.state != measured {
		f.Message = r.subject() + ": the transfer failed"
	}
	for _, gpu := range r.gpus {
		f.Parts = append(f.Parts, record.Place{Rank: b.rank(), Hardware: record.GPU, Index: gpu}.On(b.host()))
	}
	return f
}
