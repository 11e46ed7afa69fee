//go:build !amd64

package host

func cachedLoops() []loops   { return []loops{portable} }
func streamedLoops() []loops { return []loops{portable} }
