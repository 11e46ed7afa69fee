package hip

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"transferbench/internal/gpu"
	"transferbench/internal/rocm"
)

// Values from amdsmi.h, 26.4 to 27.
const (
	initGPUs      = 2
	fabricUnknown = 2
	stateReady    = 2
	stateActive   = 3
	unreported    = math.MaxUint32
)

// fabricInfo is amdsmi_fabric_info_t, with room for a later version. Its nested and flat forms differ only in
// names. What moves the fields from the address mode on is the list of local accelerators: 8 or 16 long.
type fabricInfo struct {
	address        bdf
	version        uint32
	_              uint32
	fabricType     uint32
	_              [2]uint32
	physicalPod    [16]byte
	_              uint32
	virtualPod     uint32
	_              [1 + 32 + 8 + 1]uint32
	stateOf8       uint32
	_              [7]uint32
	stateOf16      uint32
	endOf8, beyond [32]byte
	_              [4096]byte
}

// untouched marks the bytes by which the library's layout shows: the short one ends with endOf8,
// and the long one ends either before it or well beyond.
var untouched = [32]byte(bytes.Repeat([]byte{0xA5}, 32))

// Fabric loads amdsmi only for a GPU that can use fabric handles, because starting it is slow.
func (r *runtime) Fabric() (id gpu.FabricID, err error) {
	if !r.gpus[0].Can.FabricHandles {
		return id, fmt.Errorf("GPU 0 has no fabric handles under HIP %s", r.version)
	}
	address, err := parseBDF(r.gpus[0].PCI.Address)
	if err != nil {
		return id, err
	}
	smi, err := open(r.install, rocm.SMI, r.library.Guard)
	if err != nil {
		return id, err
	}
	smi.Describe = describeThrough(smi.Lookup("amdsmi_status_code_to_string"))
	start, stop := smi.Required("amdsmi_init"), smi.Required("amdsmi_shut_down")
	find, query := smi.Required("amdsmi_get_processor_handle_from_bdf"), smi.Required("amdsmi_get_gpu_fabric_info")
	if err := smi.Complete(); err != nil {
		return id, err
	}
	if err := start.Call(initGPUs); err != nil {
		return id, err
	}
	defer func() { err = errors.Join(err, stop.Release(0)) }()

	var handle uintptr
	if err := find.Call(uintptr(address), uintptr(unsafe.Pointer(&handle))); err != nil {
		return id, err
	}
	info := fabricInfo{endOf8: untouched, beyond: untouched}
	if err := query.Call(handle, uintptr(unsafe.Pointer(&info))); err != nil {
		return id, err
	}
	return info.identity()
}

// identity refuses the placeholders of a fabric that is not up, which would make strangers look like a pod.
func (f *fabricInfo) identity() (gpu.FabricID, error) {
	state := f.stateOf16
	if f.endOf8 != untouched && f.beyond == untouched {
		state = f.stateOf8
	}
	placeholder := f.physicalPod == [16]byte{} || bytes.Count(f.physicalPod[:], []byte{0x99}) == len(f.physicalPod)
	switch {
	case f.version != 1 && f.version != unreported:
		return gpu.FabricID{}, fmt.Errorf("amdsmi describes the fabric in a record of version %d, and only 1 is known", f.version)
	case placeholder || f.virtualPod == unreported:
		return gpu.FabricID{}, errors.New("GPU 0 has not been assigned to a pod")
	case f.fabricType >= fabricUnknown || state != stateReady && state != stateActive:
		return gpu.FabricID{}, fmt.Errorf("GPU 0 has not joined its fabric (type %d, state %d)", f.fabricType, state)
	}
	return gpu.FabricID{Physical: f.physicalPod, Virtual: f.virtualPod}, nil
}
