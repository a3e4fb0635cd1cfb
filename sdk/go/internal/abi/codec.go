// Package abi is as much of the component model's canonical ABI as the gateway's WIT needs.
//
// A Go type stands for a WIT type: a pointer for an option, a slice for a list, a struct for a record or a tuple,
// a uint8 for an enum or flags, and a struct that begins with [Variant] for a variant.
package abi

import (
	"encoding/binary"
	"reflect"
	"strings"
	"unsafe"
)

// Variant marks a struct whose other fields are cases: pointers, of which one is set.
type Variant struct{}

// Unit is the payload of a case that has none.
type Unit struct{}

// cases gives the payload types of an option or a variant, and nil for any other type.
func cases(t reflect.Type) (payloads []reflect.Type) {
	if t.Kind() == reflect.Pointer {
		return []reflect.Type{reflect.TypeFor[Unit](), t.Elem()}
	}
	if t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Type == reflect.TypeFor[Variant]() {
		for i := 1; i < t.NumField(); i++ {
			payloads = append(payloads, t.Field(i).Type.Elem())
		}
	}
	return payloads
}

// chosen gives the case that an option or a variant holds.
func chosen(v reflect.Value) (index int, payload reflect.Value) {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return 0, reflect.ValueOf(Unit{})
		}
		return 1, v.Elem()
	}
	for v.Field(index + 1).IsNil() {
		index++
	}
	return index, v.Field(index + 1).Elem()
}

// choose sets a case, and gives its payload to fill.
func choose(v reflect.Value, index int) reflect.Value {
	if v.Kind() == reflect.Struct {
		v = v.Field(index + 1)
	} else if index == 0 {
		return reflect.ValueOf(Unit{})
	}
	v.Set(reflect.New(v.Type().Elem()))
	return v.Elem()
}

type layout struct {
	size, align uint32
	// flat is how many parameters of a core function the type takes.
	flat int
	// A variant's payload is at the offset `align`, after its one byte of case.
	isVariant bool
	offsets   []uint32
}

var layouts = map[reflect.Type]layout{}

//go:nosplit
func alignUp(offset, align uint32) uint32 { return (offset + align - 1) &^ (align - 1) }

func layoutOf(t reflect.Type) layout {
	l, known := layouts[t]
	if known {
		return l
	}
	l.align = 1
	switch payloads := cases(t); {
	case payloads != nil:
		for _, payload := range payloads {
			p := layoutOf(payload)
			l.size, l.align, l.flat = max(l.size, p.size), max(l.align, p.align), max(l.flat, p.flat)
		}
		l.size, l.flat, l.isVariant = l.align+l.size, 1+l.flat, true
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			f := layoutOf(t.Field(i).Type)
			l.offsets = append(l.offsets, alignUp(l.size, f.align))
			l.size, l.align, l.flat = l.offsets[i]+f.size, max(l.align, f.align), l.flat+f.flat
		}
	case t.Kind() == reflect.String || t.Kind() == reflect.Slice:
		l = layout{size: 8, align: 4, flat: 2}
	default:
		l = layout{size: uint32(t.Size()), align: uint32(t.Size()), flat: 1}
	}
	l.size = alignUp(l.size, l.align)
	layouts[t] = l
	return l
}

func memory(address, size uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size)
}

func read(address, size uint32) uint64 {
	var bytes [8]byte
	copy(bytes[:], memory(address, size))
	return binary.LittleEndian.Uint64(bytes[:])
}

func write(address, size uint32, number uint64) {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], number)
	copy(memory(address, size), bytes[:])
}

// load copies the value at an address into v.
func load(v reflect.Value, address uint32) {
	switch l := layoutOf(v.Type()); {
	case l.isVariant:
		load(choose(v, int(read(address, 1))), address+l.align)
	case v.Kind() == reflect.Struct:
		for i, offset := range l.offsets {
			load(v.Field(i), address+offset)
		}
	case v.Kind() == reflect.String || v.Kind() == reflect.Slice:
		loadItems(v, uint32(read(address, 4)), int(read(address+4, 4)))
	case v.Kind() == reflect.Bool:
		v.SetBool(read(address, 1) != 0)
	default:
		v.SetUint(read(address, l.size))
	}
}

func loadItems(v reflect.Value, address uint32, count int) {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(string(memory(address, uint32(count))))
	case v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(append([]byte{}, memory(address, uint32(count))...))
	default:
		v.Set(reflect.MakeSlice(v.Type(), count, count))
		size := layoutOf(v.Type().Elem()).size
		for i := range count {
			load(v.Index(i), address+uint32(i)*size)
		}
	}
}

// store copies v to an address, and what it points to into the arena.
func store(v reflect.Value, address uint32) {
	switch l := layoutOf(v.Type()); {
	case l.isVariant:
		index, payload := chosen(v)
		write(address, 1, uint64(index))
		store(payload, address+l.align)
	case v.Kind() == reflect.Struct:
		for i, offset := range l.offsets {
			store(v.Field(i), address+offset)
		}
	case v.Kind() == reflect.String || v.Kind() == reflect.Slice:
		items, count := storeItems(v)
		write(address, 4, uint64(items))
		write(address+4, 4, uint64(count))
	default:
		write(address, l.size, v.Uint())
	}
}

func storeItems(v reflect.Value) (address, count uint32) {
	if v.Kind() == reflect.String {
		// The host would trap on anything but UTF-8.
		return storeBytes(strings.ToValidUTF8(v.String(), "\uFFFD"))
	}
	if v.Type().Elem().Kind() == reflect.Uint8 {
		return storeBytes(v.Bytes())
	}
	size := layoutOf(v.Type().Elem()).size
	address = allocate(uint32(v.Len()) * size)
	for i := range v.Len() {
		store(v.Index(i), address+uint32(i)*size)
	}
	return address, uint32(v.Len())
}

func storeBytes[T string | []byte](bytes T) (address, count uint32) {
	count = uint32(len(bytes))
	address = allocate(count)
	copy(memory(address, count), bytes)
	return address, count
}

// flatten appends v as the parameters of a core function.
func flatten(flat []uint64, v reflect.Value) []uint64 {
	switch l := layoutOf(v.Type()); {
	case l.isVariant:
		index, payload := chosen(v)
		flat = flatten(append(flat, uint64(index)), payload)
		return append(flat, make([]uint64, l.flat-1-layoutOf(payload.Type()).flat)...)
	case v.Kind() == reflect.Struct:
		for i := range l.offsets {
			flat = flatten(flat, v.Field(i))
		}
		return flat
	case v.Kind() == reflect.String || v.Kind() == reflect.Slice:
		items, count := storeItems(v)
		return append(flat, uint64(items), uint64(count))
	default:
		return append(flat, v.Uint())
	}
}
