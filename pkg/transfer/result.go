package transfer

// MaxSamples is the most samples kept per figure. Longer runs keep every second, fourth, ... iteration.
const MaxSamples = 1 << 16

// Result is what one test measured. It is the same on every rank.
type Result struct {
	// Iterations counts the timed iterations behind the means.
	Iterations int
	// SampleStride is the number of iterations from one kept sample to the next.
	SampleStride int
	// Transfers is in the order of the test.
	Transfers []TransferResult
	// Executors is ordered by rank, kind and index. Ping-pong and failed transfers are in none.
	Executors []ExecutorResult
	// Aggregate is rank 0's time for a whole iteration over all ranks.
	Aggregate Timing
	// Warnings may bear on any figure of the test. Equal ones from several ranks are merged.
	Warnings []string
	// Partial marks an interim report of a long run, or a run that was cancelled midway.
	Partial bool
}

// OverheadNs is the aggregate time less that of the slowest executor. It can be negative.
func (r *Result) OverheadNs() float64 {
	var slowest float64
	for i := range r.Executors {
		slowest = max(slowest, r.Executors[i].MeanNs)
	}
	return r.Aggregate.MeanNs - slowest
}

// Timing is how long a number of bytes took, per sub-iteration. A copied byte counts once.
type Timing struct {
	Bytes     int64
	MeanNs    float64
	SamplesNs []float64
}

// GBps is the mean bandwidth in 10^9 bytes per second.
func (t Timing) GBps() float64 { return GBps(t.Bytes, t.MeanNs) }

// GBps is bytes over a time in 10^9 bytes per second, or 0 for no time.
func GBps(bytes int64, ns float64) float64 {
	if ns <= 0 {
		return 0
	}
	return float64(bytes) / ns
}

// Validation tells whether and how a transfer's destinations were checked.
type Validation string

// The outcomes of a transfer that did not fail.
const (
	CheckedOnDevice Validation = "device"
	CheckedOnHost   Validation = "host"
	// NothingToCheck is for a transfer without destinations.
	NothingToCheck Validation = "read-only"
	NotChecked     Validation = "off"
)

// TransferResult is the outcome of one transfer. For a ping-pong, Timing is the time of one lap and has no bytes.
type TransferResult struct {
	Transfer Transfer
	Timing
	// Device did the work and, for a NIC, Far was at the other end. NearestNIC is resolved to NIC in both.
	Device, Far Device
	Validation  Validation
	// Latency is set for a ping-pong.
	Latency *Latency
	// CUs lists the compute units of each sample, sorted, with Options.RecordCUs.
	CUs [][]CU
	// Doubts are the reasons not to trust this figure. Each is also among the result's warnings.
	Doubts []string
	// Failure is set, and nothing was measured, if the transfer failed in a test that keeps going.
	Failure *Failure
}

// Latency is the spread of single round trips.
type Latency struct {
	MedianNs, P99Ns, WorstNs float64
}

// CU is a compute unit on one XCC.
type CU struct{ XCC, Index int }

// Failure is why a transfer has no figure.
type Failure struct {
	// Rank saw the failure, in that Stage of the test.
	Rank    int
	Stage   string
	Message string
	// Stuck means that the rank has abandoned a call that never returned, and can take part in no further transfer.
	Stuck bool
}

// ExecutorResult is the time that one device took for all its transfers.
type ExecutorResult struct {
	Device Device
	Timing
	// SumGBps adds up the bandwidths of its transfers.
	SumGBps float64
	// Transfers are positions in Result.Transfers, ascending.
	Transfers []int
}

// ChecksOnDevice reports whether GPU memory is checked by a kernel. VALIDATE_DIRECT asks for the host.
func (d *DataOptions) ChecksOnDevice() bool { return d.ValidateOnDevice && !d.ValidateDirect }
