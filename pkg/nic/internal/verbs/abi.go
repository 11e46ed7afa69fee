package verbs

// These are the parts of <infiniband/verbs.h> that we use. A test holds each field with a c tag to the real header.

// Access is a set of ibv_access_flags.
type Access uint32

// The kinds of access.
const (
	LocalWrite      Access = 1 << 0
	RemoteWrite     Access = 1 << 1
	RemoteRead      Access = 1 << 2
	RelaxedOrdering Access = 1 << 20
)

// Opcode is an ibv_wr_opcode.
type Opcode uint32

// The operations.
const (
	Write Opcode = 0
	Read  Opcode = 4
)

// Status is an ibv_wc_status.
type Status uint32

// The outcomes that get a treatment of their own.
const (
	Success             Status = 0
	LocalOperationError Status = 2
	LocalProtection     Status = 4
	RemoteAccessError   Status = 10
	RetryExceeded       Status = 12
)

// Flags of a Request.
const (
	Signaled = 1 << 1
	Inline   = 1 << 3
)

// Values in a Port.
const (
	PortActive        = 4
	LinkLayerEthernet = 2
	GRHRequired       = 1 << 0
)

const (
	reliableConnection = 2

	stateInit = 1
	stateRTR  = 2
	stateRTS  = 3

	maskState           = 1 << 0
	maskAccess          = 1 << 3
	maskPKeyIndex       = 1 << 4
	maskPort            = 1 << 5
	maskPath            = 1 << 7
	maskMTU             = 1 << 8
	maskTimeout         = 1 << 9
	maskRetries         = 1 << 10
	maskRNRRetries      = 1 << 11
	maskReceiveSequence = 1 << 12
	maskReadsOut        = 1 << 13
	maskRNRTimer        = 1 << 15
	maskSendSequence    = 1 << 16
	maskReadsIn         = 1 << 17
	maskPeer            = 1 << 20
)

// Limits is an ibv_device_attr.
type Limits struct {
	_           [13]uint64
	_           uint32
	QueuePairs  int32 `c:"max_qp"`
	QueueDepth  int32 `c:"max_qp_wr"`
	_           [4]int32
	Completions int32 `c:"max_cqe"`
	_           [2]int32
	ReadsIn     int32 `c:"max_qp_rd_atom"`
	_           [2]int32
	ReadsOut    int32 `c:"max_qp_init_rd_atom"`
	_           [18]int32
}

// Port is an ibv_port_attr.
type Port struct {
	State        uint32 `c:"state"`
	_            uint32
	MTU          uint32 `c:"active_mtu"`
	_            [2]uint32
	MessageBytes uint32 `c:"max_msg_sz"`
	_            [5]uint16
	LID          uint16 `c:"lid"`
	_            [10]uint8
	LinkLayer    uint8 `c:"link_layer"`
	Flags        uint8 `c:"flags"`
	_            uint32
}

// Path is an ibv_ah_attr.
type Path struct {
	_            [0]uint64
	PeerGID      [16]byte `c:"grh.dgid"`
	_            uint32
	GIDIndex     uint8 `c:"grh.sgid_index"`
	HopLimit     uint8 `c:"grh.hop_limit"`
	TrafficClass uint8 `c:"grh.traffic_class"`
	_            uint8
	PeerLID      uint16 `c:"dlid"`
	ServiceLevel uint8  `c:"sl"`
	_            [2]uint8
	Global       bool  `c:"is_global"`
	Port         uint8 `c:"port_num"`
}

// Segment is an ibv_sge.
type Segment struct {
	Address uint64 `c:"addr"`
	Bytes   uint32 `c:"length"`
	Key     uint32 `c:"lkey"`
}

// Request is an ibv_send_wr. Its list and segment are linked by QueuePair.Post.
type Request struct {
	ID            uint64  `c:"wr_id"`
	next          uintptr `c:"next"`
	segments      uintptr `c:"sg_list"`
	segmentCount  int32   `c:"num_sge"`
	Opcode        Opcode  `c:"opcode"`
	Flags         uint32  `c:"send_flags"`
	_             uint32
	RemoteAddress uint64 `c:"wr.rdma.remote_addr"`
	RemoteKey     uint32 `c:"wr.rdma.rkey"`
	_             [19]uint32
}

// Completion is an ibv_wc.
type Completion struct {
	ID          uint64 `c:"wr_id"`
	Status      Status `c:"status"`
	_           uint32
	VendorError uint32 `c:"vendor_err"`
	_           [7]uint32
}

// queuePairShape is an ibv_qp_init_attr.
type queuePairShape struct {
	_               uintptr
	sendQueue       uintptr `c:"send_cq"`
	receiveQueue    uintptr `c:"recv_cq"`
	_               uintptr
	sendDepth       uint32 `c:"cap.max_send_wr"`
	receiveDepth    uint32 `c:"cap.max_recv_wr"`
	sendSegments    uint32 `c:"cap.max_send_sge"`
	receiveSegments uint32 `c:"cap.max_recv_sge"`
	inlineBytes     uint32 `c:"cap.max_inline_data"`
	kind            uint32 `c:"qp_type"`
	_               uint32
}

// queuePairState is an ibv_qp_attr.
type queuePairState struct {
	state      uint32 `c:"qp_state"`
	_          uint32
	mtu        uint32 `c:"path_mtu"`
	_          [4]uint32
	peer       uint32 `c:"dest_qp_num"`
	access     Access `c:"qp_access_flags"`
	_          [5]uint32
	path       Path `c:"ah_attr"`
	_          Path
	_          [6]uint8
	readsOut   uint8 `c:"max_rd_atomic"`
	readsIn    uint8 `c:"max_dest_rd_atomic"`
	rnrTimer   uint8 `c:"min_rnr_timer"`
	port       uint8 `c:"port_num"`
	timeout    uint8 `c:"timeout"`
	retries    uint8 `c:"retry_cnt"`
	rnrRetries uint8 `c:"rnr_retry"`
	_          [2]uint32
}

// contextHead is the start of an ibv_context. Posting and polling are inline functions that call through it.
type contextHead struct {
	_    [12]uintptr
	poll uintptr `c:"ops.poll_cq"`
	_    [13]uintptr
	post uintptr `c:"ops.post_send"`
}

// regionHead is the start of an ibv_mr.
type regionHead struct {
	_         [9]uint32
	localKey  uint32 `c:"lkey"`
	remoteKey uint32 `c:"rkey"`
}

// queuePairHead is the start of an ibv_qp.
type queuePairHead struct {
	_      [13]uint32
	number uint32 `c:"qp_num"`
}
