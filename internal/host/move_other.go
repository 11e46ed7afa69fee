//go:build !amd64

package host

func supportedLoops() []loops { return []loops{portable} }
