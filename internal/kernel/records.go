package kernel

import (
	"unsafe"

	"transferbench/pkg/transfer"
)

// These records have the layout of their namesakes in src, which explains the fields.

// AnyXCC lets a part run on any compute die.
const AnyXCC = ^uint32(0)

// Part is the work of one sub-executor.
type Part struct {
	Sources, Destinations                        [transfer.MaxBuffers]uintptr
	Floats                                       uint64
	Head                                         uint32
	SourceCount, DestinationCount                uint32
	XCC                                          uint32
	StepRows, FirstRow, WaveStride, UnrollStride uint32
	RestRows, RestFirstRow, RestWaveStride       uint32
	_                                            uint32
	Tickets                                      uintptr
}

// Stamp tells when and where a part ran.
type Stamp struct {
	Start, Stop uint64
	CU, XCC     uint32
	_           uint64
}

// TransferArgs is the argument of every Variant.
type TransferArgs struct {
	Parts, Stamps            uintptr
	PartCount, SubIterations uint32
	WavesPerBlock            uint32
	CopyOnly                 uint32
}

// BulkArgs is the argument of Bulk.
type BulkArgs struct {
	TransferArgs
	ChunkBytes, Stages uint32
}

// DataArgs is the argument of Fill and Check.
type DataArgs struct {
	Data                                      uintptr
	Words                                     uint64
	Unit, FirstWrong                          uintptr
	UnitWords, Mode, Seed, First, Count, Flip uint32
	Limits                                    [4]uint32
	Blocks                                    uint32
	_                                         uint32
}

const (
	// DataThreads is the block size of Fill and Check.
	DataThreads = 256
	// DataTileWords is what one of their blocks handles at a time.
	DataTileWords = DataThreads * 4
)

// PingPongEnd is the work and the progress of one end of a ping-pong.
type PingPongEnd struct {
	Source, Inbox, Outbox, Stamps uintptr
	Done                          uint64
	Laps, GaveUp                  uint32
}

// UntimedLaps is how many laps each run of PingPong adds to an end's own.
const UntimedLaps = 2

// PingPongArgs is the argument of PingPong.
type PingPongArgs struct {
	Ends, Stop          uintptr
	Slots, Stride       uint64
	SpinLimit, Patience uint64
}

// EmptyArgs is the argument of Empty.
type EmptyArgs struct{ _ uint32 }

// Reading is what one block of ClockSkew saw.
type Reading struct {
	First, Last uint64
	XCC, Valid  uint32
}

// ClockArgs is the argument of ClockSkew.
type ClockArgs struct {
	Readings, Signal uintptr
	Delay, Patience  uint64
	Reads            uint32
	_                uint32
}

// Bytes views a record as the bytes that a device takes.
func Bytes[Record any](record *Record) []byte { return SliceBytes(unsafe.Slice(record, 1)) }

// SliceBytes is Bytes for a table of records.
func SliceBytes[Record any](records []Record) []byte {
	var record Record
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(records))), len(records)*int(unsafe.Sizeof(record)))
}
