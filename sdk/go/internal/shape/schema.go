package shape

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// object is a JSON object that keeps its order, in which forms and models meet a tool's parameters.
type object []member

type member struct {
	name  string
	value any
}

func (o object) with(name string, value any) object {
	return append(slices.DeleteFunc(o, func(m member) bool { return m.name == name }), member{name, value})
}

func (o object) MarshalJSON() ([]byte, error) {
	members := make([]string, len(o))
	for i, m := range o {
		name, _ := Marshal(m.name)
		value, err := Marshal(m.value)
		if err != nil {
			return nil, err
		}
		members[i] = string(name) + ":" + string(value)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// IsObject is whether T is read from a JSON object, and never from null.
func IsObject[T any]() bool {
	t := reflect.TypeFor[T]()
	return t.Kind() != reflect.Pointer && jsonType(t) == "object"
}

// Schema gives the JSON Schema of T.
func Schema[T any]() (json.RawMessage, error) {
	schema, err := schemaOf(reflect.TypeFor[T](), "", nil)
	if err != nil {
		return nil, err
	}
	return Marshal(schema)
}

// schemaOf takes a field's `enum` tag, which is for the items if the field is a list or a map.
func schemaOf(t reflect.Type, enum string, within []reflect.Type) (object, error) {
	if slices.Contains(within, t) {
		return nil, fmt.Errorf("%s contains itself; type the inner value as `any`", t)
	}
	within = append(within, t)
	name := jsonType(t)
	schema := object{{"type", name}}
	switch kind := t.Kind(); {
	case name == "":
		return nil, fmt.Errorf("%s has no JSON form", t)
	case name == "any":
		schema = object{}
	case kind == reflect.Pointer:
		inner, err := schemaOf(t.Elem(), enum, within)
		if len(inner) == 1 && inner[0].value == name {
			return object{{"type", []string{name, "null"}}}, err
		}
		return object{{"anyOf", []object{inner, {{"type", "null"}}}}}, err
	case name == "array":
		items, err := schemaOf(t.Elem(), enum, within)
		if kind == reflect.Array {
			schema = schema.with("minItems", t.Len()).with("maxItems", t.Len())
		}
		return schema.with("items", items), err
	case name == "object" && kind == reflect.Map:
		values, err := schemaOf(t.Elem(), enum, within)
		return schema.with("additionalProperties", values), err
	case name == "object":
		return structSchema(t, within)
	case named(t, "time", "Time"):
		schema = schema.with("format", "date-time")
	case t == reflect.TypeFor[[]byte]():
		schema = schema.with("contentEncoding", "base64")
	case name == "integer" && reflect.Uint <= kind && kind <= reflect.Uint64:
		schema = schema.with("minimum", 0)
	}
	if enum == "" {
		return schema, nil
	}
	var choices []json.RawMessage
	for choice := range strings.SplitSeq(enum, ",") {
		value, err := tagValue("enum", strings.TrimSpace(choice), t)
		if err != nil {
			return nil, err
		}
		choices = append(choices, value)
	}
	return schema.with("enum", choices), nil
}

func structSchema(t reflect.Type, within []reflect.Type) (object, error) {
	properties, required := object{}, []string{}
	for _, f := range fieldsOf(t) {
		schema, err := fieldSchema(f, within)
		if err != nil {
			return nil, fmt.Errorf("in `%s`, %w", f.name, err)
		}
		properties = properties.with(f.name, schema)
		if !f.optional {
			required = append(required, f.name)
		}
	}
	if len(properties) == 0 && t.NumField() > 0 {
		return nil, fmt.Errorf("%s has no exported field", t)
	}
	return object{{"type", "object"}, {"properties", properties}, {"required", required}, {"additionalProperties", false}}, nil
}

func fieldSchema(f field, within []reflect.Type) (object, error) {
	schema, err := schemaOf(f.t, f.tag.Get("enum"), within)
	if err != nil {
		return nil, err
	}
	text, number, count := reflect.TypeFor[string](), reflect.TypeFor[json.Number](), reflect.TypeFor[uint]()
	for _, keyword := range []struct {
		name string
		t    reflect.Type
	}{
		{"description", text}, {"default", f.t}, {"format", text}, {"pattern", text},
		{"minimum", number}, {"maximum", number},
		{"minLength", count}, {"maxLength", count}, {"minItems", count}, {"maxItems", count},
	} {
		if written, ok := f.tag.Lookup(keyword.name); ok {
			value, err := tagValue(keyword.name, written, keyword.t)
			if err != nil {
				return nil, err
			}
			schema = schema.with(keyword.name, value)
		}
	}
	return schema, nil
}

func tagValue(keyword, text string, t reflect.Type) (json.RawMessage, error) {
	value := literal(text, t)
	if json.Unmarshal(value, reflect.New(t).Interface()) != nil {
		return nil, fmt.Errorf("%q in the tag `%s` is not of type %s", text, keyword, t)
	}
	return value, nil
}
