package testenv

import (
	"os"
	"testing"
)

// RealGPU reports whether `make test-gpu` has promised one. Then a test that finds none fails.
func RealGPU() bool { return os.Getenv("TEST_GPU") == "1" }

// GPU returns the ROCm root for a test that runs on whichever GPU there is:
// none for the real one, and otherwise the fake, with two GPUs.
func GPU(tb testing.TB) string {
	tb.Helper()
	if RealGPU() {
		return os.Getenv("ROCM_PATH")
	}
	tb.Setenv("FAKE_GPUS", "2")
	return FakeROCm(tb)
}
