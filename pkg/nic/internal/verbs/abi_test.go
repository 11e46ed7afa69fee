package verbs

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/dl"
	"transferbench/internal/testenv"
)

const header = "/usr/include/infiniband/verbs.h"

func TestDeclarationsMatchTheHeader(t *testing.T) {
	if _, err := os.Stat(header); err != nil {
		testenv.Unavailable(t, "needs libibverbs-dev")
	}
	var source strings.Builder
	fmt.Fprintf(&source, "#include <stddef.h>\n#include <%s>\n", header)
	equal := func(expression string, value any) {
		fmt.Fprintf(&source, "_Static_assert(%s == %d, \"%[1]s is not %[2]d\");\n", expression, value)
	}
	fields := func(name string, declared reflect.Type) {
		for field := range declared.Fields() {
			if member := field.Tag.Get("c"); member != "" {
				equal(fmt.Sprintf("offsetof(struct %s, %s)", name, member), field.Offset)
				equal(fmt.Sprintf("sizeof(((struct %s *)0)->%s)", name, member), field.Type.Size())
			} else {
				assert.Equal(t, "_", field.Name, "%v has a field that is not checked", declared)
			}
		}
	}
	for name, whole := range map[string]any{
		"ibv_device_attr": Limits{}, "ibv_port_attr": Port{}, "ibv_ah_attr": Path{}, "ibv_sge": Segment{}, "ibv_send_wr": Request{},
		"ibv_wc": Completion{}, "ibv_qp_init_attr": queuePairShape{}, "ibv_qp_attr": queuePairState{},
	} {
		equal("sizeof(struct "+name+")", reflect.TypeOf(whole).Size())
		fields(name, reflect.TypeOf(whole))
	}
	for name, head := range map[string]any{"ibv_context": contextHead{}, "ibv_mr": regionHead{}, "ibv_qp": queuePairHead{}} {
		fields(name, reflect.TypeOf(head))
	}
	for name, value := range constants {
		equal("IBV_"+name, value)
	}
	compile := exec.Command(testenv.NeedProgram(t, "cc"), "-fsyntax-only", "-x", "c", "-")
	compile.Stdin = strings.NewReader(source.String())
	testenv.Run(t, compile)
}

var constants = map[string]any{
	"ACCESS_LOCAL_WRITE": LocalWrite, "ACCESS_REMOTE_WRITE": RemoteWrite, "ACCESS_REMOTE_READ": RemoteRead,
	"ACCESS_RELAXED_ORDERING": RelaxedOrdering, "WR_RDMA_WRITE": Write, "WR_RDMA_READ": Read,
	"WC_SUCCESS": Success, "WC_LOC_QP_OP_ERR": LocalOperationError, "WC_LOC_PROT_ERR": LocalProtection,
	"WC_REM_ACCESS_ERR": RemoteAccessError, "WC_RETRY_EXC_ERR": RetryExceeded,
	"SEND_SIGNALED": Signaled, "SEND_INLINE": Inline,
	"PORT_ACTIVE": PortActive, "LINK_LAYER_ETHERNET": LinkLayerEthernet, "QPF_GRH_REQUIRED": GRHRequired,
	"QPT_RC": reliableConnection, "QPS_INIT": stateInit, "QPS_RTR": stateRTR, "QPS_RTS": stateRTS,
	"QP_STATE": maskState, "QP_ACCESS_FLAGS": maskAccess, "QP_PKEY_INDEX": maskPKeyIndex, "QP_PORT": maskPort, "QP_AV": maskPath,
	"QP_PATH_MTU": maskMTU, "QP_TIMEOUT": maskTimeout, "QP_RETRY_CNT": maskRetries, "QP_RNR_RETRY": maskRNRRetries,
	"QP_RQ_PSN": maskReceiveSequence, "QP_MAX_QP_RD_ATOMIC": maskReadsOut, "QP_MIN_RNR_TIMER": maskRNRTimer,
	"QP_SQ_PSN": maskSendSequence, "QP_MAX_DEST_RD_ATOMIC": maskReadsIn, "QP_DEST_QPN": maskPeer,
}

func TestTheLibraryHasEveryFunctionThatWeName(t *testing.T) {
	loaded, err := dl.Open(libraryName)
	if err != nil {
		testenv.Unavailable(t, "needs libibverbs1")
	}
	for _, file := range []string{"verbs.go", "memory.go", "queues.go"} {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		calls := regexp.MustCompile(`\("(ibv_\w+)"`).FindAllSubmatch(source, -1)
		require.NotEmpty(t, calls)
		for _, call := range calls {
			assert.NotZero(t, loaded.Lookup(string(call[1])), "%s", call[1])
		}
	}
}
