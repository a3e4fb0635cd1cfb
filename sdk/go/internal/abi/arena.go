package abi

// The arena holds what crosses the boundary. It lies outside Go's heap, because the host allocates in it at times
// when the collector must not run: a component may call no import then, and the collector reads the clock.
var arena struct{ start, next, end uint32 }

const page = 64 << 10

// The WASI adapter has allocated its state by now, while Go's runtime was starting.
func init() { keep() }

//go:nosplit
func allocate(size uint32) uint32 {
	size = alignUp(size, 16)
	if arena.next == 0 || size > arena.end-arena.next {
		// The old block is lost, so each is at least twice the last.
		block := alignUp(max(size+page, 2*(arena.end-arena.start)), page)
		arena.start = grow(block)
		arena.next, arena.end = arena.start, arena.start+block
	}
	arena.next += size
	return arena.next - size
}

// release frees all that was allocated since the last keep.
func release() { arena.next = arena.start }

func keep() { arena.start = arena.next }

// reserveStack grows the goroutine's stack now, so that it need not grow while the host allocates.
//
//go:noinline
func reserveStack(index int) byte {
	var room [4 << 10]byte
	return room[index]
}
