// Package shape turns a Go type into a JSON Schema, and JSON into that type without rounding an integer.
package shape

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// field is a member of a struct's JSON form.
type field struct {
	name     string
	t        reflect.Type
	tag      reflect.StructTag
	optional bool
	depth    int
}

// fieldsOf follows encoding/json: it lifts the fields of embedded structs, and the shallowest of a name wins.
func fieldsOf(t reflect.Type, within ...reflect.Type) (fields []field) {
	add := func(f field) {
		if i := slices.IndexFunc(fields, func(other field) bool { return other.name == f.name }); i < 0 {
			fields = append(fields, f)
		} else if f.depth < fields[i].depth {
			fields[i] = f
		}
	}
	for i := range t.NumField() {
		f := t.Field(i)
		words := strings.Split(f.Tag.Get("json"), ",")
		has := func(option string) bool { return slices.Contains(words[1:], option) }
		_, hasDefault := f.Tag.Lookup("default")
		optional := hasDefault || has("omitempty") || has("omitzero") || f.Type.Kind() == reflect.Pointer
		switch inner := pointee(f.Type); {
		case f.Tag.Get("json") == "-":
		case f.Anonymous && words[0] == "" && inner.Kind() == reflect.Struct:
			if !slices.Contains(within, inner) {
				for _, lifted := range fieldsOf(inner, append(within, t)...) {
					lifted.optional = lifted.optional || optional
					add(lifted)
				}
			}
		case f.IsExported():
			if has("string") {
				f.Type = reflect.TypeFor[string]()
			}
			add(field{cmp.Or(words[0], f.Name), f.Type, f.Tag, optional, len(within)})
		}
	}
	return fields
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// named spares a plugin the packages of types that it does not use.
func named(t reflect.Type, path, name string) bool { return t.PkgPath() == path && t.Name() == name }

// jsonType is the JSON Schema type that t is read from: "any" if it may be any, and empty if there is none.
func jsonType(t reflect.Type) string {
	t = pointee(t)
	switch kind := t.Kind(); {
	case named(t, "math/big", "Int"):
		return "integer"
	case t == reflect.TypeFor[json.Number]():
		return "number"
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "string"
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()),
		kind == reflect.Interface && t.NumMethod() == 0:
		return "any"
	case kind == reflect.String, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return "string"
	case kind == reflect.Bool:
		return "boolean"
	case reflect.Int <= kind && kind <= reflect.Uint64:
		return "integer"
	case kind == reflect.Float32, kind == reflect.Float64:
		return "number"
	case kind == reflect.Slice, kind == reflect.Array:
		return "array"
	case kind == reflect.Struct, kind == reflect.Map && slices.Contains([]string{"string", "integer"}, jsonType(t.Key())):
		return "object"
	default:
		return ""
	}
}

// literal is the JSON that a tag's text stands for in a value of type t. A string needs no quotes.
func literal(text string, t reflect.Type) json.RawMessage {
	if jsonType(t) == "string" {
		quoted, _ := Marshal(text)
		return quoted
	}
	return json.RawMessage(text)
}
