package abi

import (
	"reflect"
	"sync"
)

// busy guards the arena and the layouts, since any allocation may let another goroutine run.
var busy sync.Mutex

// Call calls an imported function, whose result is an R. Outside the gateway it gives the zero R.
func Call[R any](function any, arguments ...any) (result R) {
	if Hosted {
		call(reflect.ValueOf(function), arguments, reflect.ValueOf(&result).Elem())
	}
	return result
}

func call(function reflect.Value, arguments []any, result reflect.Value) {
	busy.Lock()
	defer busy.Unlock()
	defer release()
	var flat []uint64
	for _, argument := range arguments {
		flat = flatten(flat, reflect.ValueOf(argument))
	}
	l := layoutOf(result.Type())
	out := allocate(l.size)
	if l.flat > 1 {
		flat = append(flat, uint64(out))
	}
	parameters := make([]reflect.Value, len(flat))
	for i, number := range flat {
		parameters[i] = reflect.ValueOf(number).Convert(function.Type().In(i))
	}
	reserveStack(0)
	for _, returned := range function.Call(parameters) {
		write(out, l.size, returned.Uint())
	}
	load(result, out)
}

// Parameters reads an export's parameters as the fields of a P, from the words that the core function got.
// One word is their address. Several are strings and lists, which look the same in memory.
func Parameters[P any](words ...uint32) (parameters P) {
	busy.Lock()
	defer busy.Unlock()
	defer release()
	address := words[0]
	if len(words) > 1 {
		address, _ = storeItems(reflect.ValueOf(words))
	}
	load(reflect.ValueOf(&parameters).Elem(), address)
	return parameters
}

// Return gives the address at which the host finds an export's result.
func Return(result any) uint32 {
	busy.Lock()
	defer busy.Unlock()
	defer keep()
	address := allocate(layoutOf(reflect.TypeOf(result)).size)
	store(reflect.ValueOf(result), address)
	return address
}
