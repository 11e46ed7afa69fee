package hip

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"transferbench/internal/gpu"
)

// owned is an address and the agent that owns the memory there. The owners decide which GPU copies.
type owned struct{ address, agent uintptr }

// copier copies through HSA. Its signal counts the copies that are still under way.
type copier struct {
	hsa          *hsa
	source       owned
	destinations []owned
	engine       int
	signal       uintptr
}

func (h *hsa) newCopier(destinations []uintptr, source uintptr, engine int) (_ gpu.Copier, err error) {
	c := &copier{hsa: h, engine: engine}
	if c.source, err = h.ownerOf(source); err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	for i, address := range destinations {
		destination, err := h.ownerOf(address)
		if err == nil {
			err = c.checkEngine(destination)
		}
		if err != nil {
			return nil, fmt.Errorf("destination %d: %w", i, err)
		}
		c.destinations = append(c.destinations, destination)
	}
	if err := h.createSignal.Call(0, 0, 0, uintptr(unsafe.Pointer(&c.signal))); err != nil {
		return nil, err
	}
	return c, nil
}

func (h *hsa) ownerOf(address uintptr) (owned, error) {
	info := pointerInfo{size: uint32(unsafe.Sizeof(pointerInfo{}))}
	if err := h.pointerInfo.Call(address, uintptr(unsafe.Pointer(&info)), 0, 0, 0); err != nil {
		return owned{}, err
	}
	if info.kind == pointerUnknown {
		return owned{}, errors.New("HSA can copy only GPU memory and pinned host memory")
	}
	return owned{address, info.owner}, nil
}

// checkEngine skips a copy within one agent, about which HSA refuses to be asked.
func (c *copier) checkEngine(destination owned) error {
	if c.engine == gpu.AnyEngine || destination.agent == c.source.agent {
		return nil
	}
	var usable uint32
	if err := c.hsa.engineStatus.Call(destination.agent, c.source.agent, uintptr(unsafe.Pointer(&usable))); err != nil {
		return err
	}
	if usable>>c.engine&1 != 0 {
		return nil
	}
	var engines []int
	for engine := range 32 {
		if usable>>engine&1 != 0 {
			engines = append(engines, engine)
		}
	}
	return fmt.Errorf("DMA engine %d cannot reach it from the source; engines %v can", c.engine, engines)
}

// Copy waits for the copies that it started even if a later one is refused, so that their memory can be freed.
func (c *copier) Copy(bytes int64) (refused error) {
	unstarted := len(c.destinations)
	c.hsa.storeSignal.CallHeld(c.signal, uintptr(unstarted))
	for _, destination := range c.destinations {
		if refused = c.start(destination, bytes); refused != nil {
			break
		}
		unstarted--
	}
	return errors.Join(refused, c.await(int64(unstarted), bytes*int64(len(c.destinations))))
}

func (c *copier) start(to owned, bytes int64) error {
	const forceEngine = 1
	from := c.source
	if c.engine == gpu.AnyEngine {
		return c.hsa.copy.CallHeld(bytes, to.address, to.agent, from.address, from.agent, uintptr(bytes), 0, 0, c.signal)
	}
	return c.hsa.copyOnEngine.CallHeld(bytes, to.address, to.agent, from.address, from.agent, uintptr(bytes), 0, 0, c.signal,
		1<<c.engine, forceEngine)
}

// await returns once the signal has fallen to a value. HSA may wake early, and reports a failure by a negative value.
func (c *copier) await(wanted, bytes int64) error {
	return c.hsa.guard.Release("hsa_signal_wait_scacquire", bytes, func() error {
		for {
			value := int64(c.hsa.awaitSignal.CallHeld(c.signal, conditionBelow, uintptr(wanted+1), math.MaxUint64, waitActively))
			if value < 0 {
				return errors.New("the DMA engine reported a failed copy")
			}
			if value <= wanted {
				return nil
			}
		}
	})
}

func (c *copier) Close() error { return c.hsa.destroySignal.Release(0, c.signal) }
