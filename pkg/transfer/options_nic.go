package transfer

import (
	"transferbench/pkg/settings"
)

// NICOptions shapes NIC transfers.
type NICOptions struct {
	// GIDIndex below 0 is chosen automatically, steered by RoCEVersion and AddressFamily.
	GIDIndex      int
	Port          int
	AddressFamily int
	RoCEVersion   int
	ChunkBytes    int64
	PollBatch     int
	RelaxedOrder  bool
	ServiceLevel  int
	TrafficClass  int
}

func defaultNICOptions() NICOptions {
	return NICOptions{GIDIndex: -1, Port: 1, AddressFamily: 4, RoCEVersion: 2, ChunkBytes: 1 << 30, PollBatch: 4, RelaxedOrder: true}
}

// Variables declares the variables of NIC transfers.
func (o *NICOptions) Variables() []settings.Var {
	return []settings.Var{
		settings.Int("IP_ADDRESS_FAMILY", &o.AddressFamily, settings.OneOf(4, 6), "The IP version that the automatic GID choice prefers.").
			Echo("Preferring IPv%v"),
		settings.Int("IB_GID_INDEX", &o.GIDIndex, settings.Between(-1, 255), "The RoCE GID index. -1 chooses automatically.").PerRank().
			EchoFunc(func() string {
				return bySign(o.GIDIndex, "Choosing the GID index automatically", "Using GID index 0", "Using GID index %v")
			}),
		settings.Int("IB_PORT_NUMBER", &o.Port, settings.Between(1, 255), "The port of each NIC.").PerRank().Echo("Using port %v"),
		settings.Int("NIC_CHUNK_BYTES", &o.ChunkBytes, settings.AtLeast(4).MultipleOf(4), "The most bytes in one request.").
			Echo("Sending up to %v bytes per request"),
		settings.Int("NIC_CQ_POLL_BATCH", &o.PollBatch, settings.Between(1, 1<<16), "Completions fetched by one poll.").
			Echo("Fetching up to %v completions per poll"),
		settings.Flag("NIC_RELAX_ORDER", &o.RelaxedOrder, "Let the NIC reorder its PCIe writes.").
			EchoEach("Using strict ordering", "Using relaxed ordering"),
		settings.Int("NIC_SERVICE_LEVEL", &o.ServiceLevel, settings.Between(0, 15), "The InfiniBand service level.").
			Echo("Using service level %v"),
		settings.Int("NIC_TRAFFIC_CLASS", &o.TrafficClass, settings.Between(0, 255), "The RoCE traffic class byte.").
			Echo("Using traffic class %v"),
		settings.Int("ROCE_VERSION", &o.RoCEVersion, settings.OneOf(1, 2), "The RoCE version that the automatic GID choice prefers.").
			Echo("Preferring RoCE v%v"),
	}
}
