package cuda

import (
	"errors"
	"fmt"
	"unsafe"

	"transferbench/internal/dl"
	"transferbench/internal/gpu"
	"transferbench/internal/gpu/driver"
)

// fabricInfo is nvmlGpuFabricInfo_v2_t.
type fabricInfo struct {
	version uint32
	cluster [16]byte
	status  int32
	clique  uint32
	state   uint8
	_       uint32
}

const (
	fabricInfoVersion = 2<<24 | uint32(unsafe.Sizeof(fabricInfo{}))
	fabricCompleted   = 3
)

// Fabric loads NVML only for a GPU that can use fabric handles, because starting it is slow.
func (r *runtime) Fabric() (id gpu.FabricID, err error) {
	if !r.gpus[0].Can.FabricHandles {
		return id, errors.New("GPU 0 has no fabric handles, or this host no IMEX channel")
	}
	loaded, err := dl.Open(NVMLLibrary)
	if err != nil {
		return id, err
	}
	errorString := loaded.Lookup("nvmlErrorString")
	nvml := &driver.Library{Library: loaded, Guard: r.guard, Describe: func(status int32) string {
		return dl.String(errorString.Call(uintptr(status)))
	}}
	start, stop := nvml.Required("nvmlInit_v2"), nvml.Required("nvmlShutdown")
	find, query := nvml.Required("nvmlDeviceGetHandleByPciBusId_v2"), nvml.Required("nvmlDeviceGetGpuFabricInfoV")
	if err := nvml.Complete(); err != nil {
		return id, err
	}
	if err := start.Call(); err != nil {
		return id, err
	}
	defer func() { err = errors.Join(err, stop.Release(0)) }()

	var handle uintptr
	address := append([]byte(r.gpus[0].PCI.Address), 0)
	if err := find.Call(uintptr(unsafe.Pointer(&address[0])), uintptr(unsafe.Pointer(&handle))); err != nil {
		return id, err
	}
	info := fabricInfo{version: fabricInfoVersion}
	if err := query.Call(handle, uintptr(unsafe.Pointer(&info))); err != nil {
		return id, err
	}
	return info.identity()
}

// identity refuses the placeholders of a fabric that is not up, which would make strangers look like a pod.
func (f *fabricInfo) identity() (gpu.FabricID, error) {
	if f.state != fabricCompleted || f.status != 0 || f.cluster == [16]byte{} {
		return gpu.FabricID{}, fmt.Errorf("GPU 0 has not joined a fabric (state %d, status %d)", f.state, f.status)
	}
	return gpu.FabricID{Physical: f.cluster, Virtual: f.clique}, nil
}
