package abi

import "unsafe"

// Hosted is whether this is a build for the gateway, and not one for `go test`.
const Hosted = true

// Go's runtime takes all memory for its own, so a block must come from there. Hence `-ldflags=-checklinkname=0`.
//
//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

//go:nosplit
func grow(size uint32) uint32 {
	block := sbrk(uintptr(size))
	if block == nil {
		panic("out of memory")
	}
	return uint32(uintptr(block))
}

//go:wasmexport cabi_realloc
//go:nosplit
func reallocate(old, oldSize, _, size uint32) uint32 {
	address := allocate(size)
	copy(memory(address, size), memory(old, oldSize))
	return address
}
