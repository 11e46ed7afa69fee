// Package executor moves the bytes. Executors get buffers and sizes, and know nothing of ranks in lockstep.
package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"transferbench/internal/gpu"
	"transferbench/internal/host"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Executor is this rank's part of the work of one device in one test.
type Executor interface {
	// Tasks are run once in each iteration, each on a thread of its own, together with those of all other executors.
	// They are inside the timed span, so they do not allocate. A long one ends soon after its context does.
	Tasks() []host.Task
	// Collect reads the clocks of the iteration that has just ended, outside the timed span.
	Collect(sample *Sample) error
	// Close is called before any buffer is freed, also after a failure.
	Close() error
}

// Connector is an executor that has another end, on this rank or another.
type Connector interface {
	// Offers describes this end of each job to the other end.
	Offers() []Offer
	// Connect is called once all ranks have made their offers. It is told what the other end of a job offered.
	Connect(ctx context.Context, peer func(transferIndex int) []byte) error
}

// Offer is one end's address for one transfer.
type Offer struct {
	Transfer int
	Passive  bool
	Address  []byte
}

// Setup is what an executor is made from.
type Setup struct {
	// Device is on this rank. NearestNIC has been resolved to NIC.
	Device transfer.Device
	// Passive is set for the far end of NIC transfers. It has jobs and may have tasks, but takes no time.
	Passive bool
	// PingPong is set where the jobs are ends of ping-pongs. Unless Device is a NIC, each end names its own.
	PingPong bool
	Jobs     []Job
	// Options has SubIterations of at least 1.
	Options *transfer.Options
	Cluster topology.Cluster
	// GPUs is nil on a host without any.
	GPUs gpu.Runtime
	// Timeout bounds a wait in which nothing moves.
	Timeout time.Duration
	// Warn reports a doubt about a transfer's figure.
	Warn func(transferIndex int, message string)
}

// Host is the machine that the executor runs on.
func (s *Setup) Host() *topology.Host { return &s.Cluster[s.Device.Rank] }

// Job is one transfer with its buffers.
type Job struct {
	// Index is the transfer's position in the test.
	Index int
	transfer.Transfer
	// Active posts the work of a NIC transfer, and Far is the NIC at its other end.
	Active, Far transfer.Device
	// From and To are the addresses of the data of Sources and Destinations, after BYTE_OFFSET.
	// That of a buffer at the other end of a NIC transfer is 0.
	From, To []uintptr
	// End is set for a ping-pong, and then stands in for From and To.
	End *End
}

// End is one end of a ping-pong. Its buffers are zeroed, and hold Options.PingPong.FlagBytes or more.
type End struct {
	Device transfer.Device
	// Answers is set at the end that runs the reply. The other end times the laps.
	Answers bool
	// Source, unless it is 0, is read before each flag is sent to Outbox. The other end's flags arrive in Inbox.
	// A NIC has no use for Outbox, which is at its other end.
	Source, Outbox, Inbox uintptr
}

// Sample is the timing of one iteration, over all its sub-iterations.
type Sample struct {
	Executor time.Duration
	// Jobs and CUs are indexed like Setup.Jobs. CUs is filled with Options.RecordCUs.
	Jobs []time.Duration
	CUs  [][]transfer.CU
	// Laps is indexed likewise. The timing end of a ping-pong points it at the time of each lap, and puts their sum in Jobs.
	Laps [][]time.Duration
}

// JobError is a failure of one transfer, which the others of its test might have survived.
// An executor that finds several returns them through errors.Join.
type JobError struct {
	Index int
	Err   error
}

func (e *JobError) Error() string { return fmt.Sprintf("transfer %d: %v", e.Index, e.Err) }
func (e *JobError) Unwrap() error { return e.Err }

// Fail blames an error, if there is one, on the job.
func (j *Job) Fail(err error) error {
	if err == nil {
		return nil
	}
	return &JobError{j.Index, err}
}

// failJobs lays an error, if there is one, on each of the jobs at some positions.
func (s *Setup) failJobs(positions []int, err error) error {
	if err == nil {
		return nil
	}
	var failures []error
	for _, j := range positions {
		failures = append(failures, s.Jobs[j].Fail(err))
	}
	return errors.Join(failures...)
}
