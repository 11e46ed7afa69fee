package session

import (
	"context"
	"slices"

	"transferbench/internal/report"
	"transferbench/pkg/collective"
	"transferbench/pkg/settings"
	"transferbench/pkg/transfer"
)

// Given reports whether the user set a variable.
func (s *Session) Given(name string) bool { return s.Env.Get(name) != "" }

// Read sets the general variables and a preset's own, over whatever defaults the preset has put in their place,
// and makes sure that all ranks have the same.
func (s *Session) Read(ctx context.Context, own ...settings.Var) error {
	vars := slices.Concat(s.Variables(), own)
	if err := s.Group.Step(ctx, collective.StageStart, func(context.Context) error { return s.read(vars) }); err != nil {
		return err
	}
	if gfx := &s.Options.GFX; !s.Given("GFX_BLOCK_SIZE") && gfx.BlockSize == s.automaticBlockSize {
		gfx.BlockSize = transfer.DefaultBlockSize(&s.Cluster[0], gfx.Unroll)
		s.automaticBlockSize = gfx.BlockSize
	}
	var shared []collective.Setting
	for _, v := range vars {
		if !v.Local {
			shared = append(shared, collective.Setting{Name: v.Name, Value: v.Value()})
		}
	}
	return collective.Agree(ctx, s.Group, collective.StageStart, shared)
}

func (s *Session) read(vars []settings.Var) error {
	if err := settings.Read(s.Env, vars...); err != nil {
		return err
	}
	return s.settle()
}

// EchoCommon prints the block of general variables as they now stand.
func (s *Session) EchoCommon() {
	host := &s.Cluster[s.Group.Rank()]
	report.CommonSettings(s.Out, s.Display, s.echoed(host), &s.Options, host)
}

// Echo prints the block of a preset's variables, unless it has no heading, and records them with the options as they now stand.
func (s *Session) Echo(ctx context.Context, heading string, own ...settings.Var) error {
	if heading != "" {
		report.Settings(s.Out, s.Display, heading, own)
	}
	return s.output(ctx, func() error { return s.files.Settings(s.recorded(own), &s.Options) })
}

// recorded is the value of each variable that can change a figure.
func (s *Session) recorded(own []settings.Var) map[string]string {
	values := map[string]string{}
	// Those of a preset that may differ between ranks only choose what is shown.
	own = slices.DeleteFunc(slices.Clone(own), func(v settings.Var) bool { return v.Local })
	for _, v := range slices.Concat(s.Options.Variables(), own) {
		values[v.Name] = v.Value()
	}
	delete(values, "SHOW_ITERATIONS")
	return values
}
