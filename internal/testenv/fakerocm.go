package testenv

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var fakeROCm struct {
	once sync.Once
	root string
}

// FakeROCm builds the fake ROCm and returns its root, for ROCM_PATH.
// It reads its FAKE_ variables whenever it is opened, so a test in this process can use Setenv.
func FakeROCm(tb testing.TB) string {
	tb.Helper()
	fakeROCm.once.Do(func() {
		Make(tb, "fake-rocm")
		fakeROCm.root = filepath.Join(Root(tb), "build", "fake-rocm")
	})
	require.NotEmpty(tb, fakeROCm.root, "the fake ROCm did not build")
	return fakeROCm.root
}

// Ledger is a value for FAKE_LEDGER: the file in which any number of processes
// record what the fake ROCm hands out and gets back.
type Ledger string

// NewLedger returns a ledger that nothing has written to.
func NewLedger(tb testing.TB) Ledger { return Ledger(filepath.Join(tb.TempDir(), "ledger")) }

// Live describes the memory, streams, events and other objects that were not given back.
// It fails the test if nothing was ever recorded, so that an unused ledger cannot pass for a clean one.
func (l Ledger) Live(tb testing.TB) []string {
	tb.Helper()
	text, err := os.ReadFile(string(l))
	require.NoError(tb, err)
	live := map[string]string{}
	for line := range strings.Lines(string(text)) {
		object, what, _ := strings.Cut(strings.TrimSpace(line[1:]), " ")
		if line[0] == '+' {
			live[object] = what
		} else {
			delete(live, object)
		}
	}
	return slices.Sorted(maps.Values(live))
}
