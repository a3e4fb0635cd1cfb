package shape

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Marshal is [json.Marshal] without the escapes for HTML.
func Marshal(value any) ([]byte, error) {
	if v := reflect.ValueOf(value); v.Kind() == reflect.Struct {
		// Without an address, a big.Int in it would be written as {}.
		addressed := reflect.New(v.Type())
		addressed.Elem().Set(v)
		value = addressed.Interface()
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// Parse is [json.Unmarshal], except that a number in an `any` keeps its digits.
func Parse(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(into)
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.As(err, &mismatch) && mismatch.Field != "":
		return fmt.Errorf("in `%s`, the %s does not fit the type %s", mismatch.Field, mismatch.Value, mismatch.Type)
	case err == io.EOF:
		return errors.New("the JSON is empty")
	case err == nil && len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0:
		return errors.New("there is more after the JSON value")
	default:
		return err
	}
}

// Unmarshal is [Parse] that also applies `default` tags, takes 2.0 for an integer, and lets no float round one.
func Unmarshal(text []byte, into any) error {
	var value any
	if err := Parse(text, &value); err != nil {
		return err
	}
	if into == nil {
		return errors.New("cannot decode into nil")
	}
	f := fitter{fields: map[reflect.Type][]field{}}
	value, err := f.fit(value, reflect.TypeOf(into))
	if err == nil && f.changed {
		text, err = Marshal(value)
	}
	if err != nil {
		return err
	}
	return Parse(text, into)
}

// Convert fills what `into` points to from a value's JSON form.
func Convert(value, into any) error {
	text, err := Marshal(value)
	if err != nil {
		return err
	}
	return Unmarshal(text, into)
}

// fitter prepares parsed JSON for a type. It leaves plain mismatches for encoding/json to report.
type fitter struct {
	fields  map[reflect.Type][]field
	changed bool
}

func (f *fitter) fit(value any, t reflect.Type) (_ any, err error) {
	t = pointee(t)
	switch value := value.(type) {
	case json.Number:
		fitted, err := fitNumber(value, t)
		f.changed = f.changed || fitted != value
		return fitted, err
	case []any:
		if jsonType(t) == "array" {
			for i := 0; i < len(value) && err == nil; i++ {
				value[i], err = f.fit(value[i], t.Elem())
			}
		}
	case map[string]any:
		if jsonType(t) == "object" {
			err = f.fitMembers(value, t)
		}
	}
	return value, err
}

func (f *fitter) fitMembers(members map[string]any, t reflect.Type) (err error) {
	fields, known := f.fields[t]
	if !known && t.Kind() == reflect.Struct {
		fields = fieldsOf(t)
		f.fields[t] = fields
	}
	given := make([]bool, len(fields))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if t.Kind() == reflect.Map {
			members[name], err = f.fit(members[name], t.Elem())
		} else if i := find(fields, name); i >= 0 {
			given[i] = true
			members[name], err = f.fit(members[name], fields[i].t)
		}
		if err != nil {
			return fmt.Errorf("in `%s`, %w", name, err)
		}
	}
	for i, field := range fields {
		if text, ok := field.tag.Lookup("default"); ok && !given[i] {
			members[field.name], f.changed = literal(text, field.t), true
		}
	}
	return nil
}

// find matches a name as encoding/json does: exactly, or else in any case.
func find(fields []field, name string) int {
	if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, name) })
}

func fitNumber(number json.Number, t reflect.Type) (json.Number, error) {
	integer, isWhole := whole(string(number))
	switch {
	case isWhole && jsonType(t) == "integer":
		return json.Number(integer), nil
	case isWhole && jsonType(t) == "number" && t.Kind() != reflect.String:
		float, _ := strconv.ParseFloat(integer, t.Bits())
		// 1e300 is not exactly a float, but it is written back as it came.
		shortest, _ := whole(strconv.FormatFloat(float, 'e', -1, t.Bits()))
		if integer != shortest && integer != strconv.FormatFloat(float, 'f', 0, t.Bits()) {
			return number, fmt.Errorf("a %s would round %s", t.Kind(), number)
		}
	}
	return number, nil
}

// maxZeros is more than any float has, and keeps 1e999999999 from being spelt out.
const maxZeros = 1000

// whole spells out the integer that is written as 2, 2.0 or 1e30, if it is one.
func whole(number string) (string, bool) {
	unsigned := strings.TrimPrefix(number, "-")
	mantissa, exponent, hasExponent := strings.Cut(strings.ToLower(unsigned), "e")
	before, after, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(before+after, "0")
	if digits == "" {
		return "0", true
	}
	shift, err := strconv.ParseInt(exponent, 10, 32)
	significant := strings.TrimRight(digits, "0")
	zeros := int(shift) - len(after) + len(digits) - len(significant)
	if (hasExponent && err != nil) || zeros < 0 || shift > maxZeros {
		return "", false
	}
	return number[:len(number)-len(unsigned)] + significant + strings.Repeat("0", zeros), true
}
