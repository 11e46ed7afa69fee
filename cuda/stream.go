package cuda

import (
	"errors"
	"unsafe"

	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
)

// stream submits a timed launch and its two events as one graph. Submitted one by one, the events would also
// time the 3 to 5 microseconds that the host takes to submit the kernel between them.
type stream struct {
	*driver.Stream
	api      *api
	prepared *gpu.Launch
	graph    uintptr
}

func (d *device) NewStream(cuMask []uint32) (gpu.Stream, error) {
	plain, err := d.Device.NewStream(cuMask)
	if err != nil {
		return nil, err
	}
	return &stream{Stream: plain.(*driver.Stream), api: d.runtime.api}, nil
}

func (s *stream) Prepare(launch *gpu.Launch) error {
	if err := s.forget(); err != nil || !launch.MarkStart || !launch.MarkStop {
		return err
	}
	return s.Do(func() (err error) {
		handle, _, _ := s.Handles()
		captured, err := s.capture(launch)
		if captured != 0 {
			defer func() { err = errors.Join(err, s.api.graphDestroy.Release(0, captured)) }()
		}
		if err != nil {
			return err
		}
		if err := s.api.graphInstantiate.Call(uintptr(unsafe.Pointer(&s.graph)), captured, 0); err != nil {
			return err
		}
		s.prepared = launch
		return s.api.graphUpload.Call(s.graph, handle)
	})
}

func (s *stream) capture(launch *gpu.Launch) (graph uintptr, err error) {
	handle, start, stop := s.Handles()
	if err := s.api.beginCapture.Call(handle, captureRelaxed); err != nil {
		return 0, err
	}
	unmarked := *launch
	unmarked.MarkStart, unmarked.MarkStop = false, false
	err = errors.Join(
		s.api.recordWithFlags.Call(start, handle, recordExternal),
		s.Stream.Launch(&unmarked),
		s.api.recordWithFlags.Call(stop, handle, recordExternal),
		s.api.endCapture.Call(handle, uintptr(unsafe.Pointer(&graph))),
	)
	return graph, err
}

func (s *stream) Launch(launch *gpu.Launch) error {
	if launch != s.prepared {
		return s.Stream.Launch(launch)
	}
	handle, _, _ := s.Handles()
	return s.Do(func() error { return s.api.graphLaunch.CallHeld(0, s.graph, handle) })
}

func (s *stream) forget() error {
	graph := s.graph
	if s.prepared, s.graph = nil, 0; graph == 0 {
		return nil
	}
	return s.Undo(func() error { return s.api.graphExecDestroy.Release(0, graph) })
}

func (s *stream) Close() error { return errors.Join(s.forget(), s.Stream.Close()) }
