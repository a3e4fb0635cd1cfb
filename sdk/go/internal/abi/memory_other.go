//go:build !wasip1

package abi

// Hosted is whether this is a build for the gateway, and not one for `go test`.
const Hosted = false

func grow(uint32) uint32 { panic("there is no host") }
