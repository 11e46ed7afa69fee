package driver

import (
	"errors"
	"time"
	"unsafe"

	"transferbench/internal/gpu"
)

// Stream is a gpu.Stream. It keeps everything that its calls point to, so that none of them allocates.
type Stream struct {
	*Device
	handle, start, stop uintptr
	params              [1]unsafe.Pointer
	milliseconds        float32
}

// NewStream creates a stream that does not wait for the default one.
func (d *Device) NewStream(cuMask []uint32) (gpu.Stream, error) {
	const nonBlocking = 1
	s := &Stream{Device: d}
	err := d.Do(func() error {
		if len(cuMask) > 0 {
			return d.API.MaskedStreamCreate.Call(uintptr(unsafe.Pointer(&s.handle)), uintptr(len(cuMask)), uintptr(unsafe.Pointer(&cuMask[0])))
		}
		return d.API.StreamCreate.Call(uintptr(unsafe.Pointer(&s.handle)), nonBlocking)
	})
	if err != nil {
		return nil, err
	}
	for _, event := range []*uintptr{&s.start, &s.stop} {
		if err := d.Do(func() error { return d.API.EventCreate.Call(uintptr(unsafe.Pointer(event)), 0) }); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Prepare has nothing to do where a launch can carry its events.
func (s *Stream) Prepare(*gpu.Launch) error { return nil }

// Handles returns the runtime's own names of the stream and its events.
func (s *Stream) Handles() (stream, start, stop uintptr) { return s.handle, s.start, s.stop }

func (s *Stream) Launch(launch *gpu.Launch) error {
	s.params[0] = unsafe.Pointer(&launch.Args[0])
	params := uintptr(unsafe.Pointer(&s.params))
	var start, stop uintptr
	if launch.MarkStart {
		start = s.start
	}
	if launch.MarkStop {
		stop = s.stop
	}
	return s.Do(func() error {
		if s.API.LaunchWithEvents != nil && start|stop != 0 {
			return s.API.LaunchWithEvents(s.handle, launch, params, start, stop)
		}
		if err := s.record(start); err != nil {
			return err
		}
		err := s.API.Launch.CallHeld(0, uintptr(launch.Kernel), uintptr(launch.Copies), uintptr(launch.Blocks), 1,
			uintptr(launch.Threads), 1, 1, uintptr(launch.SharedBytes), s.handle, params, 0)
		if err != nil {
			return err
		}
		return s.record(stop)
	})
}

func (s *Stream) record(event uintptr) error {
	if event == 0 {
		return nil
	}
	return s.API.EventRecord.CallHeld(0, event, s.handle)
}

func (s *Stream) MarkStart() error { return s.Do(func() error { return s.record(s.start) }) }
func (s *Stream) MarkStop() error  { return s.Do(func() error { return s.record(s.stop) }) }

func (s *Stream) Copy(to, from uintptr, bytes int64) error {
	return s.Do(func() error { return s.API.Copy(s.handle, to, from, bytes) })
}

func (s *Stream) CopyBatch(batch *gpu.Batch) error {
	return s.Do(func() error { return s.API.CopyBatch(s.handle, batch) })
}

// BatchArrays returns the arguments with which both vendors' batch calls begin, for Func.CallHeld.
func BatchArrays(batch *gpu.Batch) (to, from, sizes, count uintptr) {
	return uintptr(unsafe.Pointer(&batch.Destinations[0])), uintptr(unsafe.Pointer(&batch.Sources[0])),
		uintptr(unsafe.Pointer(&batch.Bytes[0])), uintptr(len(batch.Bytes))
}

func (s *Stream) Wait(bytes int64) error {
	return s.Do(func() error { return s.API.StreamSynchronize.CallHeld(bytes, s.handle) })
}

func (s *Stream) Elapsed() (time.Duration, error) {
	err := s.Do(func() error {
		return s.API.EventElapsed.CallHeld(0, uintptr(unsafe.Pointer(&s.milliseconds)), s.start, s.stop)
	})
	return time.Duration(float64(s.milliseconds) * float64(time.Millisecond)), err
}

func (s *Stream) Close() error {
	return s.Undo(func() error {
		var failures []error
		for _, event := range []uintptr{s.start, s.stop} {
			if event != 0 {
				failures = append(failures, s.API.EventDestroy.Release(0, event))
			}
		}
		return errors.Join(append(failures, s.API.StreamDestroy.Release(0, s.handle))...)
	})
}
