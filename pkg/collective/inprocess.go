package collective

import (
	"context"
	"sync"
)

// InProcess returns the configurations of n ranks in this process. Give each to Run once, on a goroutine of its own.
func InProcess(n int) []Config {
	p := &process{up: make([]pipe, n), down: make([]pipe, n)}
	configs := make([]Config, n)
	for rank := range configs {
		p.up[rank], p.down[rank] = newPipe(), newPipe()
		configs[rank] = Config{Mode: ModeInProcess, Rank: rank, Size: n, process: p}
	}
	return configs
}

// RunAll calls Run for each configuration at once, and returns their errors in the same order.
func RunAll(ctx context.Context, configs []Config, body func(context.Context, *Group) error) []error {
	errs := make([]error, len(configs))
	var ranks sync.WaitGroup
	for i, config := range configs {
		ranks.Go(func() { errs[i] = Run(ctx, config, body) })
	}
	ranks.Wait()
	return errs
}

// process connects ranks by channels: up to rank 0 and down from it, indexed by the other rank.
type process struct{ up, down []pipe }

// pipe carries frames one way. Data has a channel of its own, so that heartbeats never queue behind it.
type pipe struct{ data, notices chan frame }

func newPipe() pipe { return pipe{make(chan frame, inboxDepth), make(chan frame, outboxDepth)} }

type processTransport struct {
	star
	closed    chan struct{}
	listeners sync.WaitGroup
}

func (p *process) join(config Config) *Group {
	t := &processTransport{star: star{root: config.Rank == 0, monitor: startMonitor(config)}, closed: make(chan struct{})}
	if !t.root {
		t.connect(member{0, config.Host}, p.down[config.Rank], p.up[config.Rank])
	}
	for rank := 1; t.root && rank < config.Size; rank++ {
		t.connect(member{rank, config.Host}, p.up[rank], p.down[rank])
	}
	return newGroup(config, t, t.monitor)
}

func (t *processTransport) connect(peer member, in, out pipe) {
	n := &neighbour{member: peer, notify: func(f frame) { offer(out.notices, f) }}
	t.spokes = append(t.spokes, spoke{in.data, out.data})
	t.monitor.watch(n)
	t.listeners.Go(func() {
		for {
			select {
			case f := <-in.notices:
				t.monitor.receive(n, f)
			case <-t.closed:
				return
			}
		}
	})
}

func (t *processTransport) close() error {
	close(t.closed)
	t.listeners.Wait()
	return nil
}
