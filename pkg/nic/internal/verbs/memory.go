package verbs

import "transferbench/internal/dl"

// Domain is a protection domain: a region's keys work only on the queue pairs of its domain.
type Domain struct {
	device *Device
	handle uintptr
}

// NewDomain allocates a protection domain.
func (d *Device) NewDomain() (*Domain, error) {
	handle, err := d.create("ibv_alloc_pd", 0, d.context)
	if err != nil {
		return nil, err
	}
	return &Domain{d, handle}, nil
}

// Close frees the domain, after its regions and queue pairs.
func (d *Domain) Close() error { return d.device.destroy("ibv_dealloc_pd", 0, d.handle) }

// Region is registered memory.
type Region struct {
	LocalKey, RemoteKey uint32

	device *Device
	handle uintptr
	bytes  int64
}

// Register pins host memory, or GPU memory that a peer-memory module knows.
func (d *Domain) Register(address uintptr, bytes int64, access Access) (*Region, error) {
	// Only the newer call knows optional flags. A library that lacks it has no relaxed ordering.
	if access&RelaxedOrdering != 0 && d.device.Lookup("ibv_reg_mr_iova2") != 0 {
		return d.register("ibv_reg_mr_iova2", bytes, d.handle, address, uintptr(bytes), address, uintptr(access))
	}
	return d.register("ibv_reg_mr", bytes, d.handle, address, uintptr(bytes), uintptr(access&^RelaxedOrdering))
}

// RegisterDMABuf registers the memory at an offset of a DMA-BUF under an address. The descriptor may be closed afterwards.
func (d *Domain) RegisterDMABuf(fd int, offset int64, address uintptr, bytes int64, access Access) (*Region, error) {
	return d.register("ibv_reg_dmabuf_mr", bytes, d.handle, uintptr(offset), uintptr(bytes), address, uintptr(fd), uintptr(access))
}

func (d *Domain) register(function string, bytes int64, args ...uintptr) (*Region, error) {
	handle, err := d.device.create(function, bytes, args...)
	if err != nil {
		return nil, err
	}
	head := (*regionHead)(dl.Pointer(handle))
	return &Region{head.localKey, head.remoteKey, d.device, handle, bytes}, nil
}

// Close deregisters the memory.
func (r *Region) Close() error { return r.device.destroy("ibv_dereg_mr", r.bytes, r.handle) }
