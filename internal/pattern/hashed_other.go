//go:build !amd64

package pattern

// generateHashed leaves every word to the portable loop.
func (p *Pattern) generateHashed([]byte, uint64) int { return 0 }
